/* query/ranking.c: adds each row of a summary to the functions on its stack, in a table keyed by frame and group. */
#include "query/ranking.h"

#include <assert.h>
#include <stdlib.h>

#include "core/function_totals.h"
#include "query/tree_order.h"

struct ordering {
    const struct call_tree *tree;
    struct ranking_order order;
};

static int64_t magnitude_of(const struct ranked *row, size_t summary, struct ranking_order order)
{
    struct amount amount = order.by_cumulative ? row->cumulative[summary] : row->self[summary];

    return llabs(order.by_mean ? amount_mean(amount) : amount.value);
}

static int compare_ranked(const void *left, const void *right, void *context)
{
    const struct ranked *a = left, *b = right;
    const struct ordering *ordering = context;

    for (size_t i = 0; i < RANKING_MAX_SUMMARIES; i++) {
        int64_t first = magnitude_of(a, i, ordering->order), second = magnitude_of(b, i, ordering->order);
        if (first != second)
            return COMPARE(second, first);
    }
    if (a->key.frame != b->key.frame)
        return frame_compare(ordering->tree, a->key.frame, b->key.frame);
    return strcmp(call_tree_string(ordering->tree, a->key.group), call_tree_string(ordering->tree, b->key.group));
}

typedef TABLE(struct ranked) ranked_table;

/* Gives the functions back what thinning has cut off them, which takes all of FRAME_OTHER. A gauge's means are rounded,
 * so the largest function gets what that leaves over, and the rows still add up to the total. */
static void add_cut_functions(ranked_table *ranking, const struct summary *summary, size_t column)
{
    const struct call_tree *tree = summary_tree(summary);
    int64_t divisor = summary_divisor(summary), rounding = divisor > 1 ? (int64_t)summary->sums.count + 1 : 0;
    struct amount gain = {0};
    uint32_t largest = NO_ID;

    for (size_t i = 0; i < summary->cut_functions.count; i++) {
        const struct cut_function *cut = &summary->cut_functions.items[i];
        struct ranked_key key = {(uint32_t)cut->frame};
        uint32_t id = table_intern(summary->arena, ranking, &key);
        if (id == NO_ID)
            return;
        struct ranked *row = &ranking->items[id];
        amount_subtract(&gain, row->self[column]);
        amount_add(&row->self[column], wide_amount_divide(cut->self, divisor));
        amount_add(&row->cumulative[column], wide_amount_divide(cut->cumulative, divisor));
        if (strcmp(call_tree_string(tree, tree->frames.items[key.frame].name), FRAME_OTHER) == 0 &&
            llabs(row->cumulative[column].value) <= rounding)
            row->self[column] = row->cumulative[column] = (struct amount){0};
        amount_add(&gain, row->self[column]);
        if (largest == NO_ID || row->self[column].value > ranking->items[largest].self[column].value)
            largest = id;
    }
    if (largest != NO_ID) {
        struct ranked *row = &ranking->items[largest];
        amount_subtract(&row->self[column], gain);
        if (divisor > 1)
            row->cumulative[column].value = MAX(row->cumulative[column].value, row->self[column].value);
    }
}

/* Leaves out the rows that add_cut_functions() has emptied. */
static void drop_empty_rows(ranked_array *rows)
{
    size_t kept = 0;

    for (size_t i = 0; rows->items && i < rows->count; i++)
        if (!amount_is_zero(rows->items[i].cumulative[0]) || !amount_is_zero(rows->items[i].cumulative[1]))
            rows->items[kept++] = rows->items[i];
    rows->count = kept;
}

ranked_array ranking_make(const struct summary *summaries, size_t count, struct ranking_order order)
{
    const struct call_tree *tree = summary_tree(summaries);
    ranked_table ranking = {0};
    struct stack_functions functions = {0};

    assert(count <= RANKING_MAX_SUMMARIES);
    for (size_t column = 0; column < count; column++) {
        assert(summary_tree(&summaries[column]) == tree);
        for (size_t i = 0; i < summaries[column].rows.count; i++) {
            const struct summary_row *row = &summaries[column].rows.items[i];
            stack_functions_list(&functions, tree, row->key.node);
            for (size_t j = 0; j < functions.frames.count; j++) {
                struct ranked_key key = {functions.frames.items[j], row->key.group};
                uint32_t id = table_intern(summaries->arena, &ranking, &key);
                if (id == NO_ID)
                    continue;
                amount_add(&ranking.items[id].cumulative[column], row->amount);
                if (j == 0)
                    amount_add(&ranking.items[id].self[column], row->amount);
            }
        }
        add_cut_functions(&ranking, &summaries[column], column);
    }
    ranked_array rows = {ranking.items, ranking.count, ranking.capacity};
    if (summaries[0].cut_functions.count || summaries[count - 1].cut_functions.count)
        drop_empty_rows(&rows);
    ranking_sort(&rows, tree, order);
    return rows;
}

void ranking_sort(ranked_array *rows, const struct call_tree *tree, struct ranking_order order)
{
    if (rows->items)
        qsort_r(rows->items, rows->count, sizeof *rows->items, compare_ranked, &(struct ordering){tree, order});
}
