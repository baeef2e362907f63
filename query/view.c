/* query/view.c: translates a part's frames and nodes into the view's tree.
 *
 * A frame is reduced to the wanted detail and matched against the filters once for each part, when it is first used.
 * Nodes are translated in the order of their ids, so each one extends its parent's result by one frame. */
#include "query/view.h"

#include <inttypes.h>

#include "query/function_names.h"

#define FRAME_HIDDEN "[hidden]"

bool view_init(struct view *view, const struct view_options *options, struct arena *arena, struct error *err)
{
    *view = (struct view){.options = options, .scratch.limit_bytes = arena->limit_bytes};
    return call_tree_init(&view->tree, arena) || arena_error(arena, err);
}

bool view_begin(struct view *view, const struct profile *part, struct error *err)
{
    view->frames = arena_array(&view->scratch, part->tree.frames.count, sizeof *view->frames);
    view->frames_by_name = arena_array(&view->scratch, part->tree.strings.strings.count, sizeof *view->frames_by_name);
    view->nodes = NULL;
    if (!tree_copy_init(&view->copy, &part->tree, &view->tree, &view->scratch) || !view->frames ||
        !view->frames_by_name)
        return arena_error(&view->scratch, err);
    return true;
}

static bool matches(struct regex *regex, const struct call_tree *tree, const struct frame *frame)
{
    return regex && (regex_matches(regex, tree->strings.strings.items[frame->name]) ||
                     (frame->file && regex_matches(regex, tree->strings.strings.items[frame->file])));
}

/* Adds a frame of the part to the view's tree, with only the members that the view tells frames apart by. */
static uint32_t copy_frame(struct view *view, uint32_t id)
{
    const struct frame *frame = &view->copy.from->frames.items[id];
    enum detail detail = view->options->detail;
    struct frame kept = {0};

    if (detail == DETAIL_EVERYTHING) {
        uint32_t whole = tree_copy_frame(&view->copy, id);
        kept = view->tree.frames.items[whole];
    }
    if (view->options->short_names)
        kept.name = string_table_add(
            &view->tree.strings, function_short_name(call_tree_string(view->copy.from, frame->name), &view->scratch));
    else
        kept.name = tree_copy_string(&view->copy, frame->name);
    if (detail >= DETAIL_LINE || view->options->by_source)
        kept.file = tree_copy_string(&view->copy, frame->file);
    if (view->options->by_source)
        kept.flags |= frame->flags & FRAME_INLINED;
    if (detail >= DETAIL_LINE)
        kept.line = frame->line;
    if (detail >= DETAIL_ADDRESS)
        kept.address = frame->address;
    return call_tree_frame(&view->tree, &kept);
}

/* A function has a frame for each of its lines and addresses. If only names matter, they all share one copy. */
static uint32_t copy_frame_once(struct view *view, uint32_t id)
{
    uint32_t *by_name = &view->frames_by_name[view->copy.from->frames.items[id].name];

    if (view->options->detail != DETAIL_FUNCTION || view->options->by_source)
        return copy_frame(view, id);
    if (!*by_name)
        *by_name = copy_frame(view, id);
    return *by_name;
}

static inline const struct viewed_frame *view_frame(struct view *view, uint32_t id)
{
    const struct call_tree *from = view->copy.from;
    const struct frame *frame = &from->frames.items[id];

    if (!view->frames[id].is_known)
        view->frames[id] = (struct viewed_frame){
            .id = matches(view->options->hide, from, frame) ? 0 : copy_frame_once(view, id),
            .is_known = true,
            .is_focused = matches(view->options->focus, from, frame),
            .is_ignored = matches(view->options->ignore, from, frame),
        };
    return &view->frames[id];
}

uint32_t view_frame_id(struct view *view, uint32_t frame)
{
    return view_frame(view, frame)->id;
}

bool view_add_stacks(struct view *view, const struct profile *part, const bool *windows)
{
    const struct node *nodes = part->tree.nodes.items;
    struct viewed_frame *stacks = view->nodes = arena_array(&view->scratch, part->tree.nodes.count, sizeof *stacks);

    if (!stacks)
        return false;
    /* Until a node is translated, `is_known` marks it as needed: it is the leaf of a selected sample, or a caller. */
    for (size_t i = 0; i < part->samples.count; i++)
        stacks[part->samples.items[i].node].is_known |= windows[part->samples.items[i].window];
    for (size_t node = part->tree.nodes.count - 1; node > 0; node--)
        stacks[nodes[node].parent].is_known |= stacks[node].is_known;
    stacks[0].is_focused = !view->options->focus;
    for (size_t node = 1; node < part->tree.nodes.count; node++) {
        if (!stacks[node].is_known)
            continue;
        const struct viewed_frame *frame = view_frame(view, nodes[node].frame);
        struct viewed_frame caller = stacks[nodes[node].parent];
        stacks[node] = (struct viewed_frame){
            .id = frame->id ? call_tree_child(&view->tree, caller.id, frame->id) : caller.id,
            .is_known = true,
            .is_focused = caller.is_focused | frame->is_focused,
            .is_ignored = caller.is_ignored | frame->is_ignored,
        };
    }
    return true;
}

uint32_t view_hidden_stack(struct view *view)
{
    return call_tree_child(&view->tree, 0, call_tree_named_frame(&view->tree, FRAME_HIDDEN));
}

bool view_end(struct view *view, struct error *err)
{
    bool ok = arena_check(&view->scratch, err) && arena_check(view->tree.arena, err) &&
              regex_check(view->options->focus, err) && regex_check(view->options->ignore, err) &&
              regex_check(view->options->hide, err);

    arena_release(&view->scratch);
    return ok;
}

const char *view_label(const struct view *view, uint32_t id)
{
    const struct frame *frame = &view->tree.frames.items[id];
    const char *label = call_tree_string(&view->tree, frame->name);
    struct arena *arena = view->tree.arena;

    if (frame->file && view->options->detail >= DETAIL_LINE)
        label = arena_printf(arena, "%s %s", label, call_tree_string(&view->tree, frame->file));
    if (frame->line)
        label = arena_printf(arena, "%s:%d", label, frame->line);
    return frame->address ? arena_printf(arena, "0x%" PRIx64 " %s", frame->address, label) : label;
}
