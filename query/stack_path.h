/* query/stack_path.h: the path to a node of a tree, as a user writes it. It is the frames from the root on, with
 * semicolons between them. Each is spelt as in folded text, or by its id, which keeps the path of a deep stack short
 * enough for a URL. */
#pragma once

#include "core/graft.h"
#include "core/units.h"
#include "query/view.h"

struct stack_path {
    struct graft_path graft;
    struct view *view;
    ARRAY(struct bytes) frames;
};

/* Borrows its arguments, and lives in the view's arena, where a failure shows. It matches frames of the view, between
 * view_begin() and view_end(). */
void stack_path_init(struct stack_path *path, const char *text, struct view *view);
/* Returns the id of the frame with this view_label(), which is "~" and eight hexadecimal digits. */
struct label frame_id(const char *label);
