#include "query/walk.h"

static bool take(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct walk *walk = (struct walk *)consumer;
    bool ok = view_begin(walk->view, part, err);
    const bool *selected = ok ? scope_windows(walk->scope, part, &walk->view->scratch) : NULL;

    if (selected && !walk->skips_stacks && !view_take_stacks(walk->view, part, selected))
        selected = NULL;
    for (size_t i = 0, first = 0, end; selected && i < part->windows.count; i++, first = end) {
        const struct window *window = &part->windows.items[i];
        end = profile_window_end(part, i, first);
        if (!selected[i])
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
    if (selected && walk->end_part)
        walk->end_part(walk, part);
    return view_end(walk->view, err) && ok;
}

struct walk walk_make(const struct scope *scope, struct view *view,
                      void (*visit)(struct walk *, const struct selected_window *))
{
    return (struct walk){{take}, scope, view, visit};
}

void walk_observe(const struct walk *walk, const struct selected_window *step, double value,
                  struct observation *observation)
{
    observation_add(observation, walk->view->tree.arena, observation_key(step->part, step->series), step->window,
                    walk->scope->is_also_time ? value * (double)step->window->period_ns : value);
}
