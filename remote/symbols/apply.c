/* remote/symbols/apply.c: rebuilds a call tree with symbols.
 *
 * One frame of the old tree becomes any number of frames in the new one: several if functions were inlined at its
 * address, and none if it is part of the allocator. The tree changes shape, so each stack is added again from its root.
 * The result for each old mapping, frame and node is remembered, so each is worked out once. */
#include "remote/symbols/apply.h"

#include "core/allocators.h"
#include "core/scanner.h"

/* The new frames that one old frame becomes: a range of the rewriter's `frames`, the innermost first. */
struct expansion {
    uint32_t first, count;
    bool is_known;   /* The expansion has been worked out. */
    bool ends_stack; /* The allocator starts here, so the frames that it calls are dropped too. */
};

/* The node of the new tree that one old node becomes. */
struct new_node {
    uint32_t id, depth;
    bool is_known; /* The node has been worked out. */
    bool is_ended; /* The stack has reached the allocator, so it gains no more frames. */
};

/* The module of one old mapping, and the mappings that it becomes in the new tree. */
struct placed_module {
    struct module module;
    uint32_t copies[2]; /* The new mapping for frames that are final, and that for frames that may improve. */
};

struct rewriter {
    const struct symbols *symbols;
    const struct call_tree *from;
    struct call_tree *to;
    uint64_t process;
    size_t max_depth;
    struct arena scratch;
    struct tree_copy copy;
    /* These three are indexed by the old tree's ids of mappings, frames and nodes. */
    struct placed_module *modules;
    struct expansion *expansions;
    struct new_node *nodes;
    id_array frames, path;
};

static bool improves_on(const struct symbol *symbol, const struct frame *frame)
{
    return symbol && symbol->quality > (frame->flags & FRAME_UNSYMBOLIZED ? SYMBOL_UNKNOWN : SYMBOL_NAME);
}

bool symbols_can_improve(const struct symbols *symbols, const struct call_tree *tree)
{
    for (const struct frame *frame = tree->frames.items; frame < tree->frames.items + tree->frames.count; frame++) {
        if (!(frame->flags & FRAME_NEEDS_SYMBOLS))
            continue;
        struct module module = module_of(tree, frame->mapping, 0);
        if (improves_on(symbols_find(symbols, &module, frame->address), frame))
            return true;
    }
    return false;
}

/* A frame that may improve later keeps the process in its mapping, so that its module can be found again. A final frame
 * drops it, so that the frame is not stored once more for each run of the process. */
static uint32_t copy_mapping(struct rewriter *rewriter, struct placed_module *placed, bool is_improvable)
{
    const struct module *module = &placed->module;

    if (placed->copies[is_improvable])
        return placed->copies[is_improvable];
    uint32_t known = table_find(&rewriter->symbols->modules, &module->key);
    struct mapping mapping = {module->start, module->limit, module->file_offset, is_improvable ? module->process : 0};

    const char *build_id = module->build_id;
    if (!*build_id && known != NO_ID) /* A resolver may have found it in a local file. */
        build_id = rewriter->symbols->modules.items[known].build_id;
    mapping.file = string_table_add(&rewriter->to->strings, module->file);
    mapping.build_id = string_table_add(&rewriter->to->strings, build_id);
    placed->copies[is_improvable] = call_tree_mapping(rewriter->to, &mapping);
    return placed->copies[is_improvable];
}

static int32_t scan_line_number(struct bytes *line)
{
    int64_t number;

    return scan_decimal(line, &number) && number <= INT32_MAX ? (int32_t)number : 0;
}

/* Appends a copy of `frame` for each line of `frames`. In an allocation's stack, a function of the allocator is dropped
 * together with all that was inlined into it. Returns whether that happened. */
static bool add_symbol_frames(struct rewriter *rewriter, const char *frames, struct frame frame, bool is_allocating)
{
    size_t first = rewriter->frames.count;
    uint32_t flags = frame.flags;
    bool is_allocator = false;

    for (struct bytes text = bytes_of(frames); text.size;) {
        struct bytes line = scan_until(&text, '\n');
        frame.name = string_table_intern(&rewriter->to->strings, scan_until(&line, '\t'));
        frame.file = string_table_intern(&rewriter->to->strings, scan_until(&line, '\t'));
        frame.line = scan_line_number(&line);
        frame.start_line = scan_line_number(&line);
        frame.flags = text.size ? FRAME_INLINED : flags;
        if (is_allocating && allocator_is_function(call_tree_string(rewriter->to, frame.name))) {
            rewriter->frames.count = first;
            is_allocator = true;
        } else {
            array_add(&rewriter->scratch, &rewriter->frames, call_tree_frame(rewriter->to, &frame));
        }
    }
    return is_allocator;
}

static struct expansion expand(struct rewriter *rewriter, uint32_t id)
{
    struct frame frame = rewriter->from->frames.items[id];
    struct expansion expansion = {.first = (uint32_t)rewriter->frames.count, .is_known = true};
    struct placed_module *placed = &rewriter->modules[frame.mapping];
    const struct symbol *symbol =
        frame.flags & FRAME_NEEDS_SYMBOLS ? symbols_find(rewriter->symbols, &placed->module, frame.address) : NULL;

    if (improves_on(symbol, &frame)) {
        /* Only a single bare name may be replaced later. If an endpoint gave inlined frames they are final, because
         * only the outermost of them could be recognized again. */
        bool is_improvable = symbol->quality == SYMBOL_NAME && !strchr(symbol->frames, '\n')[1];
        bool is_allocating = frame.flags & FRAME_ALLOCATING;
        frame.flags = is_improvable ? FRAME_NAME_ONLY | (frame.flags & FRAME_ALLOCATING) : 0;
        frame.mapping = copy_mapping(rewriter, placed, is_improvable);
        expansion.ends_stack = add_symbol_frames(rewriter, symbol->frames, frame, is_allocating);
    } else if (frame.flags & FRAME_NEEDS_SYMBOLS) {
        frame.name = tree_copy_string(&rewriter->copy, frame.name);
        frame.file = 0;
        frame.mapping = copy_mapping(rewriter, placed, true);
        array_add(&rewriter->scratch, &rewriter->frames, call_tree_frame(rewriter->to, &frame));
    } else {
        array_add(&rewriter->scratch, &rewriter->frames, tree_copy_frame(&rewriter->copy, id));
    }
    expansion.count = (uint32_t)rewriter->frames.count - expansion.first;
    return expansion;
}

/* Extends a stack of the new tree by the expansion of an old frame. */
static struct new_node add_child(struct rewriter *rewriter, struct new_node stack, uint32_t frame)
{
    struct expansion *expansion = &rewriter->expansions[frame];

    if (stack.is_ended)
        return stack;
    if (!expansion->is_known)
        *expansion = expand(rewriter, frame);
    for (uint32_t i = expansion->count; i > 0; i--)
        stack.id = call_tree_child(rewriter->to, stack.id, rewriter->frames.items[expansion->first + i - 1]);
    stack.depth += expansion->count;
    stack.is_ended = expansion->ends_stack && stack.id; /* A stack is not ended while it is still empty. */
    return stack;
}

/* Adds the stack of `node` again, with only the `max_depth` frames at its leaf end. */
static uint32_t cut_to_depth(struct rewriter *rewriter, uint32_t node)
{
    uint32_t truncated = call_tree_named_frame(rewriter->to, FRAME_TRUNCATED);
    bool was_truncated = false;

    rewriter->path.count = 0;
    for (; node && rewriter->path.count <= rewriter->max_depth; node = rewriter->to->nodes.items[node].parent) {
        was_truncated = rewriter->to->nodes.items[node].frame == truncated;
        if (!was_truncated)
            array_add(&rewriter->scratch, &rewriter->path, rewriter->to->nodes.items[node].frame);
    }
    return call_tree_stack(rewriter->to, rewriter->path.items, rewriter->path.count, rewriter->max_depth,
                           was_truncated);
}

/* Returns the new node for an old one. It climbs to the nearest ancestor that is already known, and descends again. */
static uint32_t rewrite_stack(struct rewriter *rewriter, uint32_t node)
{
    const struct node *nodes = rewriter->from->nodes.items;

    rewriter->path.count = 0;
    for (; !rewriter->nodes[node].is_known; node = nodes[node].parent)
        array_add(&rewriter->scratch, &rewriter->path, node);

    struct new_node stack = rewriter->nodes[node];
    while (rewriter->path.count) {
        node = rewriter->path.items[--rewriter->path.count];
        stack = rewriter->nodes[node] = add_child(rewriter, stack, nodes[node].frame);
    }
    return !stack.id || stack.depth > rewriter->max_depth ? cut_to_depth(rewriter, stack.id) : stack.id;
}

bool symbols_apply(const struct symbols *symbols, const struct profile *profile, uint64_t process, size_t max_depth,
                   struct arena *arena, struct profile *symbolized, struct error *err)
{
    struct rewriter rewriter = {
        .symbols = symbols,
        .from = &profile->tree,
        .to = &symbolized->tree,
        .process = process,
        .max_depth = max_depth ? max_depth : STACK_MAX_DEPTH,
    };

    if (!profile_init(symbolized, arena, &profile->origin, err))
        return false;
    rewriter.expansions = arena_array(&rewriter.scratch, profile->tree.frames.count, sizeof *rewriter.expansions);
    rewriter.nodes = arena_array(&rewriter.scratch, profile->tree.nodes.count, sizeof *rewriter.nodes);
    rewriter.modules = arena_array(&rewriter.scratch, profile->tree.mappings.count, sizeof *rewriter.modules);
    if (rewriter.expansions && rewriter.nodes && rewriter.modules &&
        tree_copy_init(&rewriter.copy, rewriter.from, rewriter.to, &rewriter.scratch)) {
        call_tree_expect(rewriter.to, rewriter.from->frames.count, rewriter.from->nodes.count);
        for (uint32_t i = 0; i < profile->tree.mappings.count; i++)
            rewriter.modules[i].module = module_of(rewriter.from, i, process);
        rewriter.nodes[0].is_known = true;
        profile_copy_windows(symbolized, profile, &rewriter.copy);
        for (size_t i = 0; i < profile->samples.count; i++) {
            struct sample sample = profile->samples.items[i];
            sample.thread = tree_copy_string(&rewriter.copy, sample.thread);
            sample.attributes = tree_copy_string(&rewriter.copy, sample.attributes);
            sample.node = rewrite_stack(&rewriter, sample.node);
            array_add(arena, &symbolized->samples, sample);
        }
    }
    bool ok = arena_check(&rewriter.scratch, err) && profile_normalize(symbolized, err);
    arena_release(&rewriter.scratch);
    return ok;
}
