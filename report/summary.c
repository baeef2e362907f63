#include "report/summary.h"

#include <stdlib.h>

#include "core/labels.h"
#include "report/tree_order.h"

static uint32_t group_of_series(struct summary *summary, const struct profile *part, const struct series *series)
{
    if (!summary->group_by)
        return 0;
    if (strcmp(summary->group_by, "service") == 0)
        return tree_copy_string(&summary->view.copy, series->service);
    if (strcmp(summary->group_by, "instance") == 0)
        return tree_copy_string(&summary->view.copy, series->instance);

    json_t *labels = labels_parse(profile_string(part, series->labels));
    uint32_t group = string_table_add(&summary->view.tree.strings, labels_get(labels, summary->group_by));
    json_decref(labels);
    return group;
}

/* Products are limited to 63 bits, and a weight to 32, so that no number of them overflows a sum. */
static void add_window(struct summary *summary, const struct profile *part, size_t index, size_t first, size_t end)
{
    const struct window *window = &part->windows.items[index];
    const struct scope *scope = summary->scope;
    int64_t factor = scope_factor(scope, part, index);
    int64_t weight = scope->kind == KIND_GAUGE ? MIN(MAX(window->end_ms - window->start_ms, 0), UINT32_MAX) : 1;
    bool by_thread = summary->group_by && strcmp(summary->group_by, "thread") == 0;
    uint32_t group = group_of_series(summary, part, &part->series.items[window->series]);

    coverage_add(&summary->coverage, summary->arena, window->observed_start_ms, window->observed_end_ms);
    if (first < end) {
        summary->has_time &= window->period_ns > 0;
        summary->period_ns = !summary->has_windows || summary->period_ns == window->period_ns ? window->period_ns : 0;
        summary->has_windows = true;
    }
    for (const struct sample *sample = part->samples.items + first; sample < part->samples.items + end; sample++) {
        struct summary_key key = {view_node(&summary->view, sample->node), group};
        if (by_thread && sample->thread)
            key.group = tree_copy_string(&summary->view.copy, sample->thread);
        uint32_t id = key.node ? table_intern(summary->arena, &summary->sums, &key) : NO_ID;
        if (id == NO_ID)
            continue;
        int64_t value = scope->selection->use_counts ? sample->count : clamp_to_int64((int128_t)sample->value * factor);
        summary->sums.items[id].value += (int128_t)value * weight;
        summary->sums.items[id].count += (int128_t)sample->count * weight;
        summary->total_ns += clamp_to_int64((int128_t)value * window->period_ns);
    }
}

static bool take(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct summary *summary = (struct summary *)consumer;
    bool ok = view_begin(&summary->view, part, err);
    const bool *selected = ok ? scope_windows(summary->scope, part, &summary->view.scratch) : NULL;

    for (size_t i = 0, first = 0, end; selected && i < part->windows.count; i++, first = end) {
        end = profile_window_end(part, i, first);
        if (selected[i])
            add_window(summary, part, i, first, end);
    }
    return view_end(&summary->view, err) && ok;
}

bool summary_init(struct summary *summary, const struct scope *scope, const struct view_options *view,
                  const char *group_by, struct arena *arena, struct error *err)
{
    *summary = (struct summary){.consumer = {take}, .scope = scope, .group_by = group_by, .arena = arena};
    summary->has_time = strcmp(scope->unit, UNIT_SAMPLES) == 0 && scope->kind == KIND_DELTA;
    return view_init(&summary->view, view, arena, err);
}

struct ordering {
    const struct call_tree *tree;
    const uint32_t *ranks;
};

static int compare_sums(const void *left, const void *right, void *context)
{
    const struct summary_key *a = left, *b = right;
    const struct ordering *ordering = context;

    return a->node != b->node
               ? COMPARE(ordering->ranks[a->node], ordering->ranks[b->node])
               : strcmp(call_tree_string(ordering->tree, a->group), call_tree_string(ordering->tree, b->group));
}

/* Rounds a running sum and returns what it has gained, so that the rounded parts add up to the rounded whole. */
static int64_t next_share(int128_t *running, int128_t part, int64_t divisor)
{
    int128_t before = divide_rounding(*running, divisor);

    *running += part;
    return clamp_to_int64(divide_rounding(*running, divisor) - before);
}

bool summary_finish(struct summary *summary, struct error *err)
{
    struct ordering ordering = {summary_tree(summary), tree_order(summary_tree(summary), summary->arena)};
    int128_t values = 0, counts = 0;

    if (!ordering.ranks)
        return arena_error(summary->arena, err);
    summary->observed_ms = coverage_ms(&summary->coverage);
    int64_t divisor = summary->scope->kind == KIND_GAUGE ? MAX(summary->observed_ms, 1) : 1;
    if (summary->sums.count)
        qsort_r(summary->sums.items, summary->sums.count, sizeof *summary->sums.items, compare_sums, &ordering);
    for (size_t i = 0; i < summary->sums.count; i++) {
        const struct summary_sum *sum = &summary->sums.items[i];
        struct summary_row row = {sum->key, next_share(&values, sum->value, divisor),
                                  next_share(&counts, sum->count, divisor)};
        if (row.value || row.count)
            array_add(summary->arena, &summary->rows, row);
        summary->total = add_saturating(summary->total, row.value);
        summary->total_count = add_saturating(summary->total_count, row.count);
        summary->absolute_total = add_saturating(summary->absolute_total, llabs(row.value));
    }
    return arena_check(summary->arena, err);
}

void summary_stack(const struct summary *summary, uint32_t node, id_array *frames)
{
    const struct node *nodes = summary_tree(summary)->nodes.items;

    frames->count = 0;
    for (; node; node = nodes[node].parent)
        array_add(summary->arena, frames, nodes[node].frame);
    for (size_t i = 0; i < frames->count / 2; i++) {
        uint32_t frame = frames->items[i];
        frames->items[i] = frames->items[frames->count - 1 - i];
        frames->items[frames->count - 1 - i] = frame;
    }
}
