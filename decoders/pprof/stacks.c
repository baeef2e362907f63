/* decoders/pprof/stacks.c: a location becomes one frame for each of its lines, or one unsymbolized frame if it has
 * none. That is done once, when a sample first uses the location. A sample's stack is then the frames of its locations,
 * copied one after another.
 *
 * Two kinds of frame are cut from the leaf end, with all that they call: those that match the profile's own
 * `drop_frames` pattern but not its `keep_frames`, and unsymbolized frames in an allocator's library. */
#include <inttypes.h>

#include "core/allocators.h"
#include "decoders/frames.h"
#include "decoders/pprof/pprof.h"
#include "decoders/pprof/reader.h"

/* list_frames() always copies this many frames of a location, so both arrays need that much spare capacity. */
#define FIXED_COPY_FRAMES 4

uint32_t pprof_stacks_string(struct pprof_stacks *stacks, int64_t string)
{
    if (!stacks->strings[string])
        stacks->strings[string] = string_table_intern(&stacks->tree->strings, stacks->index->strings.items[string]);
    return stacks->strings[string];
}

static bool compile_filter(struct pprof_stacks *stacks, enum pprof_tag tag, struct regex **regex, struct error *err)
{
    uint32_t pattern = pprof_stacks_string(stacks, stacks->index->numbers[tag]);

    if (!pattern || stacks->options->raw)
        return true;
    *regex = regex_compile(call_tree_string(stacks->tree, pattern), REGEX_WHOLE, err);
    return *regex || error_wrap(err, "%s", tag == PPROF_DROP_FRAMES ? "drop_frames" : "keep_frames");
}

bool pprof_stacks_init(struct pprof_stacks *stacks, const struct pprof_index *index,
                       const struct decode_options *options, struct call_tree *tree, struct arena *scratch,
                       struct error *err)
{
    *stacks = (struct pprof_stacks){
        .index = index,
        .options = options,
        .tree = tree,
        .scratch = scratch,
        .strings = arena_array(scratch, index->strings.count, sizeof *stacks->strings),
        .spans = arena_array(scratch, index->locations.count, sizeof *stacks->spans),
    };
    if (!stacks->strings || !stacks->spans)
        return arena_error(scratch, err);
    while (stacks->sequential_locations < index->locations.count &&
           index->locations.items[stacks->sequential_locations].id == stacks->sequential_locations + 1)
        stacks->sequential_locations++;
    call_tree_expect(tree, index->locations.count, index->locations.count);
    (void)index_reserve(tree->arena, &tree->strings.index, index->strings.count);
    return compile_filter(stacks, PPROF_DROP_FRAMES, &stacks->drop_frames, err) &&
           compile_filter(stacks, PPROF_KEEP_FRAMES, &stacks->keep_frames, err);
}

void pprof_stacks_release(struct pprof_stacks *stacks)
{
    regex_free(stacks->drop_frames);
    regex_free(stacks->keep_frames);
}

uint32_t pprof_stacks_mapping(struct pprof_stacks *stacks, uint64_t id)
{
    uint32_t position = id ? pprof_index_find(&stacks->index->mappings, id) : NO_ID;

    if (position == NO_ID)
        return 0;
    const struct pprof_mapping *mapping = &stacks->index->mappings.items[position];
    return call_tree_mapping(stacks->tree, &(struct mapping){
                                               .start = mapping->memory_start,
                                               .limit = mapping->memory_limit,
                                               .file_offset = mapping->file_offset,
                                               .file = pprof_stacks_string(stacks, mapping->filename),
                                               .build_id = pprof_stacks_string(stacks, mapping->build_id),
                                           });
}

/* Returns the frame for one line of a location. `frame` has the location's address, mapping and flags filled in. */
static uint32_t add_line(struct pprof_stacks *stacks, struct frame frame, const struct pprof_line *line)
{
    if (line->function_id) {
        const struct pprof_function *function =
            &stacks->index->functions.items[pprof_index_find(&stacks->index->functions, line->function_id)];
        frame.name = pprof_stacks_string(stacks, function->name);
        if (!frame.name && !stacks->options->raw)
            frame.name = pprof_stacks_string(stacks, function->system_name);
        if (!stacks->options->raw)
            frame.name = frame_demangled_name(&stacks->tree->strings, frame.name);
        frame.file = pprof_stacks_string(stacks, function->filename);
        frame.start_line = frame_line_number(function->start_line);
    }
    if (!frame.name)
        frame.name = string_table_add(&stacks->tree->strings, FRAME_UNKNOWN);
    frame.line = frame_line_number(line->line);
    return call_tree_frame(stacks->tree, &frame);
}

/* Adds the location's frames to `location_frames`. The span is empty if memory runs out. */
static struct frame_span add_location(struct pprof_stacks *stacks, const struct indexed_location *location)
{
    struct frame frame = {.address = location->address, .mapping = pprof_stacks_mapping(stacks, location->mapping_id)};
    id_array *frames = &stacks->location_frames;
    size_t first = frames->count;

    stacks->has_bare_address |= !location->line_count;
    if (!location->line_count)
        array_add(stacks->scratch, frames,
                  call_tree_unsymbolized_frame(stacks->tree, frame.mapping, frame.address,
                                               stacks->drops_allocator ? FRAME_ALLOCATING : 0));
    for (uint32_t i = 0; i < location->line_count; i++) {
        frame.flags = i + 1 < location->line_count ? FRAME_INLINED : 0;
        array_add(stacks->scratch, frames,
                  add_line(stacks, frame, &stacks->index->lines.items[location->first_line + i]));
    }
    bool has_margin = array_reserve(stacks->scratch, frames, FIXED_COPY_FRAMES);
    return (struct frame_span){(uint32_t)first, has_margin ? (uint32_t)(frames->count - first) : 0};
}

/* Returns the name as `drop_frames` sees it: without a leading dot, and cut at its argument list. */
static struct bytes name_without_arguments(const char *name)
{
    static const char *const not_arguments[] = {"(anonymous namespace)", "operator()"};
    const char *start = *name == '.' ? name + 1 : name, *at = start;

    while (*at) {
        const char *before = at;
        for (size_t i = 0; i < COUNT_OF(not_arguments); i++)
            if (strncmp(at, not_arguments[i], strlen(not_arguments[i])) == 0)
                at += strlen(not_arguments[i]);
        if (at != before)
            continue;
        if (*at == '(')
            break;
        at++;
    }
    return (struct bytes){(const uint8_t *)start, (size_t)(at - start)};
}

static bool is_dropped(struct pprof_stacks *stacks, uint32_t frame_id)
{
    enum { UNDECIDED, KEPT, DROPPED }; /* New items are zeroed, and so are undecided. */
    byte_array *decisions = &stacks->drop_decisions;

    if (decisions->count <= frame_id && !array_extend(stacks->scratch, decisions, (size_t)frame_id + 1))
        return false;
    if (decisions->items[frame_id] == UNDECIDED) {
        const struct frame *frame = &stacks->tree->frames.items[frame_id];
        struct bytes name = name_without_arguments(call_tree_string(stacks->tree, frame->name));
        const char *module = call_tree_string(stacks->tree, stacks->tree->mappings.items[frame->mapping].file);
        bool dropped;
        if (frame->flags & FRAME_UNSYMBOLIZED)
            dropped = stacks->drops_allocator && allocator_is_library(module);
        else
            dropped = stacks->drop_frames && regex_matches(stacks->drop_frames, name) &&
                      !(stacks->keep_frames && regex_matches(stacks->keep_frames, name));
        decisions->items[frame_id] = dropped ? DROPPED : KEPT;
    }
    return decisions->items[frame_id] == DROPPED;
}

/* Returns how many frames to cut from the leaf end. Seen from the root, the first dropped frame goes, with all that it
 * calls. As in google/pprof, matches before the first kept frame do not count, so no stack becomes empty. */
static size_t count_dropped(struct pprof_stacks *stacks)
{
    bool below_kept_frame = false;

    for (size_t depth = stacks->stack.count; depth > 0; depth--) {
        if (!is_dropped(stacks, stacks->stack.items[depth - 1]))
            below_kept_frame = true;
        else if (below_kept_frame)
            return depth;
    }
    return 0;
}

/* Fills `stacks->stack` with the sample's frames, leaf first. This is the decoder's hottest loop. */
static bool list_frames(struct pprof_stacks *stacks, const struct pprof_sample *sample, struct error *err)
{
    const struct pprof_index *index = stacks->index;
    id_array *stack = &stacks->stack;
    size_t depth = 0;

    for (size_t i = 0; i < sample->location_count; i++) {
        uint64_t id = sample->location_ids[i];
        uint32_t position =
            id - 1 < stacks->sequential_locations ? (uint32_t)id - 1 : table_find(&index->locations, &id);
        if (position == NO_ID)
            return error_set(err, ERROR_INPUT, "a sample refers to location %" PRIu64 ", which is not defined", id);
        if (!stacks->spans[position].count)
            stacks->spans[position] = add_location(stacks, &index->locations.items[position]);
        struct frame_span span = stacks->spans[position];
        if (depth + span.count > PPROF_MAX_SAMPLE_FRAMES)
            return error_set(err, ERROR_INPUT, "a sample has more than %d frames", PPROF_MAX_SAMPLE_FRAMES);
        stack->count = depth;
        if (!span.count || !array_reserve(stacks->scratch, stack, span.count + FIXED_COPY_FRAMES))
            return arena_error(stacks->scratch, err);
        /* A copy of a fixed size saves a branch on the number of inlined frames. Any surplus is overwritten or
         * ignored. */
        memcpy(stack->items + depth, stacks->location_frames.items + span.first,
               FIXED_COPY_FRAMES * sizeof *stack->items);
        for (uint32_t j = FIXED_COPY_FRAMES; j < span.count; j++)
            stack->items[depth + j] = stacks->location_frames.items[span.first + j];
        depth += span.count;
    }
    stack->count = depth;
    return true;
}

bool pprof_stacks_node(struct pprof_stacks *stacks, const struct pprof_sample *sample, uint32_t *node,
                       struct error *err)
{
    id_array *stack = &stacks->stack;

    if (!list_frames(stacks, sample, err))
        return false;
    bool may_drop = stacks->drop_frames || (stacks->drops_allocator && stacks->has_bare_address);
    size_t dropped = may_drop ? count_dropped(stacks) : 0;
    *node = call_tree_stack(stacks->tree, dropped ? stack->items + dropped : stack->items, stack->count - dropped,
                            stacks->options->max_stack_depth, false);
    return regex_check(stacks->drop_frames, err) && regex_check(stacks->keep_frames, err);
}
