/* query/view.h: translates the frames of one part after another into those of one tree, with the detail and the filters
 * that a report wants. A part is a profile that a dataset hands out. For each, call view_begin(), then look up its
 * frames, and then call view_end(). Only a summary adds nodes to the tree. */
#pragma once

#include "core/regex.h"
#include "query/grouping.h"

/* A thread's frame is this, the thread's name, and "]". */
#define THREAD_FRAME_START "[thread "

/* What tells frames apart, besides their names. Each level includes those before it. */
enum detail { DETAIL_FUNCTION, DETAIL_LINE, DETAIL_ADDRESS, DETAIL_EVERYTHING };

/* Options that are all zeros show every stack by function. The expressions are matched against the names and files of
 * frames. */
struct view_options {
    enum detail detail;
    bool by_source;       /* Frames also differ by their file, and by whether they were inlined. */
    bool short_names;     /* Functions whose short names are equal become one. */
    bool thread_roots;    /* A stack that has a thread starts with a frame for it. */
    bool matches_threads; /* The filters see that frame even if it is not shown. */
    bool skips_runtime;   /* A stack ends at its last frame outside the runtime (query/runtime_frames.h). */
    bool skips_idle;      /* Stacks of threads that wait for work are dropped. */
    const char *function; /* Only stacks that have a function of exactly this name are kept. */
    struct regex *focus;  /* Only stacks that have a matching frame are kept. */
    struct regex *ignore; /* Stacks that have a matching frame are dropped. */
    struct regex *hide;   /* Matching frames are removed from their stacks. */
    /* Unless this is empty, only stacks that start with functions of exactly these names are kept. */
    struct string_list call_site;
    struct grouping_options groups;
};

/* A frame has a mark for each filter that it matches, and a stack has the marks of all its frames. */
enum mark {
    MARK_FOCUSED = 1,
    MARK_IGNORED = 2,
    MARK_HIDDEN = 4,
    MARK_FUNCTION = 8,
    /* With `skips_idle`, a stack is ignored if a frame with the first of these calls one with the second. */
    MARK_IDLE_LOOP = 16,
    MARK_WAITING = 32,
    MARK_CALL_SITE = 64, /* No frame has this mark, but a stack that starts with the call site does. */
};

struct view {
    const struct view_options *options;
    struct call_tree tree;
    struct grouping grouping;
    byte_array string_marks;   /* This remembers the marks of each string, so that it is matched only once. */
    id_array named_frames;     /* For each string, this is the frame that has only that name, or 0 if not known. */
    byte_array runtime_levels; /* With `skips_runtime`, this has the level of each frame. */

    /* These belong to the current part. */
    struct arena scratch;
    struct tree_copy copy;
};

/* Borrows `options`. The view lives in `arena`, and must not move. */
bool view_init(struct view *view, const struct view_options *options, struct arena *arena, struct error *err);
/* Call view_end() even if this fails. */
bool view_begin(struct view *view, const struct profile *part, struct error *err);
/* Releases what belongs to the part. Fails if an allocation or an expression has failed since view_begin(). */
bool view_end(struct view *view, struct error *err);

/* These two return an array in `scratch` that is indexed by the part's frames, or NULL if that fails. */
const uint8_t *view_frame_marks(struct view *view);
/* A hidden frame becomes 0. */
const uint32_t *view_frames(struct view *view);
/* Returns the frame for a thread, or 0 if it is not shown, and sets its marks. */
uint32_t view_thread_frame(struct view *view, const char *thread, uint8_t *marks);

/* Spells a frame of the view's tree as "name", "name file:line" or "0xADDRESS name file:line". The text is in `arena`
 * or in the tree. */
const char *view_label_in(const struct view *view, uint32_t id, struct arena *arena);

static inline const char *view_label(const struct view *view, uint32_t id)
{
    return view_label_in(view, id, view->tree.arena);
}

/* Orders two rows of the view's grouping by their frames, and then by the names of their groups. */
int rows_compare(const struct view *view, struct row_key a, struct row_key b);

/* Whether the view leaves out some stacks. */
static inline bool view_filters(const struct view *view)
{
    return view->options->focus || view->options->ignore || view->options->function || view->options->skips_idle ||
           view->options->call_site.count;
}

/* Whether the view keeps a stack with these marks. */
static inline bool view_keeps(const struct view *view, unsigned marks)
{
    unsigned wanted = (view->options->focus ? MARK_FOCUSED : 0) | (view->options->function ? MARK_FUNCTION : 0) |
                      (view->options->call_site.count ? MARK_CALL_SITE : 0);

    return (marks & (wanted | MARK_IGNORED)) == wanted;
}

/* Whether the view shows each function under its stored name, changes no stack, and has no filter but `function`. Only
 * then do stored sums apply to it. */
static inline bool view_shows_whole_functions(const struct view *view)
{
    const struct view_options *options = view->options;

    return options->detail == DETAIL_FUNCTION && !options->by_source && !options->short_names &&
           !options->thread_roots && !options->skips_runtime && !options->skips_idle && !options->focus &&
           !options->ignore && !options->hide && !options->call_site.count;
}

/* Returns such a view's frame for a function, whose name is a string of the current part. */
uint32_t view_function(struct view *view, uint32_t name);

/* Whether a frame of the view's tree is one of the function that the options name. */
static inline bool view_is_function(const struct view *view, uint32_t frame)
{
    return strcmp(call_tree_frame_name(&view->tree, frame), view->options->function) == 0;
}
