/* query/walk.c: the consumer behind a walk. For each part it marks the selected windows, has the view translate their
 * stacks, and then calls `visit` for each of those windows in turn. */
#include "query/walk.h"

/* Returns false if memory runs out, which shows in the view's scratch arena. */
static bool visit_windows(struct walk *walk, const struct profile *part)
{
    const bool *is_selected = scope_windows(walk->scope, part, &walk->view->scratch);

    if (!is_selected || (!walk->skips_stacks && !view_add_stacks(walk->view, part, is_selected)))
        return false;
    /* The samples are in the order of their windows, so those of one window run from `first` to `end`. */
    for (size_t i = 0, first = 0, end; i < part->windows.count; i++, first = end) {
        const struct window *window = &part->windows.items[i];
        end = profile_window_end(part, i, first);
        if (!is_selected[i])
            continue;
        int64_t length_ms = MIN(MAX(window->end_ms - window->start_ms, 0), UINT32_MAX);
        walk->visit(walk, &(struct selected_window){.part = part,
                                                    .window = window,
                                                    .series = &part->series.items[window->series],
                                                    .samples = end > first ? &part->samples.items[first] : NULL,
                                                    .sample_count = end - first,
                                                    .weight = walk->scope->kind == KIND_GAUGE ? length_ms : 1,
                                                    .factor = scope_factor(walk->scope, part, i)});
    }
    return true;
}

static bool walk_part(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct walk *walk = (struct walk *)consumer;
    bool ok = view_begin(walk->view, part, err);

    if (ok && visit_windows(walk, part) && walk->end_part)
        walk->end_part(walk, part);
    return view_end(walk->view, err) && ok;
}

struct walk walk_make(const struct scope *scope, struct view *view,
                      void (*visit)(struct walk *, const struct selected_window *))
{
    return (struct walk){.consumer = {walk_part}, .scope = scope, .view = view, .visit = visit};
}

void walk_observe(const struct walk *walk, const struct selected_window *selected, double value,
                  struct observation *observation)
{
    observation_add(observation, walk->view->tree.arena, observation_key(selected->part, selected->series),
                    selected->window, walk->scope->is_also_time ? value * (double)selected->window->period_ns : value);
}
