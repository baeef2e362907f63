/* query/walk.c: the consumer behind a walk. For each part it weighs the windows, lists the samples of those that count,
 * lets the report add them up, and then adds them to its own totals. Nothing of a part is kept, so a walk's memory does
 * not grow with its range. */
#include "query/walk.h"

#include <math.h>

/* A thinned gauge's function totals apply if the range has this share of its time. */
#define LEAST_GAUGE_SHARE 0.99

/* Windows */

/* Gives `selected` its weight, and the time that it adds to an observation. Returns whether it is to be listed. */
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

/* Returns a window with the members that depend only on its series. */
static struct selected_window describe_series(struct walk *walk, const struct profile *part,
                                              const struct series *series)
{
    struct grouping *grouping = &walk->view->grouping;
    struct selected_window described = {.series = series, .instance = observation_key(part, series)};
    struct sample_keys keys;

    if (!grouping_has_groups(grouping))
        return described;
    sample_keys_open(&keys, part, series, NULL, &walk->view->scratch);
    described.group = grouping_splits_series(grouping->options, &keys) ? NO_ID : grouping_find(grouping, &keys, "");
    described.process = grouping_process(grouping, &keys);
    sample_keys_close(&keys);
    return described;
}

/* Fills in `windows` and `window_indexes`. Returns which of the part's windows are among them, or NULL if the scratch
 * arena fails. */
static const bool *select_windows(struct walk *walk, const struct profile *part, struct arena *scratch)
{
    const struct scope *scope = walk->scope;
    bool *is_selected = profile_filter_windows(part, &scope->filter, scratch);
    const struct placement *placements =
        is_selected && scope->presence ? presence_place(scope->presence, part, is_selected, scratch) : NULL;
    struct selected_window *by_series = arena_array(scratch, part->series.count, sizeof *by_series);

    memset(&walk->windows, 0, sizeof walk->windows);
    walk->window_indexes = arena_array(scratch, part->windows.count, sizeof *walk->window_indexes);
    if (!is_selected || !by_series || !walk->window_indexes || scratch->failure)
        return NULL;
    for (size_t i = 0; i < part->windows.count; i++) {
        const struct window *window = &part->windows.items[i];
        walk->window_indexes[i] = NO_ID;
        if (!is_selected[i])
            continue;
        if (!by_series[window->series].series)
            by_series[window->series] = describe_series(walk, part, profile_window_series(part, i));
        struct selected_window selected = by_series[window->series];
        selected.window = window;
        if (placements)
            selected.placement = placements[i];
        is_selected[i] = weigh(scope, &selected);
        if (!is_selected[i])
            continue;
        selected.factor = scope_factor(scope, part, i);
        walk->window_indexes[i] = (uint32_t)walk->windows.count;
        array_add(scratch, &walk->windows, selected);
    }
    return scratch->failure ? NULL : is_selected;
}

/* Stored sums */

/* A stored sum counts each of its windows whole, and cannot be split by group or filtered. */
static bool accepts_sums(struct consumer *consumer, const struct profile *part, const uint8_t *classes)
{
    struct walk *walk = (struct walk *)consumer;
    const struct selected_window *firsts[UINT8_MAX + 1] = {0};
    struct arena scratch = {0};
    bool accepts =
        !selector_has_deferred_keys(walk->scope->selection->selector) && select_windows(walk, part, &scratch);

    for (size_t i = 0; accepts && i < part->windows.count; i++) {
        const struct window *window = &part->windows.items[i];
        if (window->idle)
            continue;
        const struct selected_window *selected =
            walk->window_indexes[i] == NO_ID ? NULL : &walk->windows.items[walk->window_indexes[i]];
        const struct selected_window *first = firsts[classes[i]] = firsts[classes[i]] ? firsts[classes[i]] : selected;
        int64_t whole_weight = walk->scope->kind == KIND_GAUGE ? time_range_length_ms(window_span(window)) : 1;
        accepts = selected && selected->weight == whole_weight && selected->group != NO_ID &&
                  selected->group == first->group && (!walk->can_add || walk->can_add(walk, first, selected));
    }
    arena_release(&scratch);
    return accepts;
}

/* The totals of a thinned part are for all of its windows. A gauge's first and last windows reach a little beyond their
 * day, so nearly all is enough. */
double walk_weigh_function_totals(const struct walk *walk, const struct profile *part)
{
    bool is_gauge = walk->scope->kind == KIND_GAUGE;
    int64_t weight = 0, whole_weight = 0;
    uint32_t group = NO_ID;

    if (!part->function_totals.count || !view_shows_whole_functions(walk->view) || walk->view->options->function ||
        selector_has_deferred_keys(walk->scope->selection->selector))
        return 0;
    for (size_t i = 0; i < part->windows.count; i++)
        if (!part->windows.items[i].idle && walk->window_indexes[i] == NO_ID)
            return 0;
    if (part->depth != READ_SAMPLES) /* accepts_sums() has checked the rest. */
        return 1;
    for (size_t i = 0; i < part->windows.count; i++) {
        if (part->windows.items[i].idle)
            continue;
        const struct selected_window *selected = &walk->windows.items[walk->window_indexes[i]];
        if (selected->group == NO_ID || (group != NO_ID && selected->group != group))
            return 0;
        group = selected->group;
        weight += selected->weight;
        whole_weight += is_gauge ? time_range_length_ms(window_span(selected->window)) : 1;
    }
    if (!is_gauge)
        return weight == whole_weight;

    double share = (double)weight / (double)MAX(whole_weight, 1);
    return share < LEAST_GAUGE_SHARE ? 0 : share * SECOND_MS;
}

struct wide_amount walk_convert_sum(const struct walk *walk, const struct selected_window *selected,
                                    struct amount amount, double weight)
{
    int128_t value = walk->scope->selection->use_counts ? amount.count : (int128_t)amount.value * selected->factor;

    if (weight == 1)
        return (struct wide_amount){value, amount.count};
    return (struct wide_amount){(int128_t)((double)clamp_to_int64(value) * weight),
                                (int128_t)((double)amount.count * weight)};
}

/* Samples */

/* What follows from a sample's series, thread and attributes. */
struct sample_facts {
    struct facts_key {
        uint64_t series;
        uint32_t thread, attributes;
    } key;
    uint32_t group, thread_frame;
    uint8_t thread_marks;
    bool is_left_out;
};

/* The state of listing the samples of one part. */
struct lister {
    struct walk *walk;
    const struct profile *part;
    bool uses_stacks;
    bool needs_facts; /* Otherwise they are needed only in a window whose samples can be in different groups. */
    TABLE(struct sample_facts) facts;
    id_array thread_frames; /* If the view shows threads, this has the frame of each counted sample. */
};

static void learn_facts(struct lister *lister, const struct selected_window *selected, const struct sample *sample,
                        struct sample_facts *facts)
{
    struct view *view = lister->walk->view;
    const struct wanted_ids *ids = &lister->walk->scope->ids;
    struct sample_keys keys;

    /* An hour can have a million sets with other ids, and this saves parsing them. */
    facts->is_left_out =
        ids->values.count && !wanted_ids_include(ids, profile_string(lister->part, sample->attributes));
    if (facts->is_left_out)
        return;
    sample_keys_open(&keys, lister->part, selected->series, sample, &view->scratch);
    facts->is_left_out = !selector_matches_deferred(lister->walk->scope->selection->selector, sample_keys_get, &keys);
    facts->group = selected->group;
    if (selected->group == NO_ID && !facts->is_left_out)
        facts->group = grouping_find(&view->grouping, &keys, profile_string(lister->part, sample->attributes));
    if (sample->thread)
        facts->thread_frame = view_thread_frame(view, keys.thread, &facts->thread_marks);
    sample_keys_close(&keys);
}

static struct sample_facts find_facts(struct lister *lister, const struct selected_window *selected,
                                      const struct sample *sample)
{
    struct facts_key key = {selected->window->series, sample->thread, sample->attributes};
    size_t known = lister->facts.count;
    uint32_t id = table_intern(&lister->walk->view->scratch, &lister->facts, &key);

    if (id == NO_ID)
        return (struct sample_facts){.is_left_out = true};
    if (id == known)
        learn_facts(lister, selected, sample, &lister->facts.items[id]);
    return lister->facts.items[id];
}

/* Lists those of a window's `count` samples that count. The walk's array has room for them. */
static void list_samples(struct lister *lister, uint32_t index, const struct sample *samples, size_t count)
{
    struct walk *walk = lister->walk;
    struct selected_window *selected = &walk->windows.items[index];
    struct counted_sample *next = selected->samples = walk->samples.items + walk->samples.count;
    struct sample_facts facts = {.group = selected->group};
    struct wide_amount whole = {0}, total = {0};
    bool needs_facts = lister->needs_facts || selected->group == NO_ID,
         uses_counts = walk->scope->selection->use_counts;
    int64_t signs = 0;

    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = &samples[i];
        struct amount amount = {uses_counts ? sample->count : sample->value, sample->count};
        if (selected->factor != 1)
            amount.value = clamp_to_int64((int128_t)amount.value * selected->factor);
        wide_amount_add(&whole, (struct wide_amount){amount.value, amount.count});
        if (needs_facts && (!i || sample->thread != facts.key.thread || sample->attributes != facts.key.attributes))
            facts = find_facts(lister, selected, sample);
        if (facts.is_left_out)
            continue;
        uint32_t stack = lister->uses_stacks ? stacks_find(&walk->stacks, sample->node, facts.thread_marks) : 0;
        if (lister->uses_stacks && !stack)
            continue;
        *next++ = (struct counted_sample){stack, facts.group, index, .amount = amount};
        wide_amount_add(&total, (struct wide_amount){amount.value, amount.count});
        signs |= amount.value | amount.count;
        if (walk->view->options->thread_roots)
            array_add(&walk->view->scratch, &lister->thread_frames, facts.thread_frame);
    }
    selected->sample_count = (size_t)(next - selected->samples);
    selected->whole = wide_amount_divide(whole, 1);
    selected->total = wide_amount_divide(total, 1);
    walk->samples.count += selected->sample_count;
    walk->has_negative |= signs < 0;
}

/* This is for a view that keeps one function, and a part that has only function totals. Each total is for a class of
 * windows, and is given to one window of that class while the others get 0. The walk's `can_add` has allowed that. */
static void keep_only_function(struct walk *walk, const struct profile *part)
{
    for (size_t i = 0; i < walk->windows.count; i++) {
        struct selected_window *selected = &walk->windows.items[i];
        selected->total = selected->samples->amount = (struct amount){0};
    }
    for (size_t i = 0; i < part->function_totals.count; i++) {
        const struct function_total *total = &part->function_totals.items[i];
        if (strcmp(profile_string(part, total->name), walk->view->options->function) != 0)
            continue;
        struct selected_window *selected = &walk->windows.items[walk->window_indexes[total->window]];
        selected->total = selected->samples->amount =
            wide_amount_divide(walk_convert_sum(walk, selected, total->sums.cumulative, 1), 1);
    }
}

/* Fills in `samples` and `stacks`. Returns false if an arena fails. */
static bool select_samples(struct walk *walk, const struct profile *part, const bool *is_selected)
{
    struct view *view = walk->view;
    bool needs_frames = part->depth == READ_SAMPLES && walk->needs_stacks && !view->grouping.is_crowded;
    struct lister lister = {
        walk,
        part,
        .uses_stacks = needs_frames || (part->depth == READ_SAMPLES && view_filters(view)),
        .needs_facts = selector_has_deferred_keys(walk->scope->selection->selector) || view->options->thread_roots ||
                       view->options->matches_threads,
    };

    memset(&walk->samples, 0, sizeof walk->samples);
    if (!array_reserve(&view->scratch, &walk->samples, part->samples.count + 1) ||
        (lister.uses_stacks && !stacks_cut(&walk->stacks, view, part, is_selected)))
        return false;
    /* The samples are in the order of their windows, so those of one window run from `first` to `end`. */
    for (size_t i = 0, first = 0, end; i < part->windows.count; i++, first = end) {
        end = profile_window_end(part, i, first);
        if (is_selected[i])
            list_samples(&lister, walk->window_indexes[i], end > first ? &part->samples.items[first] : NULL,
                         end - first);
    }
    if (part->depth == READ_FUNCTIONS && view->options->function)
        keep_only_function(walk, part);
    if (needs_frames && !stacks_translate(&walk->stacks))
        return false;
    for (size_t i = 0; needs_frames && stacks_are_changed(&walk->stacks) && i < walk->samples.count; i++)
        walk->samples.items[i].stack = stacks_show(&walk->stacks, walk->samples.items[i].stack,
                                                   i < lister.thread_frames.count ? lister.thread_frames.items[i] : 0);
    return !view->scratch.failure && !walk_arena(walk)->failure;
}

/* Totals */

/* Notes whether a series of lifetime counters is met for a second time. */
static void note_counters(struct walk *walk, const struct profile *part, const struct selected_window *selected)
{
    uint64_t key = observation_labelled_key(part, selected->series);
    size_t known = walk->counter_series.count;

    walk->repeats_counters |= table_intern(walk_arena(walk), &walk->counter_series, &key) < known;
}

static void add_to_totals(struct walk *walk, const struct profile *part, const struct selected_window *selected)
{
    const struct window *window = selected->window;
    double value = selected->weight ? (double)selected->total.value : 0;

    if (walk->scope->kind == KIND_CUMULATIVE)
        note_counters(walk, part, selected);
    if (window->is_thinned && selected->weight && !window->idle)
        walk->thinned = time_range_join(walk->thinned, window_span(window));
    if (!amount_is_zero(selected->total)) {
        walk->period_ns = !walk->has_samples || walk->period_ns == window->period_ns ? window->period_ns : 0;
        walk->has_samples = true;
    }
    walk->sum.value += (int128_t)selected->total.value * selected->weight;
    walk->sum.count += (int128_t)selected->total.count * selected->weight;
    walk->total_ns += value * (double)window->period_ns;
    observation_add(&walk->observation, walk_arena(walk), selected->instance, selected->observed,
                    walk_rate_value(walk, selected, value));
}

static void weigh_groups(struct walk *walk)
{
    struct grouping *grouping = &walk->view->grouping;

    for (size_t i = 0; grouping->options->crowded_above && i < walk->samples.count; i++) {
        const struct counted_sample *sample = &walk->samples.items[i];
        if (sample->group)
            grouping->groups.items[sample->group - 1].weight +=
                fabs((double)sample->amount.value) * (double)walk->windows.items[sample->window].weight;
    }
}

static bool walk_part(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct walk *walk = (struct walk *)consumer;
    bool ok = view_begin(walk->view, part, err);
    const bool *is_selected = ok ? select_windows(walk, part, &walk->view->scratch) : NULL;

    /* The range may be one slice of several, of which the next ends where this one begins. */
    if (consumer->horizon_ms)
        observation_settle(&walk->observation, walk_arena(walk),
                           MAX(consumer->horizon_ms, walk->scope->selection->range.from_ms + OBSERVED_PAST_END_MS));
    if (is_selected && walk->windows.count && select_samples(walk, part, is_selected)) {
        weigh_groups(walk);
        if (!walk->view->grouping.is_crowded)
            walk->add_part(walk, part);
        for (size_t i = 0; i < walk->windows.count; i++)
            add_to_totals(walk, part, &walk->windows.items[i]);
    }
    return view_end(walk->view, err) && ok;
}

struct walk walk_make(const struct scope *scope, struct view *view,
                      void (*add_part)(struct walk *, const struct profile *))
{
    return (struct walk){
        .consumer = {walk_part, READ_SAMPLES, accepts_sums},
        .scope = scope,
        .view = view,
        .add_part = add_part,
        .needs_stacks = true,
        .thinned = TIME_RANGE_NONE,
    };
}

int64_t walk_divisor(const struct walk *walk)
{
    return walk->scope->kind == KIND_GAUGE ? MAX(walk->observation.observed_ms, 1) : 1;
}

void walk_finish(struct walk *walk)
{
    observation_finish(&walk->observation, walk_arena(walk));
    walk->absolute_total = walk->total = wide_amount_divide(walk->sum, walk_divisor(walk));
}

bool walk_looks_into_windows(const struct walk *walk)
{
    const struct scope *scope = walk->scope;
    bool splits = selector_has_deferred_keys(scope->selection->selector);

    for (size_t i = 0; !splits && scope->catalog && i < scope->catalog->series.count; i++) {
        const struct series *series = &scope->catalog->series.items[i];
        struct sample_keys keys;
        sample_keys_open(&keys, scope->catalog, series, NULL, walk_arena(walk));
        splits = grouping_splits_series(&walk->view->options->groups, &keys) &&
                 scope->filter.includes(&scope->filter, scope->catalog, series);
        sample_keys_close(&keys);
    }
    return splits;
}
