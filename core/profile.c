/* core/profile.c: operations on whole profiles. Decoders append samples in any order, and profile_normalize() then
 * sorts and sums them once, which also proves that no later sum over one window can overflow. Ids are local to a
 * profile, so copying from one to another translates them through a tree_copy. */
#include "core/profile.h"

#include <stdlib.h>

bool profile_init(struct profile *profile, struct arena *arena, const struct origin *origin, struct error *err)
{
    *profile = (struct profile){.arena = arena, .origin = origin ? *origin : (struct origin){"", "", LABELS_NONE}};
    return call_tree_init(&profile->tree, arena) || arena_error(arena, err);
}

struct series profile_series(struct profile *profile, const char *event, const char *unit, enum kind kind)
{
    struct string_table *strings = &profile->tree.strings;

    return (struct series){
        .service = string_table_add(strings, profile->origin.service),
        .instance = string_table_add(strings, profile->origin.instance),
        .labels = string_table_add(strings, profile->origin.labels),
        .event = string_table_add(strings, event),
        .unit = string_table_add(strings, unit),
        .kind = (uint16_t)kind,
        .has_counts = true,
    };
}

uint32_t profile_intern_series(struct profile *profile, const struct series *series)
{
    return table_intern(profile->arena, &profile->series, series);
}

uint32_t profile_copy_series(struct profile *into, const struct profile *from, struct series series)
{
    uint32_t *texts[] = {&series.service, &series.instance, &series.labels, &series.event, &series.unit};

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = string_table_intern(&into->tree.strings, from->tree.strings.strings.items[*texts[i]]);
    return profile_intern_series(into, &series);
}

uint32_t profile_add_window(struct profile *profile, const struct window *window)
{
    if (window->series == NO_ID || !array_reserve(profile->arena, &profile->windows, 1))
        return NO_ID;
    profile->windows.items[profile->windows.count] = *window;
    return (uint32_t)profile->windows.count++;
}

void profile_add_metric(struct profile *profile, const struct window *window, int64_t value)
{
    uint32_t index = profile_add_window(profile, window), node = call_tree_stack(&profile->tree, NULL, 0, 0, false);

    if (index != NO_ID)
        array_add(profile->arena, &profile->samples, (struct sample){index, .node = node, .value = value});
}

static int compare_windows(const void *left, const void *right, void *context)
{
    const struct window *windows = context, *a = &windows[*(const uint32_t *)left],
                        *b = &windows[*(const uint32_t *)right];

    if (a->series != b->series)
        return COMPARE(a->series, b->series);
    return a->end_ms != b->end_ms ? COMPARE(a->end_ms, b->end_ms) : COMPARE(a, b);
}

void profile_sort_windows(struct profile *profile)
{
    size_t count = profile->windows.count;
    struct arena scratch = {0};
    uint32_t *order = arena_array(&scratch, count, sizeof *order),
             *places = arena_array(&scratch, count, sizeof *places);
    struct window *unsorted = arena_array(&scratch, count, sizeof *unsorted);

    if (order && places && unsorted && count) {
        memcpy(unsorted, profile->windows.items, count * sizeof *unsorted);
        for (uint32_t i = 0; i < count; i++)
            order[i] = i;
        qsort_r(order, count, sizeof *order, compare_windows, unsorted);
        for (uint32_t i = 0; i < count; i++) {
            profile->windows.items[i] = unsorted[order[i]];
            places[order[i]] = i;
        }
        for (size_t i = 0; i < profile->samples.count; i++)
            profile->samples.items[i].window = places[profile->samples.items[i].window];
    }
    if (scratch.failure)
        profile->arena->failure = scratch.failure;
    arena_release(&scratch);
}

static int compare_samples(const void *left, const void *right)
{
    return sample_compare(left, right);
}

void samples_sort(struct sample *samples, size_t count)
{
    size_t sorted = 1;

    /* Samples often arrive in order, and checking that is much cheaper than qsort(). */
    while (sorted < count && compare_samples(&samples[sorted - 1], &samples[sorted]) <= 0)
        sorted++;
    if (sorted < count)
        qsort(samples, count, sizeof *samples, compare_samples);
}

int64_t samples_common_factor(const struct sample *samples, size_t count)
{
    int64_t factor = count && samples->count > 0 && samples->value > 0 ? samples->value / samples->count : 0;

    for (size_t i = 0; i < count; i++)
        if ((int128_t)samples[i].count * factor != samples[i].value)
            return 0;
    return factor;
}

static int128_t magnitude(int64_t value)
{
    return value < 0 ? -(int128_t)value : value;
}

bool profile_normalize(struct profile *profile, struct error *err)
{
    struct sample *samples = profile->samples.items;
    size_t count = profile->samples.count, kept = 0;
    int128_t window_count = 0, window_value = 0;
    uint32_t window = NO_ID;

    if (!arena_check(profile->arena, err))
        return false;
    samples_sort(samples, count);
    /* Each turn sums one run of equal samples. The window's totals are of magnitudes, so that every subset fits too. */
    for (size_t i = 0; i < count;) {
        struct sample sum = samples[i];
        sum.count = sum.value = 0;
        if (sum.window != window)
            window_count = window_value = 0;
        window = sum.window;
        for (; i < count && compare_samples(&samples[i], &sum) == 0; i++) {
            window_count += magnitude(samples[i].count);
            window_value += magnitude(samples[i].value);
            if (window_count >= INT64_MAX || window_value >= INT64_MAX)
                return error_set(err, ERROR_INPUT, "the values of %s add up to more than 63 bits can hold",
                                 profile_string(profile, profile_window_series(profile, window)->event));
            sum.count += samples[i].count;
            sum.value += samples[i].value;
        }
        if (sum.count || sum.value)
            samples[kept++] = sum;
    }
    profile->samples.count = kept;
    return true;
}

void profile_drop_windows(struct profile *profile, const bool *drop)
{
    uint32_t *new_ids = arena_array(profile->arena, profile->windows.count, sizeof *new_ids);
    size_t windows = 0, samples = 0;

    if (!new_ids)
        return;
    for (size_t i = 0; i < profile->windows.count; i++) {
        new_ids[i] = (uint32_t)windows;
        if (!drop[i])
            profile->windows.items[windows++] = profile->windows.items[i];
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample sample = profile->samples.items[i];
        if (drop[sample.window])
            continue;
        sample.window = new_ids[sample.window];
        profile->samples.items[samples++] = sample;
    }
    profile->windows.count = windows;
    profile->samples.count = samples;
}

void profile_drop_kind(struct profile *profile, enum kind kind)
{
    bool *drop = arena_array(profile->arena, profile->windows.count, sizeof *drop);

    if (!drop)
        return;
    for (size_t i = 0; i < profile->windows.count; i++)
        drop[i] = profile_window_series(profile, i)->kind == kind;
    profile_drop_windows(profile, drop);
}

void profile_move_window(struct profile *profile, size_t window, const struct series *series)
{
    uint32_t id = profile_intern_series(profile, series);

    if (id != NO_ID)
        profile->windows.items[window].series = id;
}

void profile_set_kind(struct profile *profile, size_t window, enum kind kind)
{
    struct series series = *profile_window_series(profile, window);

    series.kind = kind;
    profile_move_window(profile, window, &series);
}

/* The first profile that has columns decides the columns and the default event. */
static void merge_columns(struct profile *into, const struct profile *from, struct tree_copy *copy)
{
    if (into->columns.count)
        return;
    into->default_event = tree_copy_string(copy, from->default_event);
    for (size_t i = 0; i < from->columns.count; i++) {
        struct column column = from->columns.items[i];
        column.name = tree_copy_string(copy, column.name);
        column.event = tree_copy_string(copy, column.event);
        array_add(into->arena, &into->columns, column);
    }
}

void profile_copy_windows(struct profile *into, const struct profile *from, struct tree_copy *copy)
{
    merge_columns(into, from, copy);
    for (size_t i = 0; i < from->windows.count; i++) {
        struct window window = from->windows.items[i];
        window.series = profile_copy_series(into, from, from->series.items[window.series]);
        profile_add_window(into, &window);
    }
}

bool profile_merge(struct profile *into, const struct profile *from, struct error *err)
{
    struct arena scratch = {0};
    struct tree_copy copy;
    uint32_t first_window = (uint32_t)into->windows.count;
    /* If `into` still has an empty tree, the other tree is cloned whole, which is faster than translating each node. */
    bool is_cloned = !from->tree.is_read_only && into->tree.strings.strings.count == 1 &&
                     into->tree.mappings.count == 1 && into->tree.frames.count == 1;

    if (tree_copy_init(&copy, &from->tree, &into->tree, &scratch)) {
        if (is_cloned)
            call_tree_clone(&into->tree, &from->tree);
        profile_copy_windows(into, from, &copy);
        for (size_t i = 0; i < from->samples.count; i++) {
            struct sample sample = from->samples.items[i];
            sample.window += first_window;
            sample.thread = tree_copy_string(&copy, sample.thread);
            sample.attributes = tree_copy_string(&copy, sample.attributes);
            sample.node = is_cloned ? sample.node : tree_copy_node(&copy, sample.node);
            array_add(into->arena, &into->samples, sample);
        }
    }
    bool ok = arena_check(&scratch, err) && arena_check(into->arena, err);
    arena_release(&scratch);
    return ok;
}

bool *profile_filter_windows(const struct profile *profile, const struct series_filter *filter, struct arena *arena)
{
    bool *series = arena_array(arena, profile->series.count, sizeof *series);
    bool *windows = arena_array(arena, profile->windows.count, sizeof *windows);

    if (!series || !windows)
        return NULL;
    for (size_t i = 0; i < profile->series.count; i++)
        series[i] = filter->includes(filter, profile, &profile->series.items[i]);
    for (size_t i = 0; i < profile->windows.count; i++)
        windows[i] = series[profile->windows.items[i].series];
    return windows;
}
