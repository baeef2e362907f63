/* storage/extension/details.c: functions and calls are added up as in a report, on a chain tree of the whole part. */
#include "storage/extension/details.h"

/* Returns false if the arena fails. */
static bool prepare_counter(struct details *details)
{
    const struct profile *part = details->part;
    struct chain_tree *tree = &details->tree;
    size_t key_count = part->tree.strings.strings.count;
    uint32_t *names = arena_array(details->arena, part->tree.frames.count, sizeof *names);

    if (!names || !chain_tree_of_profile(tree, part, details->arena))
        return false;
    for (size_t frame = 0; frame < part->tree.frames.count; frame++)
        names[frame] = part->tree.frames.items[frame].name;
    if (!chain_tree_translate(tree, names, NULL))
        return false;
    if (details->kind == DETAIL_CALLS) {
        details->calls.arena = details->arena;
        if (!calls_replace_keys(&details->calls, tree, key_count))
            return false;
        key_count = details->calls.calls.count + 1;
    }
    return function_counter_init(&details->counter, tree, key_count);
}

static void count_samples(struct details *details, const struct sample *samples, size_t count)
{
    struct wide_function_sums sums;

    if (details->arena->failure || (!details->counter.tree && !prepare_counter(details)))
        return;
    for (size_t i = 0; i < count; i++)
        function_counter_add(&details->counter, chain_of_node(&details->tree, samples[i].node),
                             sample_weighted(&samples[i], 1));
    for (uint32_t key; function_counter_take(&details->counter, &key, &sums);) {
        struct detail_row row = {key,
                                 .sums = {wide_amount_divide(sums.self, 1), wide_amount_divide(sums.cumulative, 1)}};
        if (details->kind == DETAIL_CALLS) {
            row.name = details->calls.calls.items[key - 1].key.callee;
            row.caller = details->calls.calls.items[key - 1].key.caller;
        }
        array_add(details->arena, &details->rows, row);
    }
}

static void list_frames(struct details *details, const struct sample *sample)
{
    const struct call_tree *tree = &details->part->tree;
    uint32_t depth = 0;

    for (uint32_t node = sample->node; node; node = tree->nodes.items[node].parent)
        depth++;
    if (!array_reserve(details->arena, &details->rows, depth))
        return;
    details->rows.count = depth;
    for (uint32_t node = sample->node; depth-- > 0; node = tree->nodes.items[node].parent)
        details->rows.items[depth] = (struct detail_row){call_tree_leaf(tree, node)->name, 0, node, depth,
                                                         .sums.cumulative = {sample->value, sample->count}};
}

void details_make(struct details *details, size_t first, size_t end)
{
    details->rows.count = 0;
    if (details->kind == DETAIL_FRAMES)
        list_frames(details, &details->part->samples.items[first]);
    else
        count_samples(details, &details->part->samples.items[first], end - first);
}

bool details_is_repeat(const struct details *details, const struct detail_row *row)
{
    const struct call_tree *tree = &details->part->tree;
    const struct frame *own = call_tree_leaf(tree, row->node);

    for (uint32_t node = tree->nodes.items[row->node].parent; node; node = tree->nodes.items[node].parent) {
        const struct frame *above = call_tree_leaf(tree, node);
        if (above->name == own->name && above->file == own->file && above->line == own->line)
            return true;
    }
    return false;
}
