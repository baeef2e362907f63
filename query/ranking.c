#include "query/ranking.h"

#include <stdlib.h>

#include "query/tree_order.h"

struct ordering {
    const struct call_tree *tree;
    const struct output *output;
};

static int64_t size_of(const struct ranked *row, size_t summary, const struct output *output)
{
    return llabs(output_value(output, output->by_cumulative ? row->cumulative[summary] : row->self[summary]));
}

static int compare_ranked(const void *left, const void *right, void *context)
{
    const struct ranked *a = left, *b = right;
    const struct ordering *ordering = context;

    for (size_t i = 0; i < RANKING_MAX_SUMMARIES; i++) {
        int64_t first = size_of(a, i, ordering->output), second = size_of(b, i, ordering->output);
        if (first != second)
            return COMPARE(second, first);
    }
    return a->key.frame != b->key.frame
               ? frame_compare(ordering->tree, a->key.frame, b->key.frame)
               : strcmp(call_tree_string(ordering->tree, a->key.group), call_tree_string(ordering->tree, b->key.group));
}

ranked_array ranking_make(const struct summary *summaries, size_t count, const struct output *output)
{
    const struct call_tree *tree = summary_tree(summaries);
    TABLE(struct ranked) ranking = {0};

    for (size_t column = 0; column < count; column++) {
        for (size_t i = 0; i < summaries[column].rows.count; i++) {
            const struct summary_row *row = &summaries[column].rows.items[i];
            for (uint32_t node = row->key.node; node; node = tree->nodes.items[node].parent) {
                struct ranked_key key = {tree->nodes.items[node].frame, row->key.group};
                uint32_t id = table_intern(summaries->arena, &ranking, &key);
                if (id == NO_ID || ranking.items[id].last_row == row)
                    continue;
                ranking.items[id].last_row = row;
                amount_add(&ranking.items[id].cumulative[column], row->amount);
                if (node == row->key.node)
                    amount_add(&ranking.items[id].self[column], row->amount);
            }
        }
    }
    ranked_array rows = {ranking.items, ranking.count, ranking.capacity};
    ranking_sort(&rows, tree, output);
    return rows;
}

void ranking_sort(ranked_array *rows, const struct call_tree *tree, const struct output *output)
{
    if (rows->items)
        qsort_r(rows->items, rows->count, sizeof *rows->items, compare_ranked, &(struct ordering){tree, output});
}
