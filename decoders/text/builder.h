/* decoders/text/builder.h: the steps that the decoders of this folder share in filling a snapshot. As everywhere in a
 * profile, a failed allocation is left for profile_normalize() to report. */
#pragma once

#include "decoders/snapshot.h"

/* Makes an empty snapshot in `arena`. */
bool builder_start(struct snapshot *snapshot, struct arena *arena, const struct origin *origin, struct error *err);
/* Adds a series with counts, and its one window. The series has the event's usual kind, or is a delta if the event is
 * not a known one. Returns the window's index. */
uint32_t builder_add_window(struct profile *profile, const char *event, const char *unit, int64_t period_ns);
/* Sets the duration, rounded up to a millisecond. It stays unknown if it is negative or more than a year. */
void builder_set_duration(struct snapshot *snapshot, int64_t duration_ns);

/* Collects the frames of one stack, leaf first. A struct that is all zeros is an empty stack. */
struct stack_builder {
    struct frame frames[STACK_MAX_DEPTH];
    size_t depth;
    bool is_truncated;
};

/* Adds the caller of the last frame. If the stack is full, it is marked as truncated instead. */
void stack_builder_add(struct stack_builder *stack, struct frame frame);
void stack_builder_clear(struct stack_builder *stack);
/* Returns the stack's node in `tree`, as call_tree_stack() does, and clears the stack. A frame keeps FRAME_INLINED only
 * if it has a caller at the same address. */
uint32_t stack_builder_finish(struct stack_builder *stack, struct call_tree *tree, size_t max_depth);
/* Sets the frame's file and line from "FILE:LINE". If the text is anything else, it returns false and sets nothing. */
bool builder_set_place(struct frame *frame, struct call_tree *tree, struct bytes text);
