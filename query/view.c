/* query/view.c: a part's frames are translated and marked all at once, because they are few beside its nodes. */
#include "query/view.h"

#include <inttypes.h>

#include "query/function_names.h"
#include "query/runtime_frames.h"
#include "query/tree_order.h"

/* This bit of `string_marks` says that the string has been matched. */
#define MARKS_ARE_KNOWN 128

bool view_init(struct view *view, const struct view_options *options, struct arena *arena, struct error *err)
{
    *view = (struct view){.options = options, .scratch.limit_bytes = arena->limit_bytes};
    if (call_tree_init(&view->tree, arena))
        grouping_init(&view->grouping, &options->groups, &view->tree.strings);
    return arena_check(arena, err);
}

bool view_begin(struct view *view, const struct profile *part, struct error *err)
{
    index_warm_up(&view->tree.strings.index, part->tree.strings.strings.count);
    return tree_copy_init(&view->copy, &part->tree, &view->tree, &view->scratch) || arena_error(&view->scratch, err);
}

bool view_end(struct view *view, struct error *err)
{
    bool ok = arena_check(&view->scratch, err) && arena_check(view->tree.arena, err) &&
              regex_check(view->options->focus, err) && regex_check(view->options->ignore, err) &&
              regex_check(view->options->hide, err);

    arena_release(&view->scratch);
    return ok;
}

static bool matches(struct regex *regex, struct bytes text)
{
    return regex && regex_matches(regex, text);
}

static unsigned marks_of_idleness(const char *name)
{
    static const unsigned marks[] = {[IDLE_IF_WAITING] = MARK_IDLE_LOOP, [IDLE_ALWAYS] = MARK_IGNORED};

    return marks[function_idleness(name)] | (function_runtime_level(name) == RUNTIME_WAITING ? MARK_WAITING : 0);
}

/* `id` is a string of the view's tree. */
static uint8_t marks_of_string(struct view *view, uint32_t id)
{
    const struct view_options *options = view->options;
    byte_array *known = &view->string_marks;

    if (id >= known->count && !array_extend(view->tree.arena, known, id + 1))
        return 0;
    if (!known->items[id]) {
        struct bytes text = view->tree.strings.strings.items[id];
        const char *name = call_tree_string(&view->tree, id);
        bool is_function =
            options->function &&
            strcmp(options->short_names ? function_short_name(name, &view->scratch) : name, options->function) == 0;
        known->items[id] =
            (uint8_t)(MARKS_ARE_KNOWN | (matches(options->focus, text) ? MARK_FOCUSED : 0) |
                      (matches(options->ignore, text) ? MARK_IGNORED : 0) |
                      (matches(options->hide, text) ? MARK_HIDDEN : 0) | (is_function ? MARK_FUNCTION : 0) |
                      (options->skips_idle ? marks_of_idleness(name) : 0));
    }
    return known->items[id] & ~MARKS_ARE_KNOWN;
}

static uint8_t marks_of_frame(struct view *view, const struct frame *frame)
{
    unsigned marks = marks_of_string(view, tree_copy_string(&view->copy, frame->name));

    if (frame->file)
        marks |= marks_of_string(view, tree_copy_string(&view->copy, frame->file)) & ~MARK_FUNCTION;
    return (uint8_t)(marks & MARK_HIDDEN ? marks & ~MARK_FUNCTION : marks);
}

const uint8_t *view_frame_marks(struct view *view)
{
    const struct call_tree *from = view->copy.from;
    uint8_t *marks = arena_array(&view->scratch, from->frames.count, sizeof *marks);

    for (size_t id = 1; marks && id < from->frames.count; id++)
        marks[id] = marks_of_frame(view, &from->frames.items[id]);
    return marks;
}

uint32_t view_function(struct view *view, uint32_t name)
{
    uint32_t string = tree_copy_string(&view->copy, name);
    id_array *frames = &view->named_frames;

    if (string >= frames->count && !array_extend(view->tree.arena, frames, string + 1))
        return 0;
    if (!frames->items[string])
        frames->items[string] = call_tree_frame(&view->tree, &(struct frame){.name = string});
    return frames->items[string];
}

/* Adds a frame of the part to the view's tree, with only the members that the view tells frames apart by. */
static uint32_t copy_frame(struct view *view, uint32_t id)
{
    const struct frame *frame = &view->copy.from->frames.items[id];
    enum detail detail = view->options->detail;
    struct frame kept = {0};

    if (detail == DETAIL_FUNCTION && !view->options->by_source && !view->options->short_names)
        return view_function(view, frame->name);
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

/* The level goes by the whole name, which the view's frame may not have. */
static void note_runtime_level(struct view *view, uint32_t frame, const char *name)
{
    byte_array *levels = &view->runtime_levels;

    if (frame >= levels->count && array_extend(view->tree.arena, levels, frame + 1))
        levels->items[frame] = (uint8_t)function_runtime_level(name);
}

const uint32_t *view_frames(struct view *view)
{
    const struct call_tree *from = view->copy.from;
    uint32_t *frames = arena_array(&view->scratch, from->frames.count, sizeof *frames);
    /* A function has a frame for each of its lines and addresses. If only names matter, they all share one copy. */
    uint32_t *by_name = arena_array(&view->scratch, from->strings.strings.count, sizeof *by_name);
    bool only_names_matter = view->options->detail == DETAIL_FUNCTION && !view->options->by_source;

    if (!frames || !by_name)
        return NULL;
    for (uint32_t id = 1; id < from->frames.count; id++) {
        const struct frame *frame = &from->frames.items[id];
        if (view->options->hide && marks_of_frame(view, frame) & MARK_HIDDEN)
            continue;
        if (!only_names_matter || !by_name[frame->name])
            by_name[frame->name] = copy_frame(view, id);
        frames[id] = by_name[frame->name];
        if (view->options->skips_runtime)
            note_runtime_level(view, frames[id], call_tree_string(from, frame->name));
    }
    return frames;
}

uint32_t view_thread_frame(struct view *view, const char *thread, uint8_t *marks)
{
    *marks = 0;
    if (!view->options->thread_roots && !view->options->matches_threads)
        return 0;

    uint32_t name =
        string_table_add(&view->tree.strings, arena_printf(&view->scratch, THREAD_FRAME_START "%s]", thread));
    *marks = marks_of_string(view, name);
    if (view->options->thread_roots && !(*marks & MARK_HIDDEN))
        return call_tree_frame(&view->tree, &(struct frame){.name = name});
    *marks &= ~MARK_FUNCTION;
    return 0;
}

const char *view_label_in(const struct view *view, uint32_t id, struct arena *arena)
{
    const struct frame *frame = &view->tree.frames.items[id];
    const char *label = call_tree_string(&view->tree, frame->name);

    if (frame->file && view->options->detail >= DETAIL_LINE)
        label = arena_printf(arena, "%s %s", label, call_tree_string(&view->tree, frame->file));
    if (frame->line)
        label = arena_printf(arena, "%s:%d", label, frame->line);
    return frame->address ? arena_printf(arena, "0x%" PRIx64 " %s", frame->address, label) : label;
}

int rows_compare(const struct view *view, struct row_key a, struct row_key b)
{
    if (a.frame != b.frame)
        return frame_compare(&view->tree, a.frame, b.frame);
    return strcmp(group_name(&view->grouping, a.group), group_name(&view->grouping, b.group));
}
