/* core/call_tree.c: strings, mappings and frames are interned in hash tables, and nodes are appended to an array.
 *
 * Adding a stack looks up one child for each frame, which makes call_tree_child() the hottest function of decoding. The
 * new part of a stack is appended in one run, so most nodes directly follow their parent and are found without hashing.
 * Only the other nodes, where the tree branches, are in the `branches` index. */
#include "core/call_tree.h"

#include <assert.h>
#include <inttypes.h>

#include "core/text.h"

/* Turns a table's failure into id 0, which is always valid. The arena records the failure. */
static uint32_t or_none(uint32_t id)
{
    return id == NO_ID ? 0 : id;
}

bool call_tree_init(struct call_tree *tree, struct arena *arena)
{
    *tree = (struct call_tree){.arena = arena};
    /* Id 0 of each table is an empty item. */
    string_table_init(&tree->strings, arena);
    call_tree_mapping(tree, &(struct mapping){0});
    call_tree_frame(tree, &(struct frame){0});
    array_add(arena, &tree->nodes, (struct node){0});
    return !arena->failure;
}

void call_tree_expect(struct call_tree *tree, size_t frame_count, size_t node_count)
{
    table_expect(tree->arena, &tree->frames, frame_count);
    (void)array_reserve(tree->arena, &tree->nodes, node_count);
}

void call_tree_clear_nodes(struct call_tree *tree)
{
    arena_free(tree->arena, tree->branches.slots);
    tree->branches = (struct index){0};
    tree->branch_count = 0;
    tree->nodes.count = 1;
}

/* Replaces the index `to` with a copy of `from`. */
static void clone_index(struct arena *arena, struct index *to, const struct index *from)
{
    struct index_slot *slots = arena_resize(arena, NULL, from->capacity * sizeof *slots);

    if (!slots)
        return;
    if (from->capacity)
        memcpy(slots, from->slots, from->capacity * sizeof *slots);
    arena_free(arena, to->slots);
    *to = (struct index){slots, from->capacity};
}

void call_tree_clone(struct call_tree *tree, const struct call_tree *from)
{
    struct arena *arena = tree->arena;

    assert(!from->is_read_only); /* Its frames and nodes have no indexes to copy. */
    /* Interning distinct items in their order gives each the same id. Frames and nodes are many, and are copied whole
     * with their indexes. */
    (void)index_reserve(arena, &tree->strings.index, from->strings.strings.count);
    for (size_t id = 1; id < from->strings.strings.count; id++)
        string_table_intern(&tree->strings, from->strings.strings.items[id]);
    for (size_t id = 1; id < from->mappings.count; id++)
        call_tree_mapping(tree, &from->mappings.items[id]);
    if (arena->failure || !array_reserve(arena, &tree->frames, from->frames.count) ||
        !array_reserve(arena, &tree->nodes, from->nodes.count))
        return;
    memcpy(tree->frames.items, from->frames.items, from->frames.count * sizeof *from->frames.items);
    memcpy(tree->nodes.items, from->nodes.items, from->nodes.count * sizeof *from->nodes.items);
    tree->frames.count = from->frames.count;
    tree->nodes.count = from->nodes.count;
    tree->branch_count = from->branch_count;
    clone_index(arena, &tree->frames.index, &from->frames.index);
    clone_index(arena, &tree->branches, &from->branches);
}

uint32_t call_tree_mapping(struct call_tree *tree, const struct mapping *mapping)
{
    return or_none(table_intern(tree->arena, &tree->mappings, mapping));
}

uint32_t call_tree_frame(struct call_tree *tree, const struct frame *frame)
{
    return or_none(table_intern(tree->arena, &tree->frames, frame));
}

uint32_t call_tree_named_frame(struct call_tree *tree, const char *name)
{
    return call_tree_frame(tree, &(struct frame){.name = string_table_add(&tree->strings, name)});
}

struct bytes mapping_path(const char *file)
{
    return (struct bytes){(const uint8_t *)file,
                          strlen(file) - (text_ends_with(file, MAPPING_DELETED) ? strlen(MAPPING_DELETED) : 0)};
}

uint32_t call_tree_unsymbolized_frame(struct call_tree *tree, uint32_t mapping, uint64_t address, uint32_t more_flags)
{
    const struct mapping *module = &tree->mappings.items[mapping];
    struct bytes module_name = mapping_path(text_base_name(call_tree_string(tree, module->file)));
    char name[320]; /* Enough for a file name of 255 bytes and an offset. */

    if (module_name.size && address >= module->start)
        snprintf(name, sizeof name, "%.*s+0x%" PRIx64, (int)MIN(module_name.size, 255), module_name.data,
                 address - module->start + module->file_offset);
    else if (address)
        snprintf(name, sizeof name, "0x%" PRIx64, address);
    else
        return call_tree_named_frame(tree, FRAME_UNKNOWN);
    return call_tree_frame(tree, &(struct frame){.address = address,
                                                 .name = string_table_add(&tree->strings, name),
                                                 .mapping = mapping,
                                                 .flags = FRAME_UNSYMBOLIZED | more_flags});
}

uint32_t call_tree_add_child(struct call_tree *tree, struct node node)
{
    uint32_t id = (uint32_t)tree->nodes.count, hash = hash_key(&node, sizeof node);
    bool is_branch = node.parent + 1 != id;

    if (id > UINT32_MAX / 4) /* The same limit as that of an index. */
        tree->arena->failure = ARENA_OVER_LIMIT;
    /* An id of 0 means that call_tree_init() failed. */
    if (!id || tree->arena->failure || !array_reserve(tree->arena, &tree->nodes, 1) ||
        (is_branch && !index_reserve(tree->arena, &tree->branches, tree->branch_count)))
        return 0;
    if (is_branch)
        *index_probe(&tree->branches, tree->nodes.items, sizeof node, &node, sizeof node, hash) =
            (struct index_slot){hash, id + 1};
    tree->branch_count += is_branch;
    tree->nodes.items[tree->nodes.count++] = node;
    return id;
}

uint32_t call_tree_stack(struct call_tree *tree, const uint32_t *frames, size_t depth, size_t max_depth, bool truncated)
{
    size_t kept = MIN(depth, max_depth ? max_depth : STACK_MAX_DEPTH);
    uint32_t node = 0;

    if (depth == 0)
        return call_tree_child(tree, 0, call_tree_named_frame(tree, FRAME_NO_STACK));
    if (truncated || kept < depth)
        node = call_tree_child(tree, 0, call_tree_named_frame(tree, FRAME_TRUNCATED));
    while (kept > 0)
        node = call_tree_child(tree, node, frames[--kept]);
    return node;
}

bool tree_copy_init(struct tree_copy *copy, const struct call_tree *from, struct call_tree *to, struct arena *scratch)
{
    *copy = (struct tree_copy){
        .from = from,
        .to = to,
        .scratch = scratch,
        .strings = arena_array(scratch, from->strings.strings.count, sizeof(uint32_t)),
        .frames = arena_array(scratch, from->frames.count, sizeof(uint32_t)),
    };
    return copy->strings && copy->frames;
}

uint32_t tree_copy_string(struct tree_copy *copy, uint32_t string)
{
    if (string && !copy->strings[string])
        copy->strings[string] = string_table_intern(&copy->to->strings, copy->from->strings.strings.items[string]);
    return copy->strings[string];
}

static uint32_t tree_copy_mapping(struct tree_copy *copy, struct mapping mapping)
{
    mapping.file = tree_copy_string(copy, mapping.file);
    mapping.build_id = tree_copy_string(copy, mapping.build_id);
    return call_tree_mapping(copy->to, &mapping);
}

uint32_t tree_copy_frame(struct tree_copy *copy, uint32_t frame)
{
    if (copy->frames[frame])
        return copy->frames[frame];

    struct frame translated = copy->from->frames.items[frame];
    if (translated.mapping)
        translated.mapping = tree_copy_mapping(copy, copy->from->mappings.items[translated.mapping]);
    translated.name = tree_copy_string(copy, translated.name);
    translated.file = tree_copy_string(copy, translated.file);
    copy->frames[frame] = call_tree_frame(copy->to, &translated);
    return copy->frames[frame];
}

uint32_t tree_copy_node(struct tree_copy *copy, uint32_t node)
{
    const struct node *nodes = copy->from->nodes.items;

    if (!copy->nodes) /* This array is large, and a copy of only frames does without it. */
        copy->nodes = arena_array(copy->scratch, copy->from->nodes.count, sizeof *copy->nodes);
    if (!copy->nodes)
        return 0;
    /* Climb to the nearest ancestor that is already translated, and then add the nodes below it from the top down. */
    copy->path.count = 0;
    for (; node && !copy->nodes[node]; node = nodes[node].parent)
        array_add(copy->scratch, &copy->path, node);

    uint32_t translated = copy->nodes[node];
    while (copy->path.count) {
        node = copy->path.items[--copy->path.count];
        translated = call_tree_child(copy->to, translated, tree_copy_frame(copy, nodes[node].frame));
        copy->nodes[node] = translated;
    }
    return translated;
}

bool call_tree_needs_symbols(const struct call_tree *tree, size_t first_frame)
{
    for (size_t i = first_frame; i < tree->frames.count; i++)
        if (tree->frames.items[i].flags & FRAME_NEEDS_SYMBOLS)
            return true;
    return false;
}
