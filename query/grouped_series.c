/* query/grouped_series.c: adds each window to the steps of its group. The steps then become the groups' points. */
#include "query/grouped_series.h"

#include <assert.h>
#include <stdlib.h>

#include "query/group_lists.h"

#define MAX_POINTS 200000

/* Adds the samples of a window to the lines of their groups. */
static void add_parts(struct steps *steps, struct group_lists *lists, const struct selected_window *selected)
{
    group_lists_add(lists, selected);
    for (const struct counted_sample *first; (first = group_lists_take(lists));)
        steps_add(steps, selected, first->group, group_lists_total(lists, first));
}

/* A window whose samples are all filtered out is added as 0. Otherwise a gauge's mean would skip its time. */
static void add_part(struct walk *walk, const struct profile *part)
{
    struct steps *steps = &((struct grouped_series *)walk)->steps;
    struct group_lists lists;

    if (steps->lines_are_parts && !group_lists_init(&lists, walk))
        return;
    for (size_t i = 0; i < walk->windows.count; i++) {
        const struct selected_window *selected = &walk->windows.items[i];
        uint32_t group = selected->sample_count ? selected->samples->group : selected->group;
        if (steps->lines_are_parts) {
            steps_add(steps, selected, 0, selected->total);
            add_parts(steps, &lists, selected);
        } else if (group != NO_ID) {
            steps_add(steps, selected, group, selected->total);
        }
    }
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(((const struct group_point *)left)->end_ms, ((const struct group_point *)right)->end_ms);
}

static int compare_groups(const void *left, const void *right)
{
    const struct series_group *a = left, *b = right;
    int order = COMPARE(b->sum, a->sum);

    for (size_t i = 0; !order && i < GROUP_MAX_KEYS; i++)
        order = strcmp(a->values[i], b->values[i]);
    return order;
}

static bool make_points(struct grouped_series *grouped, struct error *err)
{
    const struct grouping *grouping = &grouped->walk.view->grouping;
    struct arena *arena = walk_arena(&grouped->walk);
    size_t kept = 0;

    if (!array_extend(arena, &grouped->groups, grouping->groups.count + 1))
        return arena_error(arena, err);
    for (size_t i = 0; i < grouped->steps.sums.count; i++) {
        struct step_key key = grouped->steps.sums.items[i].key;
        struct step_reading reading = steps_read(&grouped->steps, key);
        struct series_group *group = &grouped->groups.items[key.line];
        if (reading.has_value)
            array_add(arena, &group->points, (struct group_point){key.end_ms, (double)reading.amount.value});
        group->sum += (double)reading.amount.value;
    }
    for (size_t i = 0; i < grouped->groups.count; i++) {
        struct series_group group = grouped->groups.items[i];
        if (!group.points.count || (i == 0 && grouped->steps.lines_are_parts))
            continue;
        qsort(group.points.items, group.points.count, sizeof *group.points.items, compare_times);
        for (size_t j = 0; j < GROUP_MAX_KEYS; j++)
            group.values[j] = group_value(grouping, (uint32_t)i, j);
        grouped->groups.items[kept++] = group;
    }
    grouped->groups.count = kept;
    if (kept)
        qsort(grouped->groups.items, kept, sizeof *grouped->groups.items, compare_groups);
    return arena_check(arena, err);
}

bool grouped_series_read(struct grouped_series *grouped, struct dataset *dataset, const struct scope *scope,
                         struct view *view, int64_t step_ms, struct error *err)
{
    struct time_range range = scope->selection->range;
    int64_t data_ms = time_range_length_ms(time_range_overlap(range, scope->extent));

    assert(step_ms > 0);
    step_ms *= MAX(divide_up(data_ms / step_ms, MAX_POINTS), 1);
    *grouped = (struct grouped_series){
        .walk = walk_make(scope, view, add_part),
        .steps = {&grouped->walk,
                  step_ms,
                  {range.from_ms, range.from_ms + divide_up(time_range_length_ms(range), step_ms) * step_ms}},
    };
    bool looks_into_windows = walk_looks_into_windows(&grouped->walk);
    grouped->walk.needs_stacks = false;
    grouped->walk.consumer.least_depth = looks_into_windows || view_filters(view) ? READ_SAMPLES : READ_TOTALS;
    grouped->steps.lines_are_parts = looks_into_windows && grouping_has_groups(&view->grouping);
    return steps_collect(&grouped->steps, dataset, err) && make_points(grouped, err);
}
