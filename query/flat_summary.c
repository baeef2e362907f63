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

/* Makes room for each frame that the view has. */
static bool keep_up_with_view(struct flat_summary *flat)
{
    size_t count = summary_tree(&flat->summary)->frames.count;

    return count <= flat->functions.count || array_extend(flat->summary.arena, &flat->functions, count);
}

static struct amount in_scope(const struct walk *walk, int64_t factor, struct amount amount)
{
    return (struct amount){walk_value(walk, &(struct selected_window){.factor = factor},
                                      &(struct sample){.count = amount.count, .value = amount.value}),
                           amount.count};
}

static void add_function_totals(struct flat_summary *flat, const struct profile *part)
{
    const struct walk *walk = &flat->summary.walk;
    const struct function_total *totals = part->function_totals.items;
    int64_t factor = 0;

    for (size_t i = 0; i < part->function_totals.count; i++) {
        uint32_t frame = call_tree_frame(&walk->view->tree,
                                         &(struct frame){.name = tree_copy_string(&walk->view->copy, totals[i].name)});
        if (!keep_up_with_view(flat))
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
    if (keys && keep_up_with_view(flat))
        function_totals_add(&part->tree, flat->node_amounts, keys, flat->functions.items, flat->functions.count,
                            &walk->view->scratch);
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
    flat->summary.walk.consumer.least_depth =
        options->detail == DETAIL_FUNCTION && !options->by_source && !options->short_names ? READ_FUNCTIONS
                                                                                           : READ_SAMPLES;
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
