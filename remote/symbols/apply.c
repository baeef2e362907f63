#include "remote/symbols/apply.h"

#include "core/allocators.h"
#include "core/scanner.h"

/* What one frame becomes: a part of the namer's `frames`, the innermost first. */
struct expansion {
    uint32_t first, count;
    bool is_known;
    bool ends_stack; /* The allocator starts here, so what it calls goes too. */
};

struct named_node {
    uint32_t id, depth;
    bool is_known, is_ended;
};

/* What one mapping comes to, worked out once. */
struct placed_module {
    struct module module;
    uint32_t copies[2]; /* Its id in the new tree for a frame that is finished, and for one that is not. */
};

struct namer {
    const struct symbols *symbols;
    const struct call_tree *from;
    struct call_tree *to;
    uint64_t process;
    size_t max_depth;
    struct arena scratch;
    struct tree_copy copy;
    struct placed_module *modules;
    struct expansion *expansions;
    struct named_node *nodes;
    id_array frames, path;
};

static bool says_more(const struct symbol *symbol, const struct frame *frame)
{
    return symbol && symbol->quality > (frame->flags & FRAME_UNRESOLVED ? SYMBOL_UNKNOWN : SYMBOL_NAME);
}

bool symbols_can_improve(const struct symbols *symbols, const struct call_tree *tree)
{
    for (const struct frame *frame = tree->frames.items; frame < tree->frames.items + tree->frames.count; frame++) {
        if (!(frame->flags & FRAME_NEEDS_SYMBOLS))
            continue;
        struct module module = module_of(tree, frame->mapping, 0);
        if (says_more(symbols_find(symbols, &module, frame->address), frame))
            return true;
    }
    return false;
}

/* A frame that may be named later must say which build or process it is of. */
static uint32_t copy_mapping(struct namer *namer, struct placed_module *placed, bool is_improvable)
{
    const struct module *module = &placed->module;

    if (placed->copies[is_improvable])
        return placed->copies[is_improvable];
    uint32_t known = table_find(&namer->symbols->modules, &module->key);
    struct mapping mapping = {module->start, module->limit, module->file_offset, is_improvable ? module->process : 0};

    mapping.file = string_table_add(&namer->to->strings, module->file);
    mapping.build_id = string_table_add(&namer->to->strings, *module->build_id || known == NO_ID
                                                                 ? module->build_id
                                                                 : namer->symbols->modules.items[known].build_id);
    return placed->copies[is_improvable] = call_tree_mapping(namer->to, &mapping);
}

static int32_t scan_line_number(struct bytes *line)
{
    int64_t number;

    return scan_decimal(line, &number) && number <= INT32_MAX ? (int32_t)number : 0;
}

/* Returns whether one of them is the allocator's. */
static bool add_named_frames(struct namer *namer, const char *frames, struct frame frame, bool is_allocating)
{
    size_t first = namer->frames.count;
    uint32_t flags = frame.flags;
    bool is_allocator = false;

    for (struct bytes text = bytes_of(frames); text.size;) {
        struct bytes line = scan_until(&text, '\n');
        frame.name = string_table_intern(&namer->to->strings, scan_until(&line, '\t'));
        frame.file = string_table_intern(&namer->to->strings, scan_until(&line, '\t'));
        frame.line = scan_line_number(&line);
        frame.start_line = scan_line_number(&line);
        frame.flags = text.size ? FRAME_INLINED : flags;
        if (is_allocating && allocator_is_function(call_tree_string(namer->to, frame.name))) {
            namer->frames.count = first;
            is_allocator = true;
        } else {
            array_add(&namer->scratch, &namer->frames, call_tree_frame(namer->to, &frame));
        }
    }
    return is_allocator;
}

static struct expansion expand(struct namer *namer, uint32_t id)
{
    struct frame frame = namer->from->frames.items[id];
    struct expansion expansion = {.first = (uint32_t)namer->frames.count, .is_known = true};
    struct placed_module *placed = &namer->modules[frame.mapping];
    const struct symbol *symbol =
        frame.flags & FRAME_NEEDS_SYMBOLS ? symbols_find(namer->symbols, &placed->module, frame.address) : NULL;

    if (says_more(symbol, &frame)) {
        /* The names of an endpoint that gave inlined frames stay: only the outermost could be told apart later. */
        bool is_improvable = symbol->quality == SYMBOL_NAME && !strchr(symbol->frames, '\n')[1];
        bool is_allocating = frame.flags & FRAME_ALLOCATING;
        frame.flags = is_improvable ? FRAME_NAME_ONLY | (frame.flags & FRAME_ALLOCATING) : 0;
        frame.mapping = copy_mapping(namer, placed, is_improvable);
        expansion.ends_stack = add_named_frames(namer, symbol->frames, frame, is_allocating);
    } else if (frame.flags & FRAME_NEEDS_SYMBOLS) {
        frame.name = tree_copy_string(&namer->copy, frame.name);
        frame.file = 0;
        frame.mapping = copy_mapping(namer, placed, true);
        array_add(&namer->scratch, &namer->frames, call_tree_frame(namer->to, &frame));
    } else {
        array_add(&namer->scratch, &namer->frames, tree_copy_frame(&namer->copy, id));
    }
    expansion.count = (uint32_t)namer->frames.count - expansion.first;
    return expansion;
}

static struct named_node add_child(struct namer *namer, struct named_node stack, uint32_t frame)
{
    struct expansion *expansion = &namer->expansions[frame];

    if (stack.is_ended)
        return stack;
    if (!expansion->is_known)
        *expansion = expand(namer, frame);
    for (uint32_t i = expansion->count; i > 0; i--)
        stack.id = call_tree_child(namer->to, stack.id, namer->frames.items[expansion->first + i - 1]);
    stack.depth += expansion->count;
    stack.is_ended = expansion->ends_stack && stack.id;
    return stack;
}

static uint32_t cut_to_depth(struct namer *namer, uint32_t node)
{
    uint32_t truncated = call_tree_named_frame(namer->to, FRAME_TRUNCATED);
    bool was_truncated = false;

    namer->path.count = 0;
    for (; node && namer->path.count <= namer->max_depth; node = namer->to->nodes.items[node].parent) {
        was_truncated = namer->to->nodes.items[node].frame == truncated;
        if (!was_truncated)
            array_add(&namer->scratch, &namer->path, namer->to->nodes.items[node].frame);
    }
    return call_tree_stack(namer->to, namer->path.items, namer->path.count, namer->max_depth, was_truncated);
}

static uint32_t name_stack(struct namer *namer, uint32_t node)
{
    const struct node *nodes = namer->from->nodes.items;

    namer->path.count = 0;
    for (; !namer->nodes[node].is_known; node = nodes[node].parent)
        array_add(&namer->scratch, &namer->path, node);

    struct named_node stack = namer->nodes[node];
    while (namer->path.count) {
        node = namer->path.items[--namer->path.count];
        stack = namer->nodes[node] = add_child(namer, stack, nodes[node].frame);
    }
    return !stack.id || stack.depth > namer->max_depth ? cut_to_depth(namer, stack.id) : stack.id;
}

bool symbols_apply(const struct symbols *symbols, const struct profile *profile, uint64_t process, size_t max_depth,
                   struct arena *arena, struct profile *named, struct error *err)
{
    struct namer namer = {symbols, &profile->tree, &named->tree, process, max_depth ? max_depth : STACK_MAX_DEPTH};

    if (!profile_init(named, arena, &profile->origin, err))
        return false;
    namer.expansions = arena_array(&namer.scratch, profile->tree.frames.count, sizeof *namer.expansions);
    namer.nodes = arena_array(&namer.scratch, profile->tree.nodes.count, sizeof *namer.nodes);
    namer.modules = arena_array(&namer.scratch, profile->tree.mappings.count, sizeof *namer.modules);
    if (namer.expansions && namer.nodes && namer.modules &&
        tree_copy_init(&namer.copy, namer.from, namer.to, &namer.scratch)) {
        call_tree_expect(namer.to, namer.from->frames.count, namer.from->nodes.count);
        for (uint32_t i = 0; i < profile->tree.mappings.count; i++)
            namer.modules[i].module = module_of(namer.from, i, process);
        namer.nodes[0].is_known = true;
        profile_copy_windows(named, profile, &namer.copy);
        for (size_t i = 0; i < profile->samples.count; i++) {
            struct sample sample = profile->samples.items[i];
            sample.thread = tree_copy_string(&namer.copy, sample.thread);
            sample.node = name_stack(&namer, sample.node);
            array_add(arena, &named->samples, sample);
        }
    }
    bool ok = arena_check(&namer.scratch, err) && profile_normalize(named, err);
    arena_release(&namer.scratch);
    return ok;
}
