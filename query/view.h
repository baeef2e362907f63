/* query/view.h: takes the stacks of one profile after another into one tree, in the detail that a report wants. */
#pragma once

#include "core/profile.h"
#include "core/regex.h"

/* What tells frames apart, besides their names. Each includes those before it. */
enum detail { DETAIL_FUNCTION, DETAIL_LINE, DETAIL_ADDRESS, DETAIL_EVERYTHING };

/* All zeros shows every stack by function. The expressions are matched against the names and files of frames. */
struct view_options {
    enum detail detail;
    bool by_source;       /* Also the file, and whether the frame was inlined. */
    bool short_names;     /* Functions whose short names are equal become one. */
    bool thread_roots;    /* In a summary, a stack that has a thread starts with a frame for it. */
    struct regex *focus;  /* Keep only stacks that have such a frame. */
    struct regex *ignore; /* Drop stacks that have one. */
    struct regex *hide;   /* Take such frames out of their stacks. */
};

struct viewed_frame {
    uint32_t id; /* In the view's tree; 0 if it is hidden. */
    bool is_known, is_focused, is_ignored;
};

struct view {
    const struct view_options *options;
    struct call_tree tree;

    /* For the current part, by its ids. */
    struct arena scratch;
    struct tree_copy copy;
    struct viewed_frame *frames, *nodes;
    uint32_t *frames_by_name;
};

/* Borrows `options`. The tree lives in `arena`. */
bool view_init(struct view *view, const struct view_options *options, struct arena *arena, struct error *err);
/* Call view_end() even if this fails. */
bool view_begin(struct view *view, const struct profile *part, struct error *err);
/* Takes in the stacks that the current part has in the windows that are marked. False if memory runs out. */
bool view_add_stacks(struct view *view, const struct profile *part, const bool *windows);
/* Stands for a stack whose frames are all hidden, so that the total stays. */
uint32_t view_hidden_stack(struct view *view);

/* One of those stacks, in the view's tree. 0 if it is filtered out. */
static inline uint32_t view_node(struct view *view, uint32_t node)
{
    struct viewed_frame stack = view->nodes[node];

    return !stack.is_focused || stack.is_ignored ? 0 : stack.id ? stack.id : view_hidden_stack(view);
}

/* A frame of the current part, in the view's tree. 0 if it is hidden. */
uint32_t view_frame_id(struct view *view, uint32_t frame);
bool view_end(struct view *view, struct error *err);

/* A frame of the view's tree, as "name", "name file:line" or "0xADDRESS name file:line". It lasts as long as the tree.
 */
const char *view_label(const struct view *view, uint32_t id);
