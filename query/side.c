/* query/side.c: treats each window as one measurement of every function. Series of one instance that differ only
 * in their labels share a measurement. So do the short windows within one WINDOW_GROUP_MS (core/profile.h).
 * Neighbouring seconds are correlated, and a test that took them as independent would be too confident.
 *
 * In a range of many hours, neighbouring minutes are correlated too. There each hour of all instances is one
 * measurement, for which the stored totals of a sealed hour are enough.
 *
 * A function's values are added up for each measurement of a part. They then go into the running sums from which
 * query/statistics.c derives a rate and its variance, so no part needs to be kept. */
#include "query/side.h"

#include <math.h>
#include <stdlib.h>

#include "query/group_lists.h"

/* Hours are measured if both sides have data in at least this many. */
#define LEAST_HOURS 12

/* A window, and the measurement that it is a part of. Those with the same instance and span are one. */
struct measured_window {
    const struct selected_window *selected;
    int64_t hour_end_ms; /* It is 0 unless hours are measured. */
    uint64_t instance;
    struct time_range span;
    bool is_grouped; /* The span is that of a group of short windows, and not the window's own. */
};

/* The state of measuring one part. It lives in the view's scratch arena. A part has hundreds of measurements, each with
 * thousands of functions, so this adds up plain doubles and does not use a function_counter. */
struct measurer {
    struct side *side;
    const struct chain_tree *tree;
    const uint32_t *leaves;
    struct group_lists samples;
    struct chain_list stacks;
    double *chain_values;
    double *values[MEASURE_KIND_COUNT]; /* These are indexed by frame. */
    struct id_set frames;
};

/* Returns NULL if the arena fails, or if the grouping is crowded. */
static inline struct compared_sums *find_function(struct side *side, uint32_t group, uint32_t frame)
{
    uint32_t row = grouping_row(&side->walk.view->grouping, group, frame);

    if (row == NO_ID ||
        (row >= side->functions.count && !array_extend(walk_arena(&side->walk), &side->functions, row + 1)))
        return NULL;
    return &side->functions.items[row];
}

/* A snapshot of a lifetime counter has no length, so each counts as one second. */
static double seconds_of(const struct side *side, struct time_range observed)
{
    return side->walk.scope->kind == KIND_CUMULATIVE ? 1 : (double)time_range_length_ms(observed) / 1000;
}

static void add_time(struct time_sums *sums, struct extent extent)
{
    sums->windows += extent.t > 0;
    sums->t += extent.t;
    sums->tt += extent.t * extent.t;
    sums->busy_windows += extent.total > 0;
    sums->total += extent.total;
}

/* Notes what a function took in one measurement. */
static inline void add_measured(struct compared_sums *function, const double *values, struct extent extent)
{
    double per_t = extent.t > 0 ? 1 / extent.t : 0, per_total = extent.total > 0 ? 1 / extent.total : 0;

    for (size_t kind = 0; kind < MEASURE_KIND_COUNT; kind++) {
        struct value_sums *sums = &function->sums[kind];
        sums->x += values[kind];
        sums->xx += values[kind] * values[kind];
        sums->xt += values[kind] * extent.t;
        sums->xx_per_t += values[kind] * values[kind] * per_t;
        sums->xx_per_total += values[kind] * values[kind] * per_total;
    }
}

/* Does the same, or if hours are measured, adds the values to the current one. */
static inline void add_values(struct side *side, struct row_key key, double self, double cumulative,
                              struct extent extent)
{
    struct compared_sums *function = find_function(side, key.group, key.frame);

    if (function && side->measures_hours) {
        function->in_hour[MEASURE_SELF] += self;
        function->in_hour[MEASURE_CUMULATIVE] += cumulative;
    } else if (function) {
        add_measured(function, (const double[]){self, cumulative}, extent);
    }
}

/* Returns NULL if no series had that process. A group of one service or instance has the time for which that was
 * observed, and others have the whole time. */
static struct process_time *time_of_group(const struct side *side, uint32_t group)
{
    uint64_t process = group ? side->walk.view->grouping.groups.items[group - 1].process : 0;
    uint32_t id = table_find(&side->process_times, &process);

    return id == NO_ID ? NULL : &side->process_times.items[id];
}

void side_end_hour(struct side *side)
{
    for (uint32_t row = 0; row < side->functions.count; row++) {
        struct compared_sums *function = &side->functions.items[row];
        if (function->in_hour[MEASURE_SELF] == 0 && function->in_hour[MEASURE_CUMULATIVE] == 0)
            continue;
        const struct process_time *time = time_of_group(side, grouping_row_key(&side->walk.view->grouping, row).group);
        add_measured(function, function->in_hour, time ? time->in_hour : (struct extent){0});
        function->in_hour[MEASURE_SELF] = function->in_hour[MEASURE_CUMULATIVE] = 0;
    }
    for (size_t i = 0; side->process_times.items && i < side->process_times.count; i++) {
        add_time(&side->process_times.items[i].sums, side->process_times.items[i].in_hour);
        side->process_times.items[i].in_hour = (struct extent){0};
    }
}

/* Adds the cumulative values of the listed stacks to `values`, and empties the list. */
static void sum_up_stacks(struct measurer *measurer)
{
    const uint32_t *keys = measurer->tree->keys.items;
    double *cumulative = measurer->values[MEASURE_CUMULATIVE];
    struct id_set frames = measurer->frames; /* The compiler can keep a local copy in registers. */

    for (uint32_t id; (id = chain_list_take(&measurer->stacks));) {
        struct chain chain = measurer->tree->chains.items[id];
        double value = measurer->chain_values[id];
        measurer->chain_values[chain.parent] += value;
        measurer->chain_values[id] = 0;
        for (uint32_t at = chain.first; at < chain.end; at++) {
            uint32_t frame = keys[at];
            cumulative[frame] += value;
            id_set_add(&frames, frame);
        }
    }
    measurer->frames = frames;
}

/* Measures the samples of one group, which start at `first`. Returns their total. */
static double measure_group(struct measurer *measurer, const struct counted_sample *first, struct extent extent)
{
    struct side *side = measurer->side;
    double *self = measurer->values[MEASURE_SELF], *cumulative = measurer->values[MEASURE_CUMULATIVE], total = 0;

    for (const struct counted_sample *sample = first; sample; sample = group_lists_next(&measurer->samples, sample)) {
        double value = (double)sample->amount.value;
        if (side->walk.scope->kind == KIND_GAUGE)
            value *= seconds_of(side, side->walk.windows.items[sample->window].observed);
        chain_list_add(&measurer->stacks, measurer->tree, sample->stack);
        measurer->chain_values[sample->stack] += value;
        self[measurer->leaves[sample->stack]] += value;
        total += value;
    }
    sum_up_stacks(measurer);
    while (measurer->frames.count) {
        uint32_t frame = id_set_take(&measurer->frames);
        add_values(side, (struct row_key){first->group, frame}, self[frame], cumulative[frame], extent);
        self[frame] = cumulative[frame] = 0;
    }
    if (first->group)
        add_values(side, (struct row_key){first->group, COMPARISON_TOTAL}, 0, total, extent);
    return total;
}

/* Measures the samples that have been listed. `extent` is not used if hours are measured. */
static void measure_samples(struct measurer *measurer, struct extent extent)
{
    double total = 0;

    for (const struct counted_sample *first; (first = group_lists_take(&measurer->samples));)
        total += measure_group(measurer, first, extent);
    add_values(measurer->side, (struct row_key){0, COMPARISON_TOTAL}, 0, total, extent);
}

/* Ends the windows of one instance and span. `process` is theirs. */
static void end_windows(struct measurer *measurer, uint64_t process, struct extent extent)
{
    struct side *side = measurer->side;
    const uint64_t processes[] = {0, process};

    side->window_count += extent.t > 0;
    for (size_t i = 0; i < (process ? 2 : 1); i++) {
        uint32_t id = table_intern(walk_arena(&side->walk), &side->process_times, &processes[i]);
        if (id == NO_ID)
            return;
        struct process_time *time = &side->process_times.items[id];
        if (side->measures_hours)
            time->in_hour = (struct extent){time->in_hour.t + extent.t, time->in_hour.total + extent.total};
        else
            add_time(&time->sums, extent);
    }
    if (!side->measures_hours)
        measure_samples(measurer, extent);
}

static void note_sample_size(struct side *side, const struct selected_window *selected)
{
    side->sampled_value += (double)selected->whole.value;
    if (selected->series->has_counts)
        side->sampled_count += (double)selected->whole.count;
    else if (selected->window->period_ns)
        side->sampled_count +=
            (double)selected->whole.value / (double)MAX(selected->factor, 1) / (double)selected->window->period_ns;
}

static int compare_measurements(const struct measured_window *a, const struct measured_window *b)
{
    if (a->hour_end_ms != b->hour_end_ms)
        return COMPARE(b->hour_end_ms, a->hour_end_ms);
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
    if (a->is_grouped && a->selected->series != b->selected->series)
        return COMPARE(a->selected->series, b->selected->series);
    return COMPARE(a->selected->window, b->selected->window);
}

static int64_t hour_end_of(const struct window *window)
{
    return divide_up(window->end_ms, HOUR_MS) * HOUR_MS;
}

/* Returns the walk's windows in the order of their measurements, or NULL if the arena fails. */
static struct measured_window *sort_windows(const struct side *side)
{
    const struct walk *walk = &side->walk;
    struct measured_window *windows = arena_array(&walk->view->scratch, walk->windows.count, sizeof *windows);

    for (size_t i = 0; windows && i < walk->windows.count; i++) {
        const struct selected_window *selected = &walk->windows.items[i];
        int64_t end_ms = divide_up(selected->window->end_ms, WINDOW_GROUP_MS) * WINDOW_GROUP_MS;
        bool is_grouped = walk->scope->kind == KIND_DELTA && time_range_length_ms(selected->observed) < WINDOW_GROUP_MS;
        windows[i] = (struct measured_window){
            selected, side->measures_hours ? hour_end_of(selected->window) : 0, selected->instance,
            is_grouped ? (struct time_range){end_ms - WINDOW_GROUP_MS, end_ms} : selected->observed, is_grouped};
    }
    if (windows)
        qsort(windows, walk->windows.count, sizeof *windows, compare_windows);
    return windows;
}

/* Prepares for the samples of a part that has stacks. */
static bool measurer_init(struct measurer *measurer, struct side *side)
{
    struct chain_tree *tree = &side->walk.stacks.tree;
    size_t frame_count = side->walk.view->tree.frames.count;

    *measurer = (struct measurer){
        .side = side,
        .tree = tree,
        .leaves = functions_drop_repeats(tree, frame_count),
        .chain_values = arena_array(tree->arena, tree->chains.count, sizeof(double)),
        .values = {arena_array(tree->arena, frame_count, sizeof(double)),
                   arena_array(tree->arena, frame_count, sizeof(double))},
    };
    return group_lists_init(&measurer->samples, &side->walk) && chain_list_init(&measurer->stacks, tree) &&
           id_set_init(&measurer->frames, frame_count, tree->arena) && !tree->arena->failure;
}

/* The totals of a sealed part stand for its samples, and those of a thinned part for what its samples have lost. */
static void add_function_totals(struct side *side, const struct profile *part)
{
    struct walk *walk = &side->walk;
    double weight = walk_weigh_function_totals(walk, part);
    double per_second = walk->scope->kind == KIND_GAUGE ? SECOND_MS : 1; /* A gauge's weights are in milliseconds. */

    for (size_t i = 0; weight > 0 && i < part->function_totals.count; i++) {
        const struct function_total *total = &part->function_totals.items[i];
        const struct selected_window *selected = &walk->windows.items[walk->window_indexes[total->window]];
        const struct amount amounts[MEASURE_KIND_COUNT] = {total->sums.self, total->sums.cumulative};
        struct compared_sums *function = find_function(side, selected->group, view_function(walk->view, total->name));
        for (size_t kind = 0; function && kind < MEASURE_KIND_COUNT; kind++)
            (part->depth == READ_FUNCTIONS ? function->in_hour : function->cut)[kind] +=
                (double)walk_convert_sum(walk, selected, amounts[kind], weight).value / per_second;
    }
}

static double window_total(const struct side *side, const struct selected_window *selected)
{
    return (double)selected->total.value *
           (side->walk.scope->kind == KIND_GAUGE ? seconds_of(side, selected->observed) : 1);
}

/* Adds a window whose samples were not read to the totals. */
static void add_window_total(struct side *side, const struct selected_window *selected)
{
    double value = window_total(side, selected);

    add_values(side, (struct row_key){0, COMPARISON_TOTAL}, 0, value, (struct extent){0});
    if (selected->group && selected->group != NO_ID)
        add_values(side, (struct row_key){selected->group, COMPARISON_TOTAL}, 0, value, (struct extent){0});
}

/* The length of a measurement is the observed time of whichever of its series was observed longest. */
static void add_part(struct walk *walk, const struct profile *part)
{
    struct side *side = (struct side *)walk;
    const struct measured_window *windows = sort_windows(side), *end = windows ? windows + walk->windows.count : NULL;
    struct measurer measurer = {side};
    struct extent extent = {0};
    double series_t = 0, seconds = 0;

    if (!windows || (part->depth == READ_SAMPLES && !measurer_init(&measurer, side)))
        return;
    for (const struct measured_window *window = windows; window < end; window++) {
        const struct selected_window *selected = window->selected;
        if (window->hour_end_ms != side->hour_end_ms) {
            measure_samples(&measurer, (struct extent){0});
            side_end_hour(side);
            side->hour_end_ms = window->hour_end_ms;
        }
        series_t += seconds_of(side, selected->observed);
        extent.total += window_total(side, selected);
        seconds = MAX(seconds, series_t);
        extent.t = side->measures_shares ? extent.total : seconds;
        note_sample_size(side, selected);
        if (part->depth == READ_SAMPLES)
            group_lists_add(&measurer.samples, selected);
        else
            add_window_total(side, selected);

        bool has_same_series = window + 1 < end && window[1].selected->series == selected->series;
        series_t = has_same_series ? series_t : 0;
        /* Two long windows of one series and time are two files that were given the same time. */
        if (window + 1 == end || compare_measurements(window, window + 1) ||
            (has_same_series && !window[1].is_grouped)) {
            end_windows(&measurer, selected->process, extent);
            extent = (struct extent){0};
            side->seconds += seconds;
            series_t = seconds = 0;
        }
    }
    if (side->measures_hours)
        measure_samples(&measurer, (struct extent){0});
    add_function_totals(side, part);
}

/* A gauge's stored totals count each snapshot for its weight, and a measurement for its observed time. */
static bool can_add(const struct walk *walk, const struct selected_window *a, const struct selected_window *b)
{
    return walk->scope->kind != KIND_GAUGE || b->weight == time_range_length_ms(b->observed);
}

struct side side_make(const struct scope *scope, struct view *view, bool measures_shares)
{
    return (struct side){.walk = walk_make(scope, view, add_part), .measures_shares = measures_shares};
}

/* Counts the hours in which a scope has data, until there are enough. */
struct hour_counter {
    struct consumer consumer;
    const struct scope *scope;
    struct arena arena;
    TABLE(int64_t) hours;
};

static bool count_hours(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct hour_counter *counter = (struct hour_counter *)consumer;
    const bool *is_included = profile_filter_windows(part, &counter->scope->filter, &counter->arena);

    for (size_t i = 0; is_included && i < part->windows.count; i++) {
        const struct window *window = &part->windows.items[i];
        int64_t hour_end_ms = hour_end_of(window);
        if (is_included[i] && !window->idle && window_ends_in(window, counter->scope->selection->range))
            (void)table_intern(&counter->arena, &counter->hours, &hour_end_ms);
    }
    return arena_check(&counter->arena, err) && counter->hours.count < LEAST_HOURS;
}

bool side_count_hours(const struct side *side, struct dataset *dataset, bool *are_enough, struct error *err)
{
    struct hour_counter counter = {{count_hours, READ_TOTALS}, side->walk.scope};

    *are_enough = false;
    if (counter.scope->kind == KIND_CUMULATIVE ||
        time_range_length_ms(counter.scope->extent) < (LEAST_HOURS - 2) * HOUR_MS)
        return true;
    bool ok = dataset_read(dataset, counter.scope, &counter.consumer, err);
    arena_release(&counter.arena);
    *are_enough = counter.hours.count >= LEAST_HOURS;
    return ok || *are_enough; /* The counter stops the reading once it has enough. */
}

void side_measure_hours(struct side *side)
{
    side->measures_hours = true;
    side->walk.can_add = can_add;
    if (view_shows_whole_functions(side->walk.view))
        side->walk.consumer.least_depth = READ_FUNCTIONS;
}

/* What thinning has cut off is spread evenly, which changes the rate and the share but not their variance. */
static struct value_sums with_cut(struct value_sums sums, double cut, struct time_sums time)
{
    double rate = time.t > 0 ? cut / time.t : 0, x = sums.x + cut;

    /* The cut of FRAME_OTHER cancels its whole value, so what remains is a rounding error. */
    if (cut != 0 && fabs(x) <= 1e-6 * fabs(cut))
        return (struct value_sums){0};

    double gained = x * x - sums.x * sums.x;
    return (struct value_sums){x, sums.xx + 2 * rate * sums.xt + rate * rate * time.tt, sums.xt + rate * time.tt,
                               sums.xx_per_t + (time.t > 0 ? gained / time.t : 0),
                               sums.xx_per_total + (time.total > 0 ? gained / time.total : 0)};
}

struct side_sums side_sums_of(const struct side *side, uint32_t row, enum measure_kind kind)
{
    const char *event = side->walk.scope->filter.event;
    /* Only a timer's samples have a known noise. Other counts are scaled up by their producers, or are not random. */
    bool is_sampled = event_is_sampled_time(event) && side->sampled_count > 0;
    const struct process_time *time = time_of_group(side, grouping_row_key(&side->walk.view->grouping, row).group);
    struct side_sums sums = {.time = time ? time->sums : (struct time_sums){0}};

    if (row < side->functions.count)
        sums.value = with_cut(side->functions.items[row].sums[kind], side->functions.items[row].cut[kind], sums.time);
    if (is_sampled)
        sums.sample_size = side->sampled_value / side->sampled_count;
    return sums;
}
