/* query/flat_summary.c: adds up one part at a time, and keeps only a sum for each function.
 *
 * The samples of a part are added up by the nodes of the part's own tree. When the part ends, function_totals_add()
 * turns those into sums by function. A sealed segment can bring such sums ready-made in place of its samples. */
#include "query/flat_summary.h"

#include "core/function_totals.h"

static void add_window(struct walk *walk, const struct selected_window *selected)
{
    struct flat_summary *flat = (struct flat_summary *)walk;
    struct amount total = {0};

    if (!flat->node_amounts)
        flat->node_amounts =
            arena_array(&walk->view->scratch, selected->part->tree.nodes.count, sizeof *flat->node_amounts);
    for (size_t i = 0; flat->node_amounts && i < selected->sample_count; i++) {
        struct amount amount = {walk_value(walk, selected, &selected->samples[i]), selected->samples[i].count};
        flat->has_negative |= (amount.value | amount.count) < 0;
        amount_add(&flat->node_amounts[selected->samples[i].node], amount);
        amount_add(&total, amount);
    }
    amount_add(&flat->summary.total, total);
    summary_observe(&flat->summary, selected, total.value);
}

/* Extends `functions` to all the frames that the view has by now. */
static bool extend_functions(struct flat_summary *flat)
{
    size_t count = summary_tree(&flat->summary)->frames.count;

    return count <= flat->functions.count || array_extend(flat->summary.arena, &flat->functions, count);
}

/* Converts a stored amount to the unit of the scope, in the same way as a sample. */
static struct amount in_scope(const struct walk *walk, int64_t factor, struct amount amount)
{
    return (struct amount){walk_value(walk, &(struct selected_window){.factor = factor},
                                      &(struct sample){.count = amount.count, .value = amount.value}),
                           amount.count};
}

/* Adds the sums that a block has stored for its functions, in place of its stacks or for what they have lost. */
static void add_function_totals(struct flat_summary *flat, const struct profile *part)
{
    const struct walk *walk = &flat->summary.walk;
    const struct function_total *totals = part->function_totals.items;
    int64_t factor = 0;

    for (size_t i = 0; i < part->function_totals.count; i++) {
        uint32_t frame = view_function(walk->view, totals[i].name);
        if (!extend_functions(flat))
            return;
        if (!i || totals[i].window != totals[i - 1].window)
            factor = scope_factor(walk->scope, part, totals[i].window);
        amount_add(&flat->functions.items[frame].self, in_scope(walk, factor, totals[i].sums.self));
        amount_add(&flat->functions.items[frame].cumulative, in_scope(walk, factor, totals[i].sums.cumulative));
    }
}

static void end_part(struct walk *walk, const struct profile *part)
{
    struct flat_summary *flat = (struct flat_summary *)walk;
    uint32_t *keys =
        flat->node_amounts ? arena_array(&walk->view->scratch, part->tree.frames.count, sizeof *keys) : NULL;

    for (uint32_t frame = 1; keys && frame < part->tree.frames.count; frame++)
        keys[frame] = view_frame_id(walk->view, frame);
    if (keys && extend_functions(flat))
        function_totals_add(&part->tree, flat->node_amounts, keys, flat->functions.items, flat->functions.count,
                            &walk->view->scratch);
    if (view_shows_whole_functions(walk->view))
        add_function_totals(flat, part);
    flat->node_amounts = NULL;
}

bool flat_summary_init(struct flat_summary *flat, const struct scope *scope, struct view *view)
{
    const struct view_options *options = view->options;

    *flat = (struct flat_summary){0};
    summary_init(&flat->summary, scope, view, NULL);
    flat->summary.walk.visit = add_window;
    flat->summary.walk.end_part = end_part;
    flat->summary.walk.skips_stacks = true;
    flat->summary.walk.consumer.least_depth = view_shows_whole_functions(view) ? READ_FUNCTIONS : READ_SAMPLES;
    /* A gauge is rounded stack by stack, and the other options change or filter stacks. */
    return scope->kind != KIND_GAUGE && !options->thread_roots && !options->focus && !options->ignore && !options->hide;
}

ranked_array flat_summary_finish(struct flat_summary *flat, struct ranking_order order)
{
    struct summary *summary = &flat->summary;
    ranked_array rows = {0};

    observation_finish(&summary->observation, summary->arena);
    summary->absolute_total = summary->total;
    for (uint32_t frame = 0; frame < flat->functions.count; frame++) {
        const struct function_sums *sums = &flat->functions.items[frame];
        if (!amount_is_zero(sums->cumulative))
            array_add(summary->arena, &rows, (struct ranked){{frame}, {sums->self}, {sums->cumulative}});
    }
    ranking_sort(&rows, summary_tree(summary), order);
    return rows;
}
