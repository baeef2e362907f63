/* query/view.h: merges the stacks of one part after another into one tree, with the detail and the filters that a
 * report wants. A part is a profile that a dataset hands out. For each, call view_begin(), then look up its stacks or
 * frames, and then call view_end(). */
#pragma once

#include "core/profile.h"
#include "core/regex.h"

/* What tells frames apart, besides their names. Each level includes those before it. */
enum detail { DETAIL_FUNCTION, DETAIL_LINE, DETAIL_ADDRESS, DETAIL_EVERYTHING };

/* Options that are all zeros show every stack by function. The expressions are matched against the names and files of
 * frames. */
struct view_options {
    enum detail detail;
    bool by_source;       /* Frames also differ by their file, and by whether they were inlined. */
    bool short_names;     /* Functions whose short names are equal become one. */
    bool thread_roots;    /* In a summary, a stack that has a thread starts with a frame for it. */
    struct regex *focus;  /* Only stacks that have a matching frame are kept. */
    struct regex *ignore; /* Stacks that have a matching frame are dropped. */
    struct regex *hide;   /* Matching frames are removed from their stacks. */
};

/* What a frame of the current part, or a whole stack of it, becomes in the view. */
struct viewed_frame {
    uint32_t id;                 /* It is a frame or a node of the view's tree, or 0 if all of it is hidden. */
    bool is_known;               /* The other members are set. */
    bool is_focused, is_ignored; /* The frame, or some frame of the stack, matches that expression. */
};

struct view {
    const struct view_options *options;
    struct call_tree tree;

    /* These belong to the current part. The arrays live in `scratch`, and are indexed by the part's ids. */
    struct arena scratch;
    struct tree_copy copy;
    struct viewed_frame *frames, *nodes;
    uint32_t *frames_by_name;
};

/* Borrows `options`. The tree lives in `arena`. */
bool view_init(struct view *view, const struct view_options *options, struct arena *arena, struct error *err);
/* Call view_end() even if this fails. */
bool view_begin(struct view *view, const struct profile *part, struct error *err);
/* Adds the stacks that the current part has in the marked windows. Returns false if memory runs out. */
bool view_add_stacks(struct view *view, const struct profile *part, const bool *windows);
/* Returns the node that stands for a stack whose frames are all hidden, so that hiding does not change the total. */
uint32_t view_hidden_stack(struct view *view);

/* Translates a stack that view_add_stacks() has added into the view's tree. Returns 0 if it is filtered out. */
static inline uint32_t view_node(struct view *view, uint32_t node)
{
    struct viewed_frame stack = view->nodes[node];

    if (!stack.is_focused || stack.is_ignored)
        return 0;
    return stack.id ? stack.id : view_hidden_stack(view);
}

/* Translates a frame of the current part into the view's tree. Returns 0 if it is hidden. */
uint32_t view_frame_id(struct view *view, uint32_t frame);
/* Releases what belongs to the part. Fails if an allocation or an expression has failed since view_begin(). */
bool view_end(struct view *view, struct error *err);

/* Spells a frame of the view's tree as "name", "name file:line" or "0xADDRESS name file:line". The text lasts as long
 * as the tree. */
const char *view_label(const struct view *view, uint32_t id);

/* Whether the view shows each function under its stored name, and changes no stack. Only then do stored totals by
 * function apply to it. */
static inline bool view_shows_whole_functions(const struct view *view)
{
    const struct view_options *options = view->options;

    return options->detail == DETAIL_FUNCTION && !options->by_source && !options->short_names &&
           !options->thread_roots && !options->focus && !options->ignore && !options->hide;
}

/* Returns such a view's frame for a function, whose name is a string of the current part. */
static inline uint32_t view_function(struct view *view, uint32_t name)
{
    return call_tree_frame(&view->tree, &(struct frame){.name = tree_copy_string(&view->copy, name)});
}
