/* report/timeline.c: the `timeline` report, which shows a selection over time as a chart for the terminal, JSON or CSV.
 *
 * The range is cut into steps, with one point for each. query/steps.c shares the windows out among them.
 * Unless a function or a filter looks at the stacks, only the totals of the windows are read. */
#include <math.h>

#include "core/text.h"
#include "query/steps.h"
#include "report/heading.h"
#include "report/reports.h"
#include "report/targets.h"

#define MAX_POINTS 20000
/* Without --step, a timeline aims for at most this many points. */
#define TERMINAL_POINTS 40
#define CHART_POINTS 240
#define BAR_CHARACTERS 40

enum { FUNCTION, STEP };

static const struct option timeline_options[] = {
    {OPTIONS_REPORT, "--function", REPORT_TEXT("NAME", own_text[FUNCTION]), "only this function and what it calls"},
    {OPTIONS_REPORT, "--step", REPORT_TEXT("DURATION", own_text[STEP]), "the time that each point covers"},
    {0},
};

struct timeline {
    struct walk walk;
    const char *function; /* If this is set, only the stacks that have the function count. */
    struct steps steps;
    size_t point_count;
    byte_array has_function; /* For each node of the view, this says whether the function is on its stack. */

    /* These sum up the whole range. For a gauge, the sums are multiplied by the time that they stand for. */
    int128_t value, count;
    struct observation observation;
};

/* A point, ready to be shown. */
struct reading {
    int64_t from_ms, to_ms;
    bool has_data, has_rate;
    int64_t value, observed_ms;
    double rate;
};

/* The answers are cached in the order of the nodes. A parent's id is below its child's, so its answer is known. */
static bool stack_has_function(struct timeline *timeline, uint32_t node)
{
    const struct call_tree *tree = &timeline->walk.view->tree;
    byte_array *known = &timeline->has_function;

    for (size_t next = known->count; next <= node; next++) {
        if (!array_reserve(tree->arena, known, 1))
            return false;
        const char *name = call_tree_string(tree, call_tree_leaf(tree, (uint32_t)next)->name);
        known->items[known->count++] =
            next && (known->items[tree->nodes.items[next].parent] || strcmp(name, timeline->function) == 0);
    }
    return known->items[node];
}

static bool includes_sample(struct timeline *timeline, const struct sample *sample)
{
    if (timeline->walk.skips_stacks)
        return true;
    uint32_t node = view_node(timeline->walk.view, sample->node);
    return node && (!timeline->function || stack_has_function(timeline, node));
}

static void add_window(struct walk *walk, const struct selected_window *selected)
{
    struct timeline *timeline = (struct timeline *)walk;
    struct amount total = {0};

    for (size_t i = 0; i < selected->sample_count; i++)
        if (includes_sample(timeline, &selected->samples[i]))
            amount_add(&total,
                       (struct amount){walk_value(walk, selected, &selected->samples[i]), selected->samples[i].count});
    timeline->value += (int128_t)total.value * selected->weight;
    timeline->count += (int128_t)total.count * selected->weight;
    walk_observe(walk, selected, 0, &timeline->observation);
    if (timeline->point_count)
        steps_add(&timeline->steps, selected, 0, total);
}

/* Steps are aligned to the Unix epoch. From 30 s they are multiples of both a JFR window and the usual interval, so
 * that few windows have to be shared between steps. Only a range of at most three such steps gets finer ones. */
static int64_t choose_step_ms(int64_t span_ms, size_t wanted_points)
{
    static const int64_t round_seconds[] = {30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400};
    int64_t least_ms = divide_up(span_ms, (int64_t)wanted_points);

    if (span_ms <= 90 * SECOND_MS)
        return 10 * SECOND_MS;

    for (size_t i = 0; i < COUNT_OF(round_seconds); i++)
        if (round_seconds[i] * SECOND_MS >= least_ms)
            return round_seconds[i] * SECOND_MS;
    return divide_up(least_ms, DAY_MS) * DAY_MS;
}

/* Borrows its arguments. A `step_ms` of 0 chooses a round step that gives about `wanted_points`, or fewer. */
static bool timeline_init(struct timeline *timeline, const struct scope *scope, struct view *view, const char *function,
                          int64_t step_ms, size_t wanted_points, struct error *err)
{
    struct time_range range = heading_range(scope, &(struct observation){0});

    /* A row whose start is its end counts too, so an open range begins before it. */
    if (scope->selection->range.from_ms == TIME_MIN_MS && !time_range_is_inverted(scope->extent))
        range.from_ms--;
    if (!step_ms)
        step_ms = choose_step_ms(range.to_ms - range.from_ms, wanted_points);
    *timeline = (struct timeline){.walk = walk_make(scope, view, add_window), .function = function};
    timeline->walk.skips_stacks = !function && !view->options->focus && !view->options->ignore;
    timeline->walk.consumer.least_depth = timeline->walk.skips_stacks ? READ_TOTALS : READ_SAMPLES;
    int64_t first = divide_up(range.from_ms + 1, step_ms), last = divide_up(range.to_ms, step_ms);
    timeline->steps = (struct steps){&timeline->walk, step_ms, {first * step_ms, last * step_ms}, .wants_rates = true};
    timeline->point_count = (size_t)MAX(last - first + 1, 0);
    return timeline->point_count <= MAX_POINTS ||
           error_set(err, ERROR_USAGE, "--step: %s gives more than %d points; take a longer one",
                     duration_label(step_ms).text, MAX_POINTS);
}

/* A gauge's total is its mean over the time that was observed. Any other total is a sum. */
static int64_t total_of(const struct timeline *timeline, const struct output *output)
{
    int64_t divisor = timeline->walk.scope->kind == KIND_GAUGE ? MAX(timeline->observation.observed_ms, 1) : 1;

    return output_value(output, (struct amount){clamp_to_int64(divide_rounding(timeline->value, divisor)),
                                                clamp_to_int64(divide_rounding(timeline->count, divisor))});
}

static struct reading read_point(const struct timeline *timeline, size_t index, const struct output *output)
{
    const struct steps *steps = &timeline->steps;
    int64_t to_ms = steps->ends.from_ms + (int64_t)index * steps->step_ms;
    struct step_reading step = steps_read(steps, (struct step_key){.end_ms = to_ms});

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

static void write_text(const struct timeline *timeline, gap_array gaps, const struct output *output)
{
    const struct scope *scope = timeline->walk.scope;
    bool shows_rate = scope->kind == KIND_DELTA && !output->mean;
    double highest = 0;
    FILE *out = output->out;

    text_print(out, heading_title(scope, &timeline->observation, timeline->walk.view->tree.arena), 0);
    fprintf(out, "\n%s: %s%s",
            output->mean                ? "Mean of a sample"
            : scope->kind == KIND_GAUGE ? "Mean over time"
                                        : "Total",
            output_label(output, scope->unit, total_of(timeline, output)).text, timeline->function ? " in " : "");
    text_print(out, timeline->function ? timeline->function : "", 0);
    fprintf(out, "; each line is the %s from its time\n", duration_label(timeline->steps.step_ms).text);
    for (size_t i = 0; i < timeline->point_count; i++) {
        struct reading reading = read_point(timeline, i, output);
        highest = fmax(highest, reading.has_rate == shows_rate ? height_of(reading) : 0);
    }
    for (size_t i = 0; i < timeline->point_count; i++) {
        struct reading reading = read_point(timeline, i, output);
        fprintf(out, "%s %10s", time_label(reading.from_ms).text,
                reading.has_data ? output_label(output, scope->unit, reading.value).text : "no data");
        if (reading.has_rate)
            fprintf(out, " %15s", output_rate_label(scope->filter.event, scope_rate_unit(scope), reading.rate).text);
        if (highest > 0 && reading.has_rate == shows_rate)
            write_bar(height_of(reading) / highest, out);
        write_gap_mark(gaps, reading, out);
        fputc('\n', out);
    }
}

static struct label rate_number(const struct timeline *timeline, struct reading reading)
{
    struct label rate;

    snprintf(rate.text, sizeof rate.text, "%.6g", output_rate(scope_rate_unit(timeline->walk.scope), reading.rate));
    return rate;
}

static void write_csv(const struct timeline *timeline, const struct output *output)
{
    fputs("from,to,value,rate,observed_seconds\n", output->out);
    for (size_t i = 0; i < timeline->point_count; i++) {
        struct reading reading = read_point(timeline, i, output);
        struct label value = output_number(output, timeline->walk.scope->unit, reading.value);
        struct label rate = rate_number(timeline, reading);
        fprintf(output->out, "%s,%s,%s,%s,%s\n", output_time(reading.from_ms).text, output_time(reading.to_ms).text,
                reading.has_data ? value.text : "", reading.has_rate ? rate.text : "",
                output_time(reading.observed_ms).text);
    }
}

static void write_json_point(struct json_writer *json, const struct timeline *timeline, size_t index,
                             const struct output *output)
{
    struct reading reading = read_point(timeline, index, output);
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

static bool write_json(const struct timeline *timeline, gap_array gaps, const struct output *output, struct error *err)
{
    const struct scope *scope = timeline->walk.scope;
    int64_t total = total_of(timeline, output);
    struct json_writer json = {output->out};

    json_open_object(&json, NULL);
    heading_write_scope_json(&json, scope, &timeline->observation, output);
    json_write_string(&json, "rate_unit",
                      scope->kind == KIND_DELTA ? output_rate_unit(scope->filter.event, scope_rate_unit(scope)) : NULL);
    json_write_number(&json, "total", output_number(output, scope->unit, total).text);
    json_write_number(&json, "step_seconds", output_time(timeline->steps.step_ms).text);
    json_open_array(&json, "points");
    for (size_t i = 0; i < timeline->point_count; i++)
        write_json_point(&json, timeline, i, output);
    json_close_array(&json);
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

static bool prepare_timeline(struct report_request *request, struct error *err)
{
    int64_t step_ms;

    return parse_step(request->options, &step_ms, err);
}

static bool run_timeline(struct report_run *run, struct error *err)
{
    const struct output *output = &run->request->output;
    const char *function = run->request->options->own_text[FUNCTION];
    size_t wanted_points = output->format == AS_TEXT ? TERMINAL_POINTS : CHART_POINTS;
    struct timeline timeline;
    int64_t step_ms;

    if (!parse_step(run->request->options, &step_ms, err) ||
        !report_resolve(run, (struct resolve_rules){.wants_steps = true}, err))
        return false;
    if (report_is_blank(run))
        return true;
    if (!timeline_init(&timeline, &run->scope, &run->view, function, step_ms, wanted_points, err) ||
        !report_read(run, run->dataset, &run->scope, &timeline.walk, err))
        return false;
    if (function && !timeline.value && !timeline.count)
        scope_add_note(&run->scope, "no stack has a function of exactly that name; --focus takes a part of one");
    observation_finish(&timeline.observation, &run->dataset->arena);
    steps_finish(&timeline.steps);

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
    .options = timeline_options,
    .formats = {AS_TEXT, AS_JSON, AS_CSV, END_OF_FORMATS},
    .prepare = prepare_timeline,
    .run = run_timeline,
};
