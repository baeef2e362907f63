#include "query/grouped_series.h"

#include <stdlib.h>

#include "core/labels.h"

static uint32_t find_group(struct grouped_series *grouped, const struct selected_window *step)
{
    struct call_tree *tree = &grouped->walk.view->tree;
    struct origin origin = profile_origin_of(step->part, step->series);
    json_t *labels = grouped->names.count ? labels_parse(origin.labels) : NULL;
    struct group_key key = {0};

    for (size_t i = 0; i < grouped->names.count; i++) {
        const char *name = grouped->names.items[i];
        key.values[i] = string_table_add(&tree->strings, strcmp(name, "service_name") == 0 ? origin.service
                                                         : strcmp(name, "instance") == 0   ? origin.instance
                                                                                           : labels_get(labels, name));
    }
    json_decref(labels);
    return table_intern(tree->arena, &grouped->groups, &key);
}

static void add_window(struct walk *walk, const struct selected_window *step)
{
    struct grouped_series *grouped = (struct grouped_series *)walk;
    int64_t from_ms = walk->scope->selection->range.from_ms;
    struct step_key key = {find_group(grouped, step),
                           from_ms + divide_up(step->window->end_ms - from_ms, grouped->step_ms) * grouped->step_ms};
    uint32_t id = key.group == NO_ID ? NO_ID : table_intern(walk->view->tree.arena, &grouped->sums, &key);

    if (id == NO_ID)
        return;
    for (size_t i = 0; i < step->sample_count; i++)
        grouped->sums.items[id].value += (int128_t)walk_value(walk, step, &step->samples[i]) * step->weight;
    if (walk->scope->kind == KIND_GAUGE)
        walk_observe(walk, step, 0, &grouped->sums.items[id].observation);
}

void grouped_series_init(struct grouped_series *grouped, const struct scope *scope, struct view *view,
                         struct string_list names, int64_t step_ms)
{
    *grouped = (struct grouped_series){walk_make(scope, view, add_window), names, step_ms};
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
