/* report/timeline.c: the `timeline` report, which shows a selection over time as a chart for the terminal, JSON or CSV.
 *
 * The range is cut into steps, with one point for each. query/steps.c shares the windows out among them.
 * Line 0 of the steps is the whole selection, and each group has the line of its number. Unless a filter or a key looks
 * at the samples, only the totals of the windows are read. */
#include <math.h>
#include <stdlib.h>

#include "core/text.h"
#include "query/group_lists.h"
#include "query/metric_steps.h"
#include "report/heading.h"
#include "report/reports.h"
#include "report/targets.h"

#define MAX_POINTS 20000
/* Without --step, a timeline aims for at most this many points. */
#define TERMINAL_POINTS 40
#define CHART_POINTS 240
#define BAR_CHARACTERS 40
#define DEFAULT_TEXT_GROUPS 5

/* A chart marks each pause that takes a hundredth of a step, and any of at least this length. */
#define MARKED_PAUSE_MS SECOND_MS

enum { STEP, METRIC };

static const struct option timeline_options[] = {
    {OPTIONS_REPORT, "--function", REPORT_TEXT("NAME", function), "only this function and what it calls"},
    {OPTIONS_REPORT, "--metric", REPORT_TEXT("NAME", own_text[METRIC]),
     "a JVM's process_cpu, gc_pause, heap_after_gc and so on, and not an event"},
    {OPTIONS_REPORT, "--step", REPORT_TEXT("DURATION", own_text[STEP]), "the time that each point covers"},
    {OPTIONS_REPORT, "--limit", REPORT_TEXT("N", limit),
     "at most this many groups; 0 for all (default: 5 in text, else all)"},
    {0},
};

struct line {
    uint32_t group;
    struct wide_amount sum; /* A gauge's samples are multiplied by the time that they stand for. */
};

struct timeline {
    struct walk walk;
    struct steps steps;
    size_t point_count;
    ARRAY(struct line) groups; /* It is indexed by group, until sort_groups() leaves only those that are shown. */
    size_t omitted_groups;
};

/* A point, ready to be shown. */
struct reading {
    int64_t from_ms, to_ms;
    bool has_data, has_rate;
    int64_t value, observed_ms;
    double rate;
};

static void add_to_groups(struct timeline *timeline, struct group_lists *lists, const struct selected_window *selected)
{
    group_lists_add(lists, selected);
    for (const struct counted_sample *first; (first = group_lists_take(lists));) {
        struct line *line = &timeline->groups.items[first->group];
        struct amount total = {0};
        for (const struct counted_sample *sample = first; sample; sample = group_lists_next(lists, sample)) {
            amount_add(&total, sample->amount);
            wide_amount_add(&line->sum, walk_weighted(&timeline->walk, sample));
        }
        line->group = first->group;
        if (timeline->point_count && !timeline->walk.view->grouping.is_crowded)
            steps_add(&timeline->steps, selected, first->group, total);
        grouping_note_size(&timeline->walk.view->grouping, timeline->steps.sums.count);
    }
}

static void add_part(struct walk *walk, const struct profile *part)
{
    struct timeline *timeline = (struct timeline *)walk;
    size_t group_count = walk->view->grouping.groups.count;
    struct group_lists lists;
    bool has_groups =
        group_count && group_lists_init(&lists, walk) &&
        (group_count < timeline->groups.count || array_extend(walk_arena(walk), &timeline->groups, group_count + 1));

    for (size_t i = 0; i < walk->windows.count; i++) {
        const struct selected_window *selected = &walk->windows.items[i];
        if (timeline->point_count)
            steps_add(&timeline->steps, selected, 0, selected->total);
        if (has_groups)
            add_to_groups(timeline, &lists, selected);
    }
}

static bool can_add(const struct walk *walk, const struct selected_window *a, const struct selected_window *b)
{
    return steps_can_add(&((const struct timeline *)walk)->steps, a, b);
}

/* One function's stored total serves for an hour that lies within one step. */
static enum read_depth choose_depth(const struct walk *walk)
{
    if (!view_filters(walk->view))
        return walk_looks_into_windows(walk) ? READ_SAMPLES : READ_TOTALS;
    return view_shows_whole_functions(walk->view) ? READ_FUNCTIONS : READ_SAMPLES;
}

/* Steps are aligned to the Unix epoch. From 30 s they are multiples of both a JFR window and the usual interval, so
 * that few windows have to be shared between steps. Only a range of at most three such steps gets finer ones. */
static int64_t choose_step_ms(int64_t span_ms, size_t wanted_points)
{
    if (span_ms <= 90 * SECOND_MS)
        return 10 * SECOND_MS;
    return step_round_up_ms(MAX(divide_up(span_ms, (int64_t)wanted_points), 30 * SECOND_MS));
}

/* Borrows its arguments. A `step_ms` of 0 chooses a round step that gives about `wanted_points`, or fewer. */
static bool timeline_init(struct timeline *timeline, const struct scope *scope, struct view *view, int64_t step_ms,
                          size_t wanted_points, struct error *err)
{
    struct time_range range = heading_range(scope, &(struct observation){0});

    /* A row whose start is its end counts too, so an open range begins before it. */
    if (scope->selection->range.from_ms == TIME_MIN_MS && !time_range_is_inverted(scope->extent))
        range.from_ms--;
    if (!step_ms)
        step_ms = choose_step_ms(range.to_ms - range.from_ms, wanted_points);
    *timeline = (struct timeline){walk_make(scope, view, add_part)};
    timeline->walk.needs_stacks = false;
    timeline->walk.can_add = can_add;
    timeline->walk.consumer.least_depth = choose_depth(&timeline->walk);
    int64_t first = divide_up(range.from_ms + 1, step_ms), last = divide_up(range.to_ms, step_ms);
    timeline->steps = (struct steps){
        &timeline->walk, step_ms, {first * step_ms, last * step_ms}, .wants_rates = true, .lines_are_parts = true};
    timeline->point_count = (size_t)MAX(last - first + 1, 0);
    return timeline->point_count <= MAX_POINTS ||
           error_set(err, ERROR_USAGE, "--step: %s gives more than %d points; take a longer one",
                     duration_label(step_ms).text, MAX_POINTS);
}

/* A gauge's total is its mean over the time that was observed. Any other total is a sum. */
static int64_t total_of(const struct timeline *timeline, const struct line *line, const struct output *output)
{
    return output_value(output, wide_amount_divide(line->sum, walk_divisor(&timeline->walk)));
}

static int compare_lines(const void *left, const void *right, void *grouping)
{
    const struct line *a = left, *b = right;

    return a->sum.value != b->sum.value ? COMPARE(b->sum.value, a->sum.value)
                                        : strcmp(group_name(grouping, a->group), group_name(grouping, b->group));
}

/* Puts the largest group first. */
static void sort_groups(struct timeline *timeline, const struct output *output)
{
    size_t kept = 0;

    for (size_t i = 0; i < timeline->groups.count; i++)
        if (timeline->groups.items[i].sum.value || timeline->groups.items[i].sum.count)
            timeline->groups.items[kept++] = timeline->groups.items[i];
    if (kept)
        qsort_r(timeline->groups.items, kept, sizeof *timeline->groups.items, compare_lines,
                &timeline->walk.view->grouping);
    timeline->groups.count = output_row_count(output, kept);
    timeline->omitted_groups = kept - timeline->groups.count;
}

static struct reading read_point(const struct timeline *timeline, uint32_t group, size_t index,
                                 const struct output *output)
{
    const struct steps *steps = &timeline->steps;
    int64_t to_ms = steps->ends.from_ms + (int64_t)index * steps->step_ms;
    struct step_reading step = steps_read(steps, (struct step_key){group, to_ms});

    return (struct reading){
        .from_ms = to_ms - steps->step_ms,
        .to_ms = to_ms,
        .has_data = step.has_value || step.has_rate,
        .has_rate = step.has_rate && !output->mean,
        .value = output_value(output, step.amount),
        .observed_ms = step.observed_ms,
        .rate = step.rate,
    };
}

static double height_of(struct reading reading)
{
    return fabs(reading.has_rate ? reading.rate : (double)reading.value);
}

static void write_bar(double fraction, FILE *out)
{
    static const char *const partial_blocks[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    long eighths = lround(ceil(fmin(fraction, 1) * BAR_CHARACTERS * 8));

    fputs(eighths ? "  " : "", out);
    for (; eighths >= 8; eighths -= 8)
        fputs("█", out);
    fputs(partial_blocks[eighths], out);
}

/* Names the first of the gaps that overlaps the point, if any does. */
static void write_gap_mark(gap_array gaps, struct reading reading, FILE *out)
{
    for (size_t i = 0; i < gaps.count; i++) {
        if (gaps.items[i].end_ms > reading.from_ms && gaps.items[i].start_ms <= reading.to_ms) {
            fputs("  gap: ", out);
            text_print(out, gaps.items[i].reason, 0);
            return;
        }
    }
}

/* Names the longest of the pauses that overlap the point, if that is long enough. */
static void write_pause_mark(const struct process_facts *facts, struct reading reading, FILE *out)
{
    int64_t least_ns = MIN((reading.to_ms - reading.from_ms) / 100, MARKED_PAUSE_MS) * NS_PER_MS;

    for (size_t i = 0; i < facts->long_pauses.count && facts->long_pauses.items[i].length_ns >= least_ns; i++) {
        const struct pause *pause = &facts->long_pauses.items[i];
        if (pause->span.to_ms > reading.from_ms && pause->span.from_ms < reading.to_ms) {
            fprintf(out, "  GC pause: %s", unit_label((double)pause->length_ns, UNIT_NS, "auto").text);
            return;
        }
    }
}

static bool shows_rate(const struct timeline *timeline, const struct output *output)
{
    return timeline->walk.scope->kind == KIND_DELTA && !output->mean;
}

static double find_highest(const struct timeline *timeline, uint32_t group, const struct output *output)
{
    double highest = 0;

    for (size_t i = 0; i < timeline->point_count; i++) {
        struct reading reading = read_point(timeline, group, i, output);
        highest = fmax(highest, reading.has_rate == shows_rate(timeline, output) ? height_of(reading) : 0);
    }
    return highest;
}

/* A bar of full length stands for `highest`. */
static void write_chart(const struct timeline *timeline, uint32_t group, double highest, gap_array gaps,
                        const struct output *output)
{
    const struct scope *scope = timeline->walk.scope;
    FILE *out = output->out;

    for (size_t i = 0; i < timeline->point_count; i++) {
        struct reading reading = read_point(timeline, group, i, output);
        fprintf(out, "%s %10s", time_label(reading.from_ms).text,
                reading.has_data ? output_label(output, scope->unit, reading.value).text : "no data");
        if (reading.has_rate)
            fprintf(out, " %15s", output_rate_label(scope, reading.rate).text);
        if (highest > 0 && reading.has_rate == shows_rate(timeline, output))
            write_bar(height_of(reading) / highest, out);
        write_pause_mark(scope->facts, reading, out);
        write_gap_mark(gaps, reading, out);
        fputc('\n', out);
    }
}

/* The charts of the groups have one scale. */
static void write_group_charts(const struct timeline *timeline, gap_array gaps, const struct output *output)
{
    double highest = 0;

    for (size_t i = 0; i < timeline->groups.count; i++)
        highest = fmax(highest, find_highest(timeline, timeline->groups.items[i].group, output));
    for (size_t i = 0; i < timeline->groups.count; i++) {
        const struct line *line = &timeline->groups.items[i];
        fputc('\n', output->out);
        text_print(output->out, group_name(&timeline->walk.view->grouping, line->group), 0);
        fprintf(output->out, ": %s\n",
                output_label(output, timeline->walk.scope->unit, total_of(timeline, line, output)).text);
        write_chart(timeline, line->group, highest, gaps, output);
    }
    output_write_rest(output, timeline->omitted_groups);
}

static void write_text(const struct timeline *timeline, gap_array gaps, const struct output *output)
{
    const struct walk *walk = &timeline->walk;
    const char *function = walk->view->options->function;
    FILE *out = output->out;

    text_print(out, heading_title(walk->scope, &walk->observation, walk_arena(walk)), 0);
    fprintf(out, "\n%s: %s%s",
            output->mean                      ? "Mean of a sample"
            : walk->scope->kind == KIND_GAUGE ? "Mean over time"
                                              : "Total",
            output_label(output, walk->scope->unit, output_value(output, walk->total)).text, function ? " in " : "");
    text_print(out, function ? function : "", 0);
    fprintf(out, "; each line is the %s from its time\n", duration_label(timeline->steps.step_ms).text);
    heading_write_remarks(walk->scope, "", out);
    if (timeline->groups.count)
        write_group_charts(timeline, gaps, output);
    else
        write_chart(timeline, 0, find_highest(timeline, 0, output), gaps, output);
}

static struct label rate_number(const struct timeline *timeline, struct reading reading)
{
    struct label rate;

    snprintf(rate.text, sizeof rate.text, "%.6g", output_rate(scope_rate_unit(timeline->walk.scope), reading.rate));
    return rate;
}

static void write_csv_rows(const struct timeline *timeline, uint32_t group, const struct output *output)
{
    for (size_t i = 0; i < timeline->point_count; i++) {
        struct reading reading = read_point(timeline, group, i, output);
        struct label value = output_number(output, timeline->walk.scope->unit, reading.value);
        struct label rate = rate_number(timeline, reading);
        fprintf(output->out, "%s,%s,%s,%s,%s%s", output_time(reading.from_ms).text, output_time(reading.to_ms).text,
                reading.has_data ? value.text : "", reading.has_rate ? rate.text : "",
                output_time(reading.observed_ms).text, group ? "," : "");
        if (group)
            csv_write_field(output->out, group_name(&timeline->walk.view->grouping, group));
        fputc('\n', output->out);
    }
}

static void write_csv(const struct timeline *timeline, const struct output *output)
{
    bool has_groups = grouping_has_groups(&timeline->walk.view->grouping);

    fprintf(output->out, "from,to,value,rate,observed_seconds%s\n", has_groups ? ",group" : "");
    if (!has_groups)
        write_csv_rows(timeline, 0, output);
    for (size_t i = 0; i < timeline->groups.count; i++)
        write_csv_rows(timeline, timeline->groups.items[i].group, output);
}

static void write_json_points(struct json_writer *json, const struct timeline *timeline, uint32_t group,
                              const struct output *output)
{
    json_open_array(json, "points");
    for (size_t i = 0; i < timeline->point_count; i++) {
        struct reading reading = read_point(timeline, group, i, output);
        struct label value = output_number(output, timeline->walk.scope->unit, reading.value);
        struct label rate = rate_number(timeline, reading);
        json_open_row(json);
        json_write_number(json, "from", output_time(reading.from_ms).text);
        json_write_number(json, "to", output_time(reading.to_ms).text);
        json_write_number(json, "value", reading.has_data ? value.text : NULL);
        json_write_number(json, "rate", reading.has_rate ? rate.text : NULL);
        json_write_number(json, "observed_seconds", output_time(reading.observed_ms).text);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_json_pauses(struct json_writer *json, const struct process_facts *facts)
{
    json_open_array(json, "pauses");
    for (size_t i = 0; i < facts->long_pauses.count; i++) {
        const struct pause *pause = &facts->long_pauses.items[i];
        json_open_row(json);
        json_write_number(json, "from", output_time(pause->span.from_ms).text);
        json_write_number(json, "to", output_time(pause->span.to_ms).text);
        json_write_integer(json, "length_ns", pause->length_ns);
        json_write_string(json, "service", pause->service);
        json_write_string(json, "instance", pause->instance);
        json_close_object(json);
    }
    json_close_array(json);
}

static bool write_json(const struct timeline *timeline, gap_array gaps, const struct output *output, struct error *err)
{
    const struct scope *scope = timeline->walk.scope;
    int64_t total = output_value(output, timeline->walk.total);
    struct json_writer json = {output->out};

    json_open_object(&json, NULL);
    heading_write_scope_json(&json, scope, &timeline->walk.observation, output);
    json_write_string(&json, "rate_unit", scope->kind == KIND_DELTA ? output_rate_unit(scope) : NULL);
    json_write_number(&json, "total", output_number(output, scope->unit, total).text);
    json_write_number(&json, "step_seconds", output_time(timeline->steps.step_ms).text);
    write_json_points(&json, timeline, 0, output);
    json_open_array(&json, "by_group");
    for (size_t i = 0; i < timeline->groups.count; i++) {
        const struct line *line = &timeline->groups.items[i];
        json_open_row(&json);
        output_group_json(&json, &timeline->walk.view->grouping, line->group);
        json_write_number(&json, "total", output_number(output, scope->unit, total_of(timeline, line, output)).text);
        write_json_points(&json, timeline, line->group, output);
        json_close_object(&json);
    }
    json_close_array(&json);
    write_json_pauses(&json, scope->facts);
    gaps_write_json(&json, gaps);
    return json_finish(&json, err);
}

/* Sets `step_ms` to 0 if --step was not given. */
static bool parse_step(const struct report_options *options, int64_t *step_ms, struct error *err)
{
    *step_ms = 0;
    if (!options->own_text[STEP])
        return true;
    if (!duration_parse(options->own_text[STEP], step_ms, err))
        return option_error("--step", err);
    return *step_ms > 0 || error_set(err, ERROR_USAGE, "--step: it must be more than 0");
}

static bool check_metric(const struct report_options *options, struct error *err)
{
    char known[256] = "";

    for (size_t i = 0; i < metric_type_count; i++)
        text_join(known, sizeof known, ", ", metric_types[i].name);
    if (!metric_type_find(options->own_text[METRIC]))
        return error_set(err, ERROR_USAGE, "--metric: \"%.64s\" is not one of %s", options->own_text[METRIC], known);
    if (options->event || options->sample_index || options->function || options->focus || options->ignore ||
        options->skip_idle || options->mean)
        return error_set(err, ERROR_USAGE,
                         "--metric: a metric has no event and no stacks; select it by time, service and labels");
    return true;
}

static bool prepare_timeline(struct report_request *request, struct error *err)
{
    int64_t step_ms;

    if (request->output.has_default_limit && request->output.format == AS_TEXT)
        request->output.limit = DEFAULT_TEXT_GROUPS;
    request->reads_earlier_data = request->options->own_text[METRIC]; /* A level is known from the reading before. */
    return parse_step(request->options, &step_ms, err) &&
           (!request->options->own_text[METRIC] || check_metric(request->options, err));
}

static bool collect_event(struct report_run *run, struct timeline *timeline, struct error *err)
{
    if (!steps_collect(&timeline->steps, run->dataset, err))
        return false;
    if (!run->view.grouping.is_crowded)
        report_finish_walk(run, run->dataset, &timeline->walk);
    return true;
}

static bool collect_metric(struct report_run *run, struct timeline *timeline, struct error *err)
{
    const struct steps *steps = &timeline->steps;

    if (timeline->point_count && !metric_steps_collect(&timeline->steps, run->dataset, err))
        return false;
    if (!array_extend(walk_arena(&timeline->walk), &timeline->groups, run->view.grouping.groups.count + 1))
        return arena_error(walk_arena(&timeline->walk), err);
    for (size_t i = 0; i < steps->sums.count; i++) {
        struct line *line = &timeline->groups.items[steps->sums.items[i].key.line];
        line->group = (uint32_t)steps->sums.items[i].key.line;
        line->sum.value += line->group ? steps->sums.items[i].value : 0;
    }
    return true;
}

static bool run_timeline(struct report_run *run, struct error *err)
{
    const struct output *output = &run->request->output;
    size_t wanted_points = output->format == AS_TEXT ? TERMINAL_POINTS : CHART_POINTS;
    const char *metric = run->request->options->own_text[METRIC];
    struct resolve_rules rules = {.wants_steps = true, .metric = metric ? metric_type_find(metric) : NULL};
    struct timeline timeline;
    int64_t step_ms;

    if (!parse_step(run->request->options, &step_ms, err) || !report_resolve(run, rules, err))
        return false;
    if (report_is_blank(run))
        return true;
    if (!timeline_init(&timeline, &run->scope, &run->view, step_ms, wanted_points, err) ||
        !(metric ? collect_metric : collect_event)(run, &timeline, err))
        return false;
    if (run->view.grouping.is_crowded)
        return true;
    report_check_groups(run, &timeline.walk);
    sort_groups(&timeline, output);

    if (output->format == AS_JSON)
        return write_json(&timeline, run->gaps, output, err);
    if (output->format == AS_CSV)
        write_csv(&timeline, output);
    else
        write_text(&timeline, run->gaps, output);
    return true;
}

const struct report timeline_report = {
    .name = "timeline",
    .help = "Show a selection over time",
    .option_groups = OPTIONS_GROUPS,
    .options = timeline_options,
    .formats = {AS_TEXT, AS_JSON, AS_CSV, END_OF_FORMATS},
    .prepare = prepare_timeline,
    .run = run_timeline,
};
