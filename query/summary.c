/* query/summary.c: adds each sample to a sum that is keyed by its node in the view's tree, and by its group.
 *
 * The sums have 128 bits, because a gauge's values are weighted by time. At the end they are sorted by stack and become
 * rows. A gauge's sums are then divided by the observed time, and rounded so that the rows add up to the total. */
#include "query/summary.h"

#include <stdlib.h>

#include "core/labels.h"
#include "query/tree_order.h"

/* A thinned gauge's function totals apply if the range has this share of its time. */
#define LEAST_GAUGE_SHARE 0.99

/* Returns a string of the view's tree. It is 0 if nothing is grouped, or if the series lacks the label. */
static uint32_t group_of_series(struct summary *summary, const struct profile *part, const struct series *series)
{
    if (!summary->group_by)
        return 0;

    struct origin origin = profile_origin_of(part, series);
    struct series_labels labels;
    series_labels_open(&labels, &origin); /* Labels that cannot be parsed count as missing. */
    uint32_t group = string_table_add(&summary->walk.view->tree.strings, series_labels_get(&labels, summary->group_by));
    series_labels_close(&labels);
    return group;
}

/* Does the same for a sample's set of attributes. */
static uint32_t group_of_set(struct summary *summary, const struct profile *part, uint32_t set)
{
    struct view *view = summary->walk.view;

    if (strcmp(summary->group_by, GROUP_BY_ALL_ATTRIBUTES) == 0)
        return tree_copy_string(&view->copy, set);
    if (!summary->group_of_set)
        summary->group_of_set =
            arena_array(&view->scratch, part->tree.strings.strings.count, sizeof *summary->group_of_set);
    if (!summary->group_of_set)
        return 0;
    if (!summary->group_of_set[set]) {
        json_t *attributes = labels_parse(profile_string(part, set));
        summary->group_of_set[set] =
            string_table_add(&view->tree.strings, labels_get(attributes, summary->group_by)) + 1;
        json_decref(attributes);
    }
    return summary->group_of_set[set] - 1;
}

/* Returns the node of the same stack with a frame for the thread as its root. */
static uint32_t put_under_thread(struct summary *summary, const char *thread, uint32_t node)
{
    struct view *view = summary->walk.view;
    uint32_t frame = call_tree_named_frame(&view->tree, arena_printf(&view->scratch, "[thread %s]", thread));

    summary_stack(summary, node, &summary->stack);
    node = call_tree_child(&view->tree, 0, frame);
    for (size_t i = 0; i < summary->stack.count; i++)
        node = call_tree_child(&view->tree, node, summary->stack.items[i]);
    return node;
}

/* Returns the index of the sum for `key`, which it adds if it is new, or NO_ID if the arena fails. Without groups the
 * node is the whole key, and an array is faster than the hash table. */
static uint32_t find_sum(struct summary *summary, struct summary_key key)
{
    id_array *places = &summary->sum_of_node;

    if (summary->group_by)
        return table_intern(summary->arena, &summary->sums, &key);
    if (key.node >= places->count && !array_extend(summary->arena, places, key.node + 1))
        return NO_ID;
    if (!places->items[key.node]) {
        array_add(summary->arena, &summary->sums, (struct summary_sum){key});
        places->items[key.node] = summary->arena->failure ? 0 : (uint32_t)summary->sums.count;
    }
    return places->items[key.node] - 1;
}

static void add_window(struct walk *walk, const struct selected_window *selected)
{
    struct summary *summary = (struct summary *)walk;
    bool by_thread = summary->group_by && strcmp(summary->group_by, "thread") == 0;
    uint32_t group = group_of_series(summary, selected->part, selected->series);
    int128_t window_value = 0;

    for (size_t i = 0; i < selected->sample_count; i++) {
        const struct sample *sample = &selected->samples[i];
        struct summary_key key = {view_node(walk->view, sample->node), group};
        if (summary->group_by && !group && sample->attributes)
            key.group = group_of_set(summary, selected->part, sample->attributes);
        if (by_thread && sample->thread)
            key.group = tree_copy_string(&walk->view->copy, sample->thread);
        else if (walk->view->options->thread_roots && sample->thread && key.node)
            key.node = put_under_thread(summary, profile_string(selected->part, sample->thread), key.node);
        uint32_t id = key.node ? find_sum(summary, key) : NO_ID;
        if (id == NO_ID)
            continue;
        int64_t value = walk_value(walk, selected, sample);
        summary->sums.items[id].value += (int128_t)value * selected->weight;
        summary->sums.items[id].count += (int128_t)sample->count * selected->weight;
        window_value += value;
    }
    summary->part_weight += selected->window->idle ? 0 : selected->weight;
    summary_observe(summary, selected, window_value);
}

/* Returns by how much the function totals of a thinned part are to be multiplied, or 0 if they do not apply. They are
 * for all of its windows. A gauge's first and last windows reach a little beyond their day, so nearly all is enough. */
static double weigh_function_totals(const struct summary *summary, const struct profile *part)
{
    bool is_gauge = summary->scope->kind == KIND_GAUGE;
    int64_t whole_weight = 0;

    for (const struct window *window = part->windows.items;
         window && window < part->windows.items + part->windows.count; window++)
        if (!window->idle)
            whole_weight += is_gauge ? window->end_ms - window->start_ms : 1;
    if (!is_gauge)
        return summary->part_weight == whole_weight;

    double share = (double)summary->part_weight / (double)MAX(whole_weight, 1);
    return share < LEAST_GAUGE_SHARE ? 0 : share * SECOND_MS;
}

static void add_cut_amount(const struct summary *summary, struct wide_amount *sum, struct amount amount, int64_t factor,
                           double weight)
{
    int128_t value =
        summary->scope->selection->use_counts ? amount.count : clamp_to_int64((int128_t)amount.value * factor);

    sum->value += weight == 1 ? value : (int128_t)((double)value * weight);
    sum->count += weight == 1 ? amount.count : (int128_t)((double)amount.count * weight);
}

static void end_part(struct walk *walk, const struct profile *part)
{
    struct summary *summary = (struct summary *)walk;
    bool has_totals = part->function_totals.count && !summary->group_by && view_shows_whole_functions(walk->view);
    double weight = has_totals ? weigh_function_totals(summary, part) : 0;

    for (size_t i = 0; weight > 0 && i < part->function_totals.count; i++) {
        const struct function_total *total = &part->function_totals.items[i];
        uint64_t frame = view_function(walk->view, total->name);
        uint32_t id = table_intern(summary->arena, &summary->cut_functions, &frame);
        int64_t factor = scope_factor(summary->scope, part, total->window);
        if (id == NO_ID)
            break;
        add_cut_amount(summary, &summary->cut_functions.items[id].self, total->sums.self, factor, weight);
        add_cut_amount(summary, &summary->cut_functions.items[id].cumulative, total->sums.cumulative, factor, weight);
    }
    summary->group_of_set = NULL;
    summary->part_weight = 0;
}

void summary_observe(struct summary *summary, const struct selected_window *selected, int128_t window_value)
{
    const struct window *window = selected->window;

    if (selected->sample_count) {
        summary->period_ns = !summary->has_samples || summary->period_ns == window->period_ns ? window->period_ns : 0;
        summary->has_samples = true;
    }
    summary->total_ns += (double)window_value * (double)window->period_ns;
    walk_observe(&summary->walk, selected, (double)window_value, &summary->observation);
}

void summary_init(struct summary *summary, const struct scope *scope, struct view *view, const char *group_by)
{
    *summary = (struct summary){
        .walk = walk_make(scope, view, add_window),
        .scope = scope,
        .group_by = group_by,
        .arena = view->tree.arena,
    };
    summary->walk.end_part = end_part;
}

struct ordering {
    const struct call_tree *tree;
    const uint32_t *ranks;
    const struct summary_sum *sums;
};

static int compare_sums(const void *left, const void *right, void *context)
{
    const struct ordering *ordering = context;
    const struct summary_key *a = &ordering->sums[*(const uint32_t *)left].key,
                             *b = &ordering->sums[*(const uint32_t *)right].key;

    return a->node != b->node
               ? COMPARE(ordering->ranks[a->node], ordering->ranks[b->node])
               : strcmp(call_tree_string(ordering->tree, a->group), call_tree_string(ordering->tree, b->group));
}

/* Returns the indexes of the sums in the order of their stacks, or NULL if the arena fails. */
static uint32_t *order_sums(const struct summary *summary, struct arena *arena)
{
    const struct call_tree *tree = summary_tree(summary);
    struct ordering ordering = {tree, tree_order(tree, arena), summary->sums.items};
    uint32_t *order = arena_array(arena, MAX(summary->sums.count, tree->nodes.count), sizeof *order);

    if (!ordering.ranks || !order)
        return NULL;
    if (summary->group_by) {
        for (uint32_t i = 0; i < summary->sums.count; i++)
            order[i] = i;
        qsort_r(order, summary->sums.count, sizeof *order, compare_sums, &ordering);
        return order;
    }
    /* Each node has at most one sum, so putting each at its rank and closing the holes sorts them. */
    for (uint32_t i = 0; i < summary->sums.count; i++)
        order[ordering.ranks[summary->sums.items[i].key.node]] = i + 1;
    for (size_t rank = 0, count = 0; rank < tree->nodes.count; rank++)
        if (order[rank])
            order[count++] = order[rank] - 1;
    return order;
}

/* Rounds a running sum and returns what it has gained, so that the rounded parts add up to the rounded whole. */
static int64_t next_share(int128_t *running, int128_t part, int64_t divisor)
{
    int128_t before = divide_rounding(*running, divisor);

    *running += part;
    return clamp_to_int64(divide_rounding(*running, divisor) - before);
}

int64_t summary_divisor(const struct summary *summary)
{
    return summary->scope->kind == KIND_GAUGE ? MAX(summary->observation.observed_ms, 1) : 1;
}

bool summary_finish(struct summary *summary, struct error *err)
{
    const uint32_t *order = order_sums(summary, summary->arena);
    int128_t values = 0, counts = 0;

    if (!order)
        return arena_error(summary->arena, err);
    observation_finish(&summary->observation, summary->arena);

    int64_t divisor = summary_divisor(summary);
    for (size_t i = 0; i < summary->sums.count; i++) {
        const struct summary_sum *sum = &summary->sums.items[order[i]];
        struct amount amount = {next_share(&values, sum->value, divisor), next_share(&counts, sum->count, divisor)};
        if (!amount_is_zero(amount))
            array_add(summary->arena, &summary->rows, (struct summary_row){sum->key, amount});
        amount_add(&summary->total, amount);
        amount_add(&summary->absolute_total, (struct amount){llabs(amount.value), amount.count});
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
