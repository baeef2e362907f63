/* core/call_tree.h: stacks as paths in a tree, with their frames, mappings and strings each stored once.
 *
 * Id 0 of every table means "none", and is what the functions return once the arena has failed. A parent's id is lower
 * than its children's, so one pass in either direction visits the tree in order. */
#pragma once

#include "core/string_table.h"

#define FRAME_TRUNCATED "[truncated]"
#define FRAME_NO_STACK "[no stack]"
#define FRAME_UNKNOWN "[unknown]"

/* The most frames that a stack keeps, not counting FRAME_TRUNCATED. */
#define STACK_MAX_DEPTH 4096

/* The kernel adds this to a path when a deploy replaces the file under a process that runs on. */
#define MAPPING_DELETED " (deleted)"

/* Part of a binary, as one process had it in memory. */
struct mapping {
    uint64_t start, limit, file_offset;
    uint64_t process; /* Unless 0, the profile gave no build id, and names hold for this run of a process alone. */
    uint32_t file, build_id;
};

enum frame_flag {
    FRAME_INLINED = 1,    /* Into its caller, whose address it shares. */
    FRAME_UNRESOLVED = 2, /* The name was made from the address. */
    FRAME_NAME_ONLY = 4,  /* A resolver gave its name, but no lines. Another may yet give more. */
    FRAME_ALLOCATING = 8, /* With either of those two, in the stack of an allocation: it may be the allocator's. */
};

/* A frame with either of these flags has a symbol that a resolver may yet improve. */
#define FRAME_NEEDS_SYMBOLS (FRAME_UNRESOLVED | FRAME_NAME_ONLY)

struct frame {
    uint64_t address; /* In the process; 0 if unknown. */
    uint32_t name, file, mapping;
    int32_t line, start_line;
    uint32_t flags;
};

struct node {
    uint32_t parent, frame;
};

struct call_tree {
    struct arena *arena;
    struct string_table strings;
    TABLE(struct mapping) mappings;
    TABLE(struct frame) frames;
    ARRAY(struct node) nodes; /* Node 0 is above all roots. */
    /* A new stack's nodes are added in a row, so most are the child of the one before. Only the others are indexed. */
    struct index branches;
    size_t branch_count;
    bool is_read_only; /* Its frames and nodes were appended with no index, so none may be added. */
};

/* Everything lives in `arena`. False if that fails. */
bool call_tree_init(struct call_tree *tree, struct arena *arena);
/* For a tree that is about to take in all of another. */
void call_tree_expect(struct call_tree *tree, size_t frame_count, size_t node_count);
/* Makes `tree`, which is new, the same as `from`, which is not read-only, ids and all. */
void call_tree_clone(struct call_tree *tree, const struct call_tree *from);
uint32_t call_tree_mapping(struct call_tree *tree, const struct mapping *mapping);
uint32_t call_tree_frame(struct call_tree *tree, const struct frame *frame);
/* A frame that has only a name. */
uint32_t call_tree_named_frame(struct call_tree *tree, const char *name);
/* A frame with no symbol, named "module+0xOFFSET", or "0xADDRESS" if there is no module. */
uint32_t call_tree_unresolved_frame(struct call_tree *tree, uint32_t mapping, uint64_t address, uint32_t more_flags);
/* For call_tree_child(). */
uint32_t call_tree_add_child(struct call_tree *tree, struct node node);

static inline uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t frame)
{
    const struct node node = {parent, frame}, *nodes = tree->nodes.items;

    if (parent + 1 < tree->nodes.count) {
        if (memcmp(&nodes[parent + 1], &node, sizeof node) == 0)
            return parent + 1;
        uint32_t id = index_find(&tree->branches, nodes, sizeof node, &node, sizeof node);
        if (id != NO_ID)
            return id;
    }
    return call_tree_add_child(tree, node);
}

/* The node of a stack that is given leaf first. Keeps `max_depth` frames at the leaf end (0 means STACK_MAX_DEPTH),
 * under FRAME_TRUNCATED if any were cut, here or before. An empty stack is FRAME_NO_STACK. */
uint32_t call_tree_stack(struct call_tree *tree, const uint32_t *frames, size_t depth, size_t max_depth,
                         bool truncated);

static inline const char *call_tree_string(const struct call_tree *tree, uint32_t id)
{
    return string_table_get(&tree->strings, id);
}

static inline const struct frame *call_tree_leaf(const struct call_tree *tree, uint32_t node)
{
    return &tree->frames.items[tree->nodes.items[node].frame];
}

/* Whether any frame from `first_frame` on has FRAME_NEEDS_SYMBOLS. */
bool call_tree_needs_symbols(const struct call_tree *tree, size_t first_frame);

/* The path of a mapping's file, without MAPPING_DELETED. */
struct bytes mapping_path(const char *file);

/* Translates the ids of one tree into those of another, adding only what is asked for. */
struct tree_copy {
    const struct call_tree *from; /* Must not grow meanwhile. */
    struct call_tree *to;
    struct arena *scratch;
    uint32_t *strings, *frames, *nodes; /* 0 until translated. */
    id_array path;
};

bool tree_copy_init(struct tree_copy *copy, const struct call_tree *from, struct call_tree *to, struct arena *scratch);
uint32_t tree_copy_string(struct tree_copy *copy, uint32_t string);
uint32_t tree_copy_frame(struct tree_copy *copy, uint32_t frame);
uint32_t tree_copy_node(struct tree_copy *copy, uint32_t node);
