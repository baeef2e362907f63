/* query/windows.c: grafts the stacks of each part onto the view's tree, as a summary does, and copies its windows. */
#include "query/windows.h"

#include <assert.h>

#include "core/graft.h"

static uint32_t add_series(struct window_list *list, const struct series *stored)
{
    struct view *view = list->walk.view;
    struct series series = *stored;
    uint32_t *texts[] = {&series.service, &series.instance, &series.labels, &series.event};

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = tree_copy_string(&view->copy, *texts[i]);
    series.unit = string_table_add(&view->tree.strings, list->walk.scope->unit);
    return profile_intern_series(&list->profile, &series);
}

/* Window n of a gauge is that of its series n. An idle window is cut to the selected range. */
static uint32_t add_window(struct window_list *list, const struct selected_window *selected)
{
    struct window window = *selected->window;

    window.series = add_series(list, selected->series);
    if (list->walk.scope->kind == KIND_GAUGE && window.series < list->profile.windows.count)
        return window.series;
    if (window.idle) {
        window.start_ms = window.observed_start_ms = selected->observed.from_ms;
        window.end_ms = window.observed_end_ms = selected->observed.to_ms;
    }
    return profile_add_window(&list->profile, &window);
}

static void add_sample(struct window_list *list, struct weighted_key key, struct amount amount)
{
    const struct group_key *group = &list->walk.view->grouping.groups.items[key.group - 1].key;

    array_add(list->profile.arena, &list->profile.samples,
              (struct sample){key.window, group->values[1], group->values[0], key.node, amount.count, amount.value});
}

static void add_level(struct window_list *list, struct weighted_key key, struct wide_amount amount)
{
    uint32_t id = table_intern(list->profile.arena, &list->levels, &key);

    if (id != NO_ID)
        wide_amount_add(&list->levels.items[id].sum, amount);
}

static void add_part(struct walk *walk, const struct profile *part)
{
    struct window_list *list = CONTAINER_OF(walk, struct window_list, walk);
    double *weights = arena_array(&walk->view->scratch, walk->stacks.tree.chains.count, sizeof *weights);

    for (size_t i = 0; weights && i < walk->samples.count; i++)
        weights[walk->samples.items[i].stack] = 1;

    const uint32_t *nodes = weights ? graft_run(&(struct graft){&walk->stacks.tree, &walk->view->tree, weights}) : NULL;
    for (size_t i = 0; nodes && i < walk->windows.count; i++) {
        const struct selected_window *selected = &walk->windows.items[i];
        uint32_t window = selected->weight ? add_window(list, selected) : NO_ID;
        for (size_t j = 0; window != NO_ID && !walk_arena(walk)->failure && j < selected->sample_count; j++) {
            const struct counted_sample *sample = &selected->samples[j];
            struct weighted_key key = {window, sample->group, nodes[sample->stack]};
            if (walk->scope->kind == KIND_GAUGE)
                add_level(list, key, walk_weighted(walk, sample));
            else
                add_sample(list, key, sample->amount);
        }
    }
}

bool window_list_init(struct window_list *list, const struct scope *scope, struct view *view, struct error *err)
{
    assert(view->options->groups.method == BY_THREAD_AND_ATTRIBUTES);
    *list = (struct window_list){walk_make(scope, view, add_part)};
    return profile_init(&list->profile, view->tree.arena, NULL, err);
}

bool window_list_finish(struct window_list *list, struct time_range range, struct error *err)
{
    struct profile *profile = &list->profile;
    struct wide_amount running = {0};

    for (size_t i = 0; i < list->levels.count; i++)
        add_sample(list, list->levels.items[i].key,
                   wide_amount_take_share(&running, list->levels.items[i].sum, walk_divisor(&list->walk)));
    for (uint32_t i = 0; list->walk.scope->kind == KIND_GAUGE && i < profile->windows.count; i++)
        profile->windows.items[i] = (struct window){i, false, range.from_ms, range.to_ms, range.from_ms, range.to_ms};
    profile_sort_windows(profile);
    samples_sort(profile->samples.items, profile->samples.count);
    return arena_check(profile->arena, err);
}
