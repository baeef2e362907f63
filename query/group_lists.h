/* query/group_lists.h: sorts some of the samples of a walk's current part by group, so that a report can add up one
 * group at a time. Add the windows that belong together, and then take groups until there are none left. */
#pragma once

#include "core/id_set.h"
#include "query/walk.h"

/* It lives in the view's scratch arena. */
struct group_lists {
    struct counted_sample *samples;
    struct id_set groups;
    uint32_t *firsts; /* For each group, this is the index of its first sample plus 1, or 0. */
};

/* Returns false if the arena fails. */
bool group_lists_init(struct group_lists *lists, const struct walk *walk);
void group_lists_add(struct group_lists *lists, const struct selected_window *selected);
/* Removes the samples of one group and returns the first, or returns NULL if there are no more. */
const struct counted_sample *group_lists_take(struct group_lists *lists);
/* Returns the sum of `first` and the later samples of its group. */
struct amount group_lists_total(const struct group_lists *lists, const struct counted_sample *first);

/* Returns the next sample of the same group, or NULL. */
static inline const struct counted_sample *group_lists_next(const struct group_lists *lists,
                                                            const struct counted_sample *sample)
{
    return sample->next ? &lists->samples[sample->next - 1] : NULL;
}
