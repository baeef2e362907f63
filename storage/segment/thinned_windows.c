/* storage/segment/thinned_windows.c: the windows of each process are sorted by time and cut into stretches. A stretch
 * ends where the process was absent for long, so it is usually the whole hour. It becomes one window for each series of
 * the process, and they all have the stretch's times. A metric's stretch is a minute, or one long pause. */
#include "storage/segment/thinned_windows.h"

#include <stdlib.h>

#include "core/metrics.h"
#include "core/processes.h"

/* Returns the result's id for each series of `from`, or NULL if the arena fails. */
static uint32_t *copy_series(struct profile *result, const struct profile *from)
{
    uint32_t *ids = arena_array(result->arena, from->series.count, sizeof *ids);

    for (size_t i = 0; ids && i < from->series.count; i++)
        ids[i] = profile_copy_series(result, from, from->series.items[i]);
    return result->arena->failure ? NULL : ids;
}

void thinned_windows_add(struct thinned_windows *plan, const struct profile *input)
{
    struct arena *arena = plan->result->arena;
    const uint32_t *series = copy_series(plan->result, input), *bases = processes_find_bases(input, NULL, arena);

    for (size_t i = 0; series && bases && i < input->windows.count; i++) {
        const struct window *own = &input->windows.items[i], *base = &input->windows.items[bases[i]];
        struct source_window source = {*base, series[base->series], profile_window_scale_ns(input, i), NO_ID};
        source.is_long_pause = metric_is_long_pause(metric_type_of(input, profile_window_series(input, i)), own,
                                                    input->samples.items[i].value);
        source.window.series = series[own->series];
        source.window.idle = own->idle;
        source.window.period_ns = own->period_ns;
        if (profile_window_series(input, i)->kind == KIND_GAUGE) {
            source.window.observed_start_ms = base->start_ms;
            source.window.observed_end_ms = base->end_ms;
        }
        array_add(arena, &plan->sources, source);
    }
}

/* A base comes before the series that are split off from it. */
static int compare_sources(const void *left, const void *right, void *context)
{
    const struct source_window *sources = context;
    const struct source_window *a = &sources[*(const uint32_t *)left], *b = &sources[*(const uint32_t *)right];

    if (a->base_series != b->base_series)
        return COMPARE(a->base_series, b->base_series);
    if (a->window.observed_start_ms != b->window.observed_start_ms)
        return COMPARE(a->window.observed_start_ms, b->window.observed_start_ms);
    return COMPARE(a, b);
}

struct stretch {
    uint32_t base_series;
    enum kind kind;
    const struct metric_type *metric;
    bool is_long_pause;
    struct window window; /* This spans its windows with events, or all its windows while it is idle. */
    int64_t covered_ms;   /* For this long, it was observed. */
};

struct target {
    struct target_key {
        uint32_t stretch, series;
        int64_t scale_ns;
    } key;
};

struct planner {
    struct thinned_windows *plan;
    const struct profile *earlier;
    const uint32_t *earlier_series; /* This has the result's id for each series of `earlier`. */
    TABLE(struct target) targets;   /* Target n is window n of the result. */
};

/* Whether a window that was thinned before stands for some of the time `pause` of a series. */
static bool is_taken(const struct planner *planner, uint32_t series, struct time_range pause)
{
    for (size_t i = 0; planner->earlier_series && time_range_length_ms(pause) && i < planner->earlier->windows.count;
         i++) {
        const struct window *window = &planner->earlier->windows.items[i];
        if (planner->earlier_series[window->series] == series && window->start_ms < pause.to_ms &&
            window->end_ms > pause.from_ms)
            return true;
    }
    return false;
}

static bool can_join(const struct planner *planner, const struct stretch *stretch, const struct source_window *next)
{
    struct time_range pause = {stretch->window.observed_end_ms, next->window.observed_start_ms};

    if (next->base_series != stretch->base_series || time_range_length_ms(pause) > LONGEST_PAUSE_MS)
        return false;
    if (stretch->metric)
        return !stretch->is_long_pause && !next->is_long_pause &&
               divide_up(next->window.end_ms, MINUTE_MS) == divide_up(stretch->window.end_ms, MINUTE_MS);
    /* Each reading of a lifetime counter includes the one before, so a report must be able to tell them apart. */
    if (stretch->kind == KIND_CUMULATIVE)
        return next->window.end_ms == stretch->window.end_ms;
    return stretch->kind != KIND_GAUGE || !is_taken(planner, stretch->base_series, pause);
}

static void join(struct stretch *stretch, const struct window *window)
{
    struct window *sum = &stretch->window;

    stretch->covered_ms += time_range_length_ms(
        (struct time_range){MAX(window->observed_start_ms, sum->observed_end_ms), window->observed_end_ms});
    sum->observed_end_ms = MAX(sum->observed_end_ms, window->observed_end_ms);
    if (window->idle && !sum->idle)
        return;
    bool is_first_with_events = sum->idle && !window->idle;
    sum->start_ms = is_first_with_events ? window->start_ms : MIN(sum->start_ms, window->start_ms);
    sum->end_ms = is_first_with_events ? window->end_ms : MAX(sum->end_ms, window->end_ms);
    sum->idle = window->idle;
}

/* Sends a source to its window of the stretch with that number, which is added if it is new. */
static void place(struct planner *planner, const struct stretch *stretch, uint32_t number, struct source_window *source)
{
    struct profile *result = planner->plan->result;
    struct target_key key = {number, source->window.series, source->scale_ns};
    bool is_gauge = stretch->kind == KIND_GAUGE;

    source->weight = is_gauge ? MIN(time_range_length_ms(window_observed(&source->window)), UINT32_MAX) : 1;
    if (!source->weight || (source->window.idle && !stretch->window.idle))
        return;
    source->target = table_intern(result->arena, &planner->targets, &key);
    if (source->target == result->windows.count) {
        struct window window = stretch->window;
        window.series = key.series;
        window.period_ns = source->window.period_ns;
        profile_add_window(result, &window);
        array_add(result->arena, &planner->plan->divisors, is_gauge ? stretch->covered_ms : 1);
    } else if (!result->arena->failure) {
        if (result->windows.items[source->target].period_ns != source->window.period_ns)
            result->windows.items[source->target].period_ns = 0;
        planner->plan->divisors.items[source->target] += stretch->metric && stretch->metric->is_reading;
    }
}

/* Makes the windows of the stretch that starts at `order[first]`, and returns the position after it. */
static size_t plan_stretch(struct planner *planner, const uint32_t *order, size_t first)
{
    struct source_window *sources = planner->plan->sources.items, *head = &sources[order[first]];
    const struct series *series = &planner->plan->result->series.items[head->base_series];
    struct stretch stretch = {head->base_series, series->kind, metric_type_of(planner->plan->result, series),
                              head->is_long_pause, head->window};
    struct window *window = &stretch.window;
    size_t end = first;

    window->observed_end_ms = window->observed_start_ms;
    do
        join(&stretch, &sources[order[end++]].window);
    while (end < planner->plan->sources.count && can_join(planner, &stretch, &sources[order[end]]));

    if (!stretch.covered_ms)
        window->observed_start_ms = window->observed_end_ms;
    window->is_thinned = true;
    /* A gauge's snapshots stand for the pauses between them too. */
    if (stretch.kind != KIND_GAUGE)
        window->paused_ms =
            (uint32_t)MIN(time_range_length_ms(window_observed(window)) - stretch.covered_ms, UINT32_MAX);
    for (size_t i = first; i < end && !planner->plan->result->arena->failure; i++)
        place(planner, &stretch, (uint32_t)first, &sources[order[i]]);
    return end;
}

void thinned_windows_plan(struct thinned_windows *plan, const struct profile *earlier)
{
    struct arena *arena = plan->result->arena;
    struct planner planner = {plan, earlier, earlier ? copy_series(plan->result, earlier) : NULL};
    uint32_t *order = arena_array(arena, plan->sources.count, sizeof *order);

    if (!order || !plan->sources.items)
        return;
    for (uint32_t i = 0; i < plan->sources.count; i++)
        order[i] = i;
    qsort_r(order, plan->sources.count, sizeof *order, compare_sources, plan->sources.items);
    for (size_t first = 0; first < plan->sources.count && !arena->failure;)
        first = plan_stretch(&planner, order, first);
}
