/* query/grouped_series.c: adds each window to a sum that is keyed by its group and by the step in which it ends. At the
 * end the sums are sorted by time, and handed to their groups as points. */
#include "query/grouped_series.h"

#include <assert.h>
#include <stdlib.h>

#include "core/labels.h"

/* Returns NO_ID if the arena fails. */
static uint32_t find_group(struct grouped_series *grouped, const struct selected_window *selected)
{
    struct call_tree *tree = &grouped->walk.view->tree;
    struct origin origin = profile_origin_of(selected->part, selected->series);
    struct group_key key = {0};

    if (grouped->keys.count) {
        struct series_labels labels;
        series_labels_open(&labels, &origin); /* Labels that cannot be parsed count as missing. */
        for (size_t i = 0; i < grouped->keys.count; i++)
            key.values[i] = string_table_add(&tree->strings, series_labels_get(&labels, grouped->keys.items[i]));
        series_labels_close(&labels);
    }
    return table_intern(tree->arena, &grouped->groups, &key);
}

static void add_window(struct walk *walk, const struct selected_window *selected)
{
    struct grouped_series *grouped = (struct grouped_series *)walk;
    int64_t from_ms = walk->scope->selection->range.from_ms;
    struct step_key key = {find_group(grouped, selected),
                           from_ms +
                               divide_up(selected->window->end_ms - from_ms, grouped->step_ms) * grouped->step_ms};
    uint32_t id = key.group == NO_ID ? NO_ID : table_intern(walk->view->tree.arena, &grouped->sums, &key);

    if (id == NO_ID)
        return;
    for (size_t i = 0; i < selected->sample_count; i++)
        grouped->sums.items[id].value += (int128_t)walk_value(walk, selected, &selected->samples[i]) * selected->weight;
    if (walk->scope->kind == KIND_GAUGE)
        walk_observe(walk, selected, 0, &grouped->sums.items[id].observation);
}

void grouped_series_init(struct grouped_series *grouped, const struct scope *scope, struct view *view,
                         struct string_list keys, int64_t step_ms)
{
    assert(keys.count <= GROUP_MAX_LABELS && step_ms > 0);
    *grouped = (struct grouped_series){.walk = walk_make(scope, view, add_window), .keys = keys, .step_ms = step_ms};
    grouped->walk.skips_stacks = true;
    grouped->walk.consumer.least_depth = READ_TOTALS;
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(((const struct step_sum *)left)->key.end_ms, ((const struct step_sum *)right)->key.end_ms);
}

static int compare_groups(const void *left, const void *right)
{
    const struct series_group *a = left, *b = right;
    int order = COMPARE(b->sum, a->sum);

    for (size_t i = 0; !order && i < GROUP_MAX_LABELS; i++)
        order = strcmp(a->values[i], b->values[i]);
    return order;
}

bool grouped_series_finish(struct grouped_series *grouped, struct error *err)
{
    const struct call_tree *tree = &grouped->walk.view->tree;

    if (!grouped->sums.count)
        return arena_check(tree->arena, err);
    qsort(grouped->sums.items, grouped->sums.count, sizeof *grouped->sums.items, compare_times);
    for (struct step_sum *sum = grouped->sums.items; sum < grouped->sums.items + grouped->sums.count; sum++) {
        struct series_group *group = &grouped->groups.items[sum->key.group];
        observation_finish(&sum->observation, tree->arena);
        /* Only a gauge has observed time here, so any other sum is divided by 1. */
        double value = (double)divide_rounding(sum->value, MAX(sum->observation.observed_ms, 1));
        array_add(tree->arena, &group->points, (struct group_point){sum->key.end_ms, value});
        group->sum += value;
    }
    for (size_t i = 0; i < grouped->groups.count; i++)
        for (size_t j = 0; j < GROUP_MAX_LABELS; j++)
            grouped->groups.items[i].values[j] = call_tree_string(tree, grouped->groups.items[i].key.values[j]);
    qsort(grouped->groups.items, grouped->groups.count, sizeof *grouped->groups.items, compare_groups);
    return arena_check(tree->arena, err);
}
