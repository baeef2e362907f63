/* query/walk.c: the consumer behind a walk. For each part it weighs the windows, has the view translate the stacks of
 * those that count, and then calls `visit` for each of them in turn. */
#include "query/walk.h"

/* Gives `selected` its weight, and the time that it adds to an observation. Returns whether it is to be visited. */
static bool weigh(const struct scope *scope, struct selected_window *selected)
{
    const struct window *window = selected->window;
    struct time_range range = scope->selection->range;

    if (scope->kind == KIND_GAUGE) {
        const struct placement *placement = &selected->placement;
        range = presence_range(scope->presence, range);
        bool counts_pauses = presence_data(scope->presence, range) == &scope->presence->data;
        selected->weight = presence_weight_ms(scope->presence, placement->stands, range);
        selected->observed = time_range_overlap(counts_pauses ? placement->filled : placement->own, range);
        return selected->weight || time_range_length_ms(selected->observed);
    }
    /* An idle window can be many seconds long, and has nothing that must be counted whole. */
    struct time_range observed =
        window->idle ? time_range_overlap(window_observed(window), range) : window_observed(window);
    selected->weight = window_ends_in(window, range) || (window->idle && time_range_length_ms(observed));
    if (selected->weight)
        selected->observed = observed;
    return selected->weight || time_range_length_ms(time_range_overlap(selected->placement.stands, range));
}

/* Notes whether a series of lifetime counters is met for a second time. */
static void note_counters(struct walk *walk, const struct selected_window *selected)
{
    uint64_t key = observation_labelled_key(selected->part, selected->series);
    size_t known = walk->counter_series.count;

    walk->repeats_counters |= table_intern(walk->view->tree.arena, &walk->counter_series, &key) < known;
}

static struct selected_window select_window(const struct profile *part, const struct placement *placements,
                                            size_t index)
{
    struct selected_window selected = {part, &part->windows.items[index], profile_window_series(part, index)};

    if (placements)
        selected.placement = placements[index];
    return selected;
}

/* Returns false if memory runs out, which shows in the view's scratch arena. */
static bool visit_windows(struct walk *walk, const struct profile *part)
{
    const struct scope *scope = walk->scope;
    struct arena *scratch = &walk->view->scratch;
    bool *is_selected = profile_filter_windows(part, &scope->filter, scratch);
    const struct placement *placements =
        is_selected && scope->presence ? presence_place(scope->presence, part, is_selected, scratch) : NULL;

    if (!is_selected || scratch->failure)
        return false;
    for (size_t i = 0; i < part->windows.count; i++) {
        struct selected_window selected = select_window(part, placements, i);
        is_selected[i] = is_selected[i] && weigh(scope, &selected);
    }
    if (!walk->skips_stacks && !view_add_stacks(walk->view, part, is_selected))
        return false;
    /* The samples are in the order of their windows, so those of one window run from `first` to `end`. */
    for (size_t i = 0, first = 0, end; i < part->windows.count; i++, first = end) {
        end = profile_window_end(part, i, first);
        if (!is_selected[i])
            continue;
        struct selected_window selected = select_window(part, placements, i);
        weigh(scope, &selected);
        selected.samples = end > first ? &part->samples.items[first] : NULL;
        selected.sample_count = end - first;
        selected.factor = scope_factor(scope, part, i);
        if (scope->kind == KIND_CUMULATIVE)
            note_counters(walk, &selected);
        if (selected.window->is_thinned && selected.weight && !selected.window->idle)
            walk->thinned = time_range_join(walk->thinned, window_span(selected.window));
        walk->visit(walk, &selected);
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
    return (struct walk){
        .consumer = {walk_part}, .scope = scope, .view = view, .visit = visit, .thinned = TIME_RANGE_NONE};
}

void walk_observe(const struct walk *walk, const struct selected_window *selected, double value,
                  struct observation *observation)
{
    observation_add(observation, walk->view->tree.arena, observation_key(selected->part, selected->series),
                    selected->observed, walk_rate_value(walk, selected, value));
}
