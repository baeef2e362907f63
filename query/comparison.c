/* query/comparison.c: treats each window as one measurement of every function. Series of one instance that differ only
 * in their labels share a measurement. So do the short windows of one group (core/profile.h), because one second says
 * much about the next, and the test would take that for certainty.
 *
 * A function's values are added up for each measurement of a part. They then go into the running sums from which
 * query/statistics.c derives a rate and its variance, so no part needs to be kept. At the end
 * each function is tested, and Holm's method decides which p-values count, given the number of tests. */
#include "query/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "query/tree_order.h"

static struct arena *arena_of(const struct side *side)
{
    return side->walk.view->tree.arena;
}

/* Returns the sums of a function, and notes that the current window has it. Returns NULL if the arena fails. */
static struct compared_sums *function_in_window(struct side *side, uint32_t frame)
{
    while (side->functions.count <= frame) {
        if (!array_reserve(arena_of(side), &side->functions, 1))
            return NULL;
        side->functions.items[side->functions.count++] = (struct compared_sums){0};
    }
    struct compared_sums *function = &side->functions.items[frame];
    if (!function->is_in_window)
        array_add(arena_of(side), &side->in_window, frame);
    function->is_in_window = true;
    return function;
}

/* A lifetime counter has no length, and each snapshot of one counts as one. */
static double seconds_of(const struct side *side, struct time_range observed)
{
    return side->walk.scope->kind == KIND_CUMULATIVE ? 1 : (double)time_range_length_ms(observed) / 1000;
}

/* Moves the values of the current measurement, which took `t` seconds, into the running sums. */
static void end_measurement(struct side *side, double t)
{
    if (t > 0)
        side->time.windows++;
    side->time.t += t;
    side->time.tt += t * t;
    for (size_t i = 0; i < side->in_window.count; i++) {
        struct compared_sums *function = &side->functions.items[side->in_window.items[i]];
        for (size_t kind = 0; kind < MEASURE_KIND_COUNT; kind++) {
            struct value_sums *sums = &function->sums[kind];
            double x = function->in_window[kind];
            sums->x += x;
            sums->xx += x * x;
            sums->xt += x * t;
            function->in_window[kind] = 0;
        }
        function->is_in_window = false;
    }
    side->in_window.count = 0;
}

static void add_to_function(struct side *side, uint32_t frame, bool is_leaf, double value)
{
    struct compared_sums *function = function_in_window(side, frame);

    if (!function)
        return;
    function->in_window[MEASURE_CUMULATIVE] += value;
    if (is_leaf)
        function->in_window[MEASURE_SELF] += value;
}

static void add_stack(struct side *side, uint32_t node, double value)
{
    stack_functions_list(&side->stack, &side->walk.view->tree, node);
    for (size_t i = 0; i < side->stack.frames.count; i++)
        add_to_function(side, side->stack.frames.items[i], i == 0, value);
    add_to_function(side, COMPARISON_TOTAL, false, value);
}

static void add_samples(struct side *side, const struct selected_window *selected)
{
    struct walk *walk = &side->walk;
    const struct window *window = selected->window;
    double weight = walk->scope->kind == KIND_GAUGE ? seconds_of(side, selected->observed) : 1;

    for (size_t i = 0; i < selected->sample_count; i++) {
        uint32_t node = view_node(walk->view, selected->samples[i].node);
        double value = (double)walk_value(walk, selected, &selected->samples[i]);
        if (node)
            add_stack(side, node, value * weight);
        side->sampled_value += value;
        if (selected->series->has_counts)
            side->sampled_count += (double)selected->samples[i].count;
        else if (window->period_ns)
            side->sampled_count += (double)selected->samples[i].value / (double)window->period_ns;
    }
}

static void add_window(struct walk *walk, const struct selected_window *selected)
{
    struct side *side = (struct side *)walk;
    struct measured_window measured = {*selected, observation_key(selected->part, selected->series),
                                       selected->observed};

    measured.is_grouped = walk->scope->kind == KIND_DELTA && time_range_length_ms(selected->observed) < WINDOW_GROUP_MS;
    if (measured.is_grouped) {
        int64_t end_ms = divide_up(selected->window->end_ms, WINDOW_GROUP_MS) * WINDOW_GROUP_MS;
        measured.span = (struct time_range){end_ms - WINDOW_GROUP_MS, end_ms};
    }
    array_add(arena_of(side), &side->windows, measured);
    walk_observe(walk, selected, 0, &side->observation);
}

static int compare_measurements(const struct measured_window *a, const struct measured_window *b)
{
    if (a->instance != b->instance)
        return COMPARE(a->instance, b->instance);
    return a->span.to_ms != b->span.to_ms ? COMPARE(a->span.to_ms, b->span.to_ms)
                                          : COMPARE(a->span.from_ms, b->span.from_ms);
}

/* Short windows are sorted by series, and others stay in the order in which they came. */
static int compare_windows(const void *left, const void *right)
{
    const struct measured_window *a = left, *b = right;
    int order = compare_measurements(a, b);

    if (order || a->is_grouped != b->is_grouped)
        return order ? order : COMPARE(a->is_grouped, b->is_grouped);
    if (a->is_grouped && a->selected.series != b->selected.series)
        return COMPARE(a->selected.series, b->selected.series);
    return COMPARE(a->selected.window, b->selected.window);
}

/* A measurement lasts as long as the windows of the series that has most of it. */
static void end_part(struct walk *walk, const struct profile *part)
{
    struct side *side = (struct side *)walk;
    const struct measured_window *windows = side->windows.items;
    double t = 0, series_t = 0;

    if (!windows)
        return;
    qsort(side->windows.items, side->windows.count, sizeof *windows, compare_windows);
    for (const struct measured_window *window = windows; window < windows + side->windows.count; window++) {
        bool has_same_series = window > windows && window->selected.series == window[-1].selected.series;
        /* Two long windows of one series and time are two files that were given the same time. */
        if (window > windows &&
            (compare_measurements(window - 1, window) || (has_same_series && !window->is_grouped))) {
            end_measurement(side, t);
            t = series_t = 0;
        }
        series_t = (has_same_series ? series_t : 0) + seconds_of(side, window->selected.observed);
        t = MAX(t, series_t);
        add_samples(side, &window->selected);
    }
    end_measurement(side, t);
    side->windows.count = 0;
}

void comparison_init(struct comparison *comparison, const struct scope *base, const struct scope *now,
                     struct view *view)
{
    *comparison = (struct comparison){.base.walk = walk_make(base, view, add_window),
                                      .now.walk = walk_make(now, view, add_window)};
    comparison->base.walk.end_part = comparison->now.walk.end_part = end_part;
}

static struct side_sums sums_of(const struct side *side, uint32_t frame, enum measure_kind kind)
{
    const char *event = side->walk.scope->filter.event;
    /* Only a timer's samples have a known noise. Other counts are scaled up by their producers, or are not random. */
    bool is_sampled = event_is_sampled_time(event) && side->sampled_count > 0;
    struct side_sums sums = {.time = side->time};

    if (frame < side->functions.count)
        sums.value = side->functions.items[frame].sums[kind];
    if (is_sampled)
        sums.sample_size = side->sampled_value / side->sampled_count;
    return sums;
}

static struct change measure_change(const struct comparison *comparison, uint32_t frame, enum measure_kind kind)
{
    struct side_sums base = sums_of(&comparison->base, frame, kind), now = sums_of(&comparison->now, frame, kind);
    struct change change = {.base = statistics_rate(base), .now = statistics_rate(now), .p_value = -1};
    double least = COMPARISON_LEAST_SHARE * (fabs(comparison->total.base) + fabs(comparison->total.now));

    /* The sum of both sides decides whether to test. Going by the larger side would favour functions that differ by
     * chance, which is the very thing being tested. */
    if (statistics_can_test(base) && statistics_can_test(now) && fabs(change.base) + fabs(change.now) >= least)
        change.p_value = statistics_p_value(base, now);
    return change;
}

struct ordering {
    const struct call_tree *tree;
    enum measure_kind first;
};

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct compared *a = left, *b = right;
    const struct ordering *ordering = context;

    for (size_t i = 0; i < MEASURE_KIND_COUNT; i++) {
        size_t kind = (ordering->first + i) % MEASURE_KIND_COUNT;
        double first = fabs(a->changes[kind].now - a->changes[kind].base),
               second = fabs(b->changes[kind].now - b->changes[kind].base);
        if (first != second)
            return COMPARE(second, first);
    }
    return frame_compare(ordering->tree, a->frame, b->frame);
}

static void mark(struct change *change, double cutoff)
{
    change->is_marked = change->p_value >= 0 && change->p_value <= cutoff;
}

static void mark_changes(struct comparison *comparison, struct arena *arena)
{
    ARRAY(double) p_values = {0};

    if (comparison->total.p_value >= 0)
        array_add(arena, &p_values, comparison->total.p_value);
    for (size_t i = 0; i < comparison->rows.count; i++) {
        const struct change *self = &comparison->rows.items[i].changes[MEASURE_SELF];
        const struct change *cumulative = &comparison->rows.items[i].changes[MEASURE_CUMULATIVE];
        if (cumulative->p_value >= 0)
            array_add(arena, &p_values, cumulative->p_value);
        /* For a function that calls nothing, the two are one test. */
        if (self->p_value >= 0 && (self->base != cumulative->base || self->now != cumulative->now))
            array_add(arena, &p_values, self->p_value);
    }

    if (!p_values.count)
        return;

    double cutoff = statistics_cutoff(p_values.items, p_values.count, COMPARISON_RISK);
    mark(&comparison->total, cutoff);
    for (size_t i = 0; i < comparison->rows.count; i++)
        for (size_t kind = 0; kind < MEASURE_KIND_COUNT; kind++)
            mark(&comparison->rows.items[i].changes[kind], cutoff);
    comparison->test_count = p_values.count;
}

bool comparison_finish(struct comparison *comparison, enum measure_kind ranked_by, struct error *err)
{
    const struct call_tree *tree = &comparison->now.walk.view->tree;
    struct side *sides[] = {&comparison->base, &comparison->now};

    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        observation_finish(&sides[i]->observation, tree->arena);
        if (sides[i]->time.t <= 0) /* Its profiles state no duration. */
            return error_set(err, ERROR_INPUT, "the %s states no time that was observed, so it has no rate",
                             i ? "selection" : "base");
    }
    comparison->total = measure_change(comparison, COMPARISON_TOTAL, MEASURE_CUMULATIVE);
    for (uint32_t frame = 1; frame < tree->frames.count; frame++) {
        struct compared row = {
            frame,
            {measure_change(comparison, frame, MEASURE_SELF), measure_change(comparison, frame, MEASURE_CUMULATIVE)}};
        if (row.changes[MEASURE_CUMULATIVE].base != 0 || row.changes[MEASURE_CUMULATIVE].now != 0)
            array_add(tree->arena, &comparison->rows, row);
    }
    if (comparison->rows.count)
        qsort_r(comparison->rows.items, comparison->rows.count, sizeof *comparison->rows.items, compare_rows,
                &(struct ordering){tree, ranked_by});
    mark_changes(comparison, tree->arena);
    return arena_check(tree->arena, err);
}

static bool has_grown(const struct change *change, double fraction)
{
    return change->is_marked && change->now - change->base > fraction * fabs(change->base);
}

uint32_t comparison_find_growth(const struct comparison *comparison, double fraction)
{
    for (size_t kind = 0; kind < MEASURE_KIND_COUNT; kind++)
        for (size_t i = 0; i < comparison->rows.count; i++)
            if (has_grown(&comparison->rows.items[i].changes[kind], fraction))
                return comparison->rows.items[i].frame;
    return has_grown(&comparison->total, fraction) ? COMPARISON_TOTAL : NO_ID;
}
