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

ranked_array ranking_make(const struct summary *summaries, size_t count, struct ranking_order order)
{
    const struct call_tree *tree = summary_tree(summaries);
    TABLE(struct ranked) ranking = {0};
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
    }
    ranked_array rows = {ranking.items, ranking.count, ranking.capacity};
    ranking_sort(&rows, tree, order);
    return rows;
}

void ranking_sort(ranked_array *rows, const struct call_tree *tree, struct ranking_order order)
{
    if (rows->items)
        qsort_r(rows->items, rows->count, sizeof *rows->items, compare_ranked, &(struct ordering){tree, order});
}
