/* decoders/text/builder.c: a stack's frames are kept as they are until it is complete, because a later line of the text
 * may add to a frame. Only then are they added to the call tree. */
#include "decoders/text/builder.h"

#include "core/scanner.h"
#include "core/times.h"

bool builder_start(struct snapshot *snapshot, struct arena *arena, const struct origin *origin, struct error *err)
{
    *snapshot = (struct snapshot){0};
    return profile_init(&snapshot->profile, arena, origin, err);
}

uint32_t builder_add_window(struct profile *profile, const char *event, const char *unit, int64_t period_ns)
{
    const struct event_type *type = event_type_find(event);
    struct series series = profile_series(profile, event, unit, type ? type->kind : KIND_DELTA);

    return profile_add_window(
        profile, &(struct window){.series = profile_intern_series(profile, &series), .period_ns = period_ns});
}

void builder_set_duration(struct snapshot *snapshot, int64_t duration_ns)
{
    if (duration_ns > 0 && duration_ns <= SNAPSHOT_LONGEST_DURATION_NS)
        snapshot->duration_ms = divide_up(duration_ns, NS_PER_MS);
}

void stack_builder_add(struct stack_builder *stack, struct frame frame)
{
    if (stack->depth < STACK_MAX_DEPTH)
        stack->frames[stack->depth++] = frame;
    else
        stack->is_truncated = true;
}

void stack_builder_clear(struct stack_builder *stack)
{
    stack->depth = 0;
    stack->is_truncated = false;
}

uint32_t stack_builder_finish(struct stack_builder *stack, struct call_tree *tree, size_t max_depth)
{
    uint32_t ids[STACK_MAX_DEPTH];

    for (size_t i = 0; i < stack->depth; i++) {
        struct frame *frame = &stack->frames[i];
        if (i + 1 == stack->depth || frame[1].address != frame->address)
            frame->flags &= ~(uint32_t)FRAME_INLINED;
        ids[i] = call_tree_frame(tree, frame);
    }
    uint32_t node = call_tree_stack(tree, ids, stack->depth, max_depth, stack->is_truncated);
    stack_builder_clear(stack);
    return node;
}

bool builder_set_place(struct frame *frame, struct call_tree *tree, struct bytes text)
{
    struct bytes digits = scan_after_last(&text, ':');
    int64_t line;

    if (!scan_is_made_of(digits, DECIMAL_DIGITS) || !scan_decimal(&digits, &line) || line > INT32_MAX)
        return false;
    frame->file = string_table_intern(&tree->strings, text);
    frame->line = (int32_t)line;
    return true;
}
