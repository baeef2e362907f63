/* query/group_lists.c: the samples of each group form a linked list, through their own `next` members. */
#include "query/group_lists.h"

bool group_lists_init(struct group_lists *lists, const struct walk *walk)
{
    size_t count = walk->view->grouping.groups.count + 1;

    lists->samples = walk->samples.items;
    lists->firsts = arena_array(&walk->view->scratch, count, sizeof *lists->firsts);
    return lists->firsts && id_set_init(&lists->groups, count, &walk->view->scratch);
}

void group_lists_add(struct group_lists *lists, const struct selected_window *selected)
{
    for (struct counted_sample *sample = selected->samples + selected->sample_count; sample-- > selected->samples;) {
        sample->next = lists->firsts[sample->group];
        if (!sample->next)
            id_set_add(&lists->groups, sample->group);
        lists->firsts[sample->group] = (uint32_t)(sample - lists->samples) + 1;
    }
}

const struct counted_sample *group_lists_take(struct group_lists *lists)
{
    if (!lists->groups.count)
        return NULL;

    uint32_t *first = &lists->firsts[id_set_take(&lists->groups)];
    const struct counted_sample *sample = &lists->samples[*first - 1];
    *first = 0;
    return sample;
}

struct amount group_lists_total(const struct group_lists *lists, const struct counted_sample *first)
{
    struct amount total = {0};

    for (const struct counted_sample *sample = first; sample; sample = group_lists_next(lists, sample))
        amount_add(&total, sample->amount);
    return total;
}
