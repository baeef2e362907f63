/* query/stacks.h: the stacks of one part, as a view shows them. They are a chain tree whose keys are frames of the
 * view. It lives in the view's scratch arena, where a failure shows.
 *
 * Call stacks_cut(), and then stacks_find() for each sample. That is enough to filter samples. To look at their frames,
 * go on with stacks_translate(), and then stacks_show() for each sample. */
#pragma once

#include "core/chain_tree.h"
#include "query/view.h"

struct stacks {
    struct view *view;
    struct chain_tree tree;

    /* These are private. The arrays are indexed by the chains that stacks_cut() made. */
    uint8_t *marks;
    bool *is_needed;
    uint32_t *shown;
    TABLE(struct threaded_chain) threaded;
    id_array path;
};

/* `windows` says for each window of `part` whether its samples will be used. These two return false if the arena fails.
 */
bool stacks_cut(struct stacks *stacks, struct view *view, const struct profile *part, const bool *windows);
bool stacks_translate(struct stacks *stacks);

/* Returns the chain of a sample's node, or 0 if the view leaves it out. `thread_marks` are those of its thread. */
static inline uint32_t stacks_find(struct stacks *stacks, uint32_t node, uint8_t thread_marks)
{
    uint32_t chain = chain_of_node(&stacks->tree, node);

    if (!view_keeps(stacks->view, stacks->marks[chain] | thread_marks))
        return 0;
    stacks->is_needed[chain] = true;
    return chain;
}

/* Whether stacks_show() can return another chain than it is given. */
bool stacks_are_changed(const struct stacks *stacks);
/* Returns the chain that stands for such a stack in the end, or 0 if the arena fails. That stack has at least one
 * frame, and starts with `thread_frame` unless that is 0. */
uint32_t stacks_show(struct stacks *stacks, uint32_t chain, uint32_t thread_frame);
