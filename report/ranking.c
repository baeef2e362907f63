#include "report/ranking.h"

#include <stdlib.h>

#include "report/tree_order.h"

static int compare_ranked(const void *left, const void *right, void *tree)
{
    const struct ranked *a = left, *b = right;

    if (llabs(a->self.value) != llabs(b->self.value))
        return COMPARE(llabs(b->self.value), llabs(a->self.value));
    if (llabs(a->cumulative.value) != llabs(b->cumulative.value))
        return COMPARE(llabs(b->cumulative.value), llabs(a->cumulative.value));
    return a->key.frame != b->key.frame
               ? frame_compare(tree, a->key.frame, b->key.frame)
               : strcmp(call_tree_string(tree, a->key.group), call_tree_string(tree, b->key.group));
}

ranked_array ranking_make(const struct summary *summary)
{
    const struct call_tree *tree = summary_tree(summary);
    TABLE(struct ranked) ranking = {0};

    for (size_t i = 0; i < summary->rows.count; i++) {
        const struct summary_row *row = &summary->rows.items[i];
        for (uint32_t node = row->key.node; node; node = tree->nodes.items[node].parent) {
            struct ranked_key key = {tree->nodes.items[node].frame, row->key.group};
            uint32_t id = table_intern(summary->arena, &ranking, &key);
            if (id == NO_ID || ranking.items[id].last_row_plus_one == i + 1)
                continue;
            ranking.items[id].last_row_plus_one = i + 1;
            amount_add(&ranking.items[id].cumulative, row);
            if (node == row->key.node)
                amount_add(&ranking.items[id].self, row);
        }
    }
    if (ranking.count)
        qsort_r(ranking.items, ranking.count, sizeof *ranking.items, compare_ranked, (void *)tree);
    return (ranked_array){ranking.items, ranking.count, ranking.capacity};
}
