#include "report/timeline.h"

#include <inttypes.h>
#include <math.h>

#include "core/text.h"
#include "report/heading.h"
#include "report/targets.h"

#define BAR_CHARACTERS 40

/* A point, ready to be shown. */
struct reading {
    int64_t from_ms, to_ms;
    bool has_data;
    int64_t value;
    bool has_rate;
};

/* A parent's id is below its child's, so each new node can ask its parent. */
static bool has_function(struct timeline *timeline, uint32_t node)
{
    const struct call_tree *tree = &timeline->walk.view->tree;
    byte_array *verdicts = &timeline->verdicts;

    for (size_t next = verdicts->count; next <= node; next++) {
        if (!array_reserve(tree->arena, verdicts, 1))
            return false;
        const char *name = call_tree_string(tree, call_tree_leaf(tree, (uint32_t)next)->name);
        verdicts->items[verdicts->count++] =
            next && (verdicts->items[tree->nodes.items[next].parent] || strcmp(name, timeline->function) == 0);
    }
    return verdicts->items[node];
}

static void add_window(struct walk *walk, const struct selected_window *step)
{
    struct timeline *timeline = (struct timeline *)walk;
    int64_t index = divide_up(step->window->end_ms - timeline->first_end_ms, timeline->step_ms);
    int128_t value = 0, count = 0;

    for (size_t i = 0; i < step->sample_count; i++) {
        uint32_t node = walk->skips_stacks ? 1 : view_node(walk->view, step->samples[i].node);
        if (node && (!timeline->function || has_function(timeline, node))) {
            value += walk_value(walk, step, &step->samples[i]);
            count += step->samples[i].count;
        }
    }
    /* An idle window may lie outside the span of the data. */
    bool is_inside = index >= 0 && index < (int64_t)timeline->point_count;
    struct timeline_point *points[] = {&timeline->whole, is_inside ? &timeline->points[index] : NULL};
    for (size_t i = 0; i < COUNT_OF(points) && points[i]; i++) {
        points[i]->value += (int128_t)clamp_to_int64(value) * step->weight;
        points[i]->count += (int128_t)clamp_to_int64(count) * step->weight;
        walk_observe(walk, step, (double)value, &points[i]->observation);
    }
}

/* Steps are aligned to the Unix epoch. From 30 s they are multiples of both a JFR window and the usual interval, so
 * that every step holds as many of each. Only a range that would have hardly any such gets finer ones. */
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

bool timeline_init(struct timeline *timeline, const struct scope *scope, struct view *view, const char *function,
                   int64_t step_ms, size_t wanted_points, struct error *err)
{
    struct time_range range = heading_range(scope, &(struct observation){0});

    /* A row whose start is its end counts too, so an open range begins before it. */
    range.from_ms -= scope->selection->range.from_ms == TIME_MIN_MS && scope->extent.from_ms <= scope->extent.to_ms;
    *timeline = (struct timeline){
        .walk = walk_make(scope, view, add_window),
        .function = function,
        .step_ms = step_ms ? step_ms : choose_step_ms(range.to_ms - range.from_ms, wanted_points),
    };
    timeline->walk.skips_stacks = !function && !view->options->focus && !view->options->ignore;
    timeline->walk.consumer.least_depth = timeline->walk.skips_stacks ? READ_TOTALS : READ_SAMPLES;
    int64_t first = divide_up(range.from_ms + 1, timeline->step_ms), last = divide_up(range.to_ms, timeline->step_ms);
    if (last - first >= TIMELINE_MAX_POINTS)
        return error_set(err, ERROR_USAGE, "--step: %s gives more than %d points; take a longer one",
                         duration_label(timeline->step_ms).text, TIMELINE_MAX_POINTS);
    timeline->first_end_ms = first * timeline->step_ms;
    timeline->point_count = (size_t)MAX(last - first + 1, 0);
    timeline->points = arena_array(view->tree.arena, timeline->point_count, sizeof *timeline->points);
    return timeline->points || arena_error(view->tree.arena, err);
}

static int64_t value_of(const struct timeline *timeline, const struct timeline_point *point,
                        const struct output *output)
{
    int64_t divisor = timeline->walk.scope->kind == KIND_GAUGE ? MAX(point->observation.observed_ms, 1) : 1;

    return output_value(output, (struct amount){clamp_to_int64(divide_rounding(point->value, divisor)),
                                                clamp_to_int64(divide_rounding(point->count, divisor))});
}

static struct reading read_point(const struct timeline *timeline, size_t index, const struct output *output)
{
    const struct timeline_point *point = &timeline->points[index];
    int64_t to_ms = timeline->first_end_ms + (int64_t)index * timeline->step_ms;

    return (struct reading){
        to_ms - timeline->step_ms, to_ms, point->observation.instances.count > 0, value_of(timeline, point, output),
        timeline->walk.scope->kind == KIND_DELTA && !output->mean && point->observation.observed_ms > 0};
}

static double height_of(const struct timeline *timeline, size_t index, struct reading reading)
{
    return fabs(reading.has_rate ? timeline->points[index].observation.rate : (double)reading.value);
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

static void write_gap_marks(gap_array gaps, struct reading reading, FILE *out)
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

    text_print(out, heading_title(scope, &timeline->whole.observation, timeline->walk.view->tree.arena), 0);
    fprintf(out, "\n%s: %s%s",
            output->mean                ? "Mean of a sample"
            : scope->kind == KIND_GAUGE ? "Mean over time"
                                        : "Total",
            output_label(output, scope->unit, value_of(timeline, &timeline->whole, output)).text,
            timeline->function ? " in " : "");
    text_print(out, timeline->function ? timeline->function : "", 0);
    fprintf(out, "; each line is the %s from its time\n", duration_label(timeline->step_ms).text);
    for (size_t i = 0; i < timeline->point_count; i++) {
        struct reading reading = read_point(timeline, i, output);
        highest = fmax(highest, reading.has_rate == shows_rate ? height_of(timeline, i, reading) : 0);
    }
    for (size_t i = 0; i < timeline->point_count; i++) {
        struct reading reading = read_point(timeline, i, output);
        fprintf(out, "%s %10s", time_label(reading.from_ms).text,
                reading.has_data ? output_label(output, scope->unit, reading.value).text : "no data");
        if (reading.has_rate)
            fprintf(out, " %15s",
                    output_rate_label(scope->filter.event, scope_rate_unit(scope), timeline->points[i].observation.rate)
                        .text);
        if (highest > 0 && reading.has_rate == shows_rate)
            write_bar(height_of(timeline, i, reading) / highest, out);
        write_gap_marks(gaps, reading, out);
        fputc('\n', out);
    }
}

static void write_points(const struct timeline *timeline, const struct output *output)
{
    const char *unit = timeline->walk.scope->unit, *absent = output->format == AS_JSON ? "null" : "";

    for (size_t i = 0; i < timeline->point_count; i++) {
        const struct observation *observation = &timeline->points[i].observation;
        struct reading reading = read_point(timeline, i, output);
        struct label value = output_number(output, unit, reading.value), rate;
        snprintf(rate.text, sizeof rate.text, "%.6g",
                 output_rate(scope_rate_unit(timeline->walk.scope), observation->rate));
        fprintf(output->out,
                output->format == AS_JSON
                    ? "%s\n{\"from\":%s,\"to\":%s,\"value\":%s,\"rate\":%s,\"observed_seconds\":%s}"
                    : "%s%s,%s,%s,%s,%s\n",
                output->format == AS_JSON ? comma(i) : "", output_time(reading.from_ms).text,
                output_time(reading.to_ms).text, reading.has_data ? value.text : absent,
                reading.has_rate ? rate.text : absent, output_time(observation->observed_ms).text);
    }
}

static void write_json(const struct timeline *timeline, gap_array gaps, const struct output *output)
{
    const struct scope *scope = timeline->walk.scope;

    heading_write_scope_json(scope, &timeline->whole.observation, output);
    json_write_member(output->out, ",", "rate_unit",
                      scope->kind == KIND_DELTA ? output_rate_unit(scope->filter.event, scope_rate_unit(scope)) : NULL);
    fprintf(output->out, ",\"total\":%s,\"step_seconds\":%s,\"points\":[",
            output_number(output, scope->unit, value_of(timeline, &timeline->whole, output)).text,
            output_time(timeline->step_ms).text);
    write_points(timeline, output);
    fputs("],\"gaps\":", output->out);
    health_write_gaps(gaps, output->out);
    fputs("}\n", output->out);
}

void timeline_write(struct timeline *timeline, gap_array gaps, const struct output *output)
{
    struct arena *arena = timeline->walk.view->tree.arena;

    observation_finish(&timeline->whole.observation, arena);
    for (size_t i = 0; i < timeline->point_count; i++)
        observation_finish(&timeline->points[i].observation, arena);
    if (output->format == AS_TEXT) {
        write_text(timeline, gaps, output);
    } else if (output->format == AS_JSON) {
        write_json(timeline, gaps, output);
    } else {
        fputs("from,to,value,rate,observed_seconds\n", output->out);
        write_points(timeline, output);
    }
}
