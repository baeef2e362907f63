/* core/call_tree.h: the stacks of a profile, stored as a tree. Stacks that start with the same frames share those
 * nodes, and a whole stack is identified by the id of its leaf's node. The stacks main > parse > read and main > draw
 * are:
 *
 *     node 0 -+- node 1 (main) -+- node 2 (parse) --- node 3 (read)
 *                               +- node 4 (draw)
 *
 * A node refers to a frame, a frame to a mapping, and both of those to strings, all by id. Each is stored only once, so
 * within one tree equal ids mean equal things. Ids of different trees are unrelated, and a tree_copy translates them.
 *
 * Id 0 of every table means "none". The functions also return it when the arena fails, so a caller may build a whole
 * tree and check the arena once. A parent's id is always lower than its children's. A forward pass over the nodes
 * therefore sees callers first, and a backward pass sees callees first.
 *
 * The arena owns all of a tree. One thread at a time may change a tree, and any number may read one that is
 * complete. */
#pragma once

#include "core/string_table.h"

/* The names of frames that stand for missing information. */
#define FRAME_TRUNCATED "[truncated]" /* The root of a stack whose outermost frames were cut off. */
#define FRAME_NO_STACK "[no stack]"   /* The only frame of a sample that has no stack. */
#define FRAME_UNKNOWN "[unknown]"     /* A frame whose function cannot be identified. */
#define FRAME_OTHER "[other]"         /* The leaf of a rare stack whose innermost frames were cut off. */

/* The most frames that a stack keeps, not counting FRAME_TRUNCATED. */
#define STACK_MAX_DEPTH 4096

/* The kernel appends this to a mapping's path when the file is deleted or replaced while the process runs. */
#define MAPPING_DELETED " (deleted)"

/* A part of a binary, as one process had it in memory. Symbolization uses it to turn an address into a file offset. */
struct mapping {
    uint64_t start, limit; /* It covers the addresses from `start` up to, but not including, `limit`. */
    uint64_t file_offset;  /* The offset in the file that is mapped at `start`. */
    /* Unless this is 0, the profile gave no build id, and symbols hold only for this run of a process. */
    uint64_t process;
    uint32_t file, build_id; /* String ids. */
};

/* Databases store these bits. */
enum frame_flag {
    FRAME_INLINED = 1,      /* The function was inlined into its caller, whose address it shares. */
    FRAME_UNSYMBOLIZED = 2, /* The frame is unsymbolized: its name was made from its address. */
    FRAME_NAME_ONLY = 4,    /* A resolver gave the name, but no file or line. Another resolver may give those. */
    /* The frame needs symbols and is in an allocation's stack, so it may turn out to be the allocator's, and be
     * dropped. */
    FRAME_ALLOCATING = 8,
};

/* A frame with either of these flags has a symbol that a resolver may yet improve. */
#define FRAME_NEEDS_SYMBOLS (FRAME_UNSYMBOLIZED | FRAME_NAME_ONLY)

/* A position in the program: a function, and the line or the address in it where those are known. */
struct frame {
    uint64_t address;    /* The address in the process, or 0 if it is unknown. */
    uint32_t name, file; /* The string ids of the function's name and of its source file. */
    uint32_t mapping;
    int32_t line, start_line; /* The frame's line and the function's first line. Either is 0 if it is unknown. */
    uint32_t flags;           /* A set of enum frame_flag. */
};

/* A node is the stack of `parent` with one more frame. */
struct node {
    uint32_t parent, frame;
};

struct call_tree {
    struct arena *arena;
    struct string_table strings;
    TABLE(struct mapping) mappings;
    TABLE(struct frame) frames;
    ARRAY(struct node) nodes; /* Node 0 is the empty stack, and the parent of every outermost frame. */
    /* Finds a node by its parent and frame. Most nodes directly follow their parent, and only the others are in it. */
    struct index branches;
    size_t branch_count;
    bool is_read_only; /* The tree was loaded without its indexes, so no frame or node may be added to it. */
};

/* The number of items of each kind in a call tree, which is also the id that the next one will get. */
struct tree_size {
    size_t strings, mappings, frames, nodes;
    size_t text_bytes; /* The strings have this length together. */
};

/* An empty tree has only the items with id 0. */
#define TREE_SIZE_EMPTY ((struct tree_size){1, 1, 1, 1})

static inline struct tree_size tree_size_of(const struct call_tree *tree)
{
    return (struct tree_size){tree->strings.strings.count, tree->mappings.count, tree->frames.count, tree->nodes.count,
                              tree->strings.text_bytes};
}

/* Makes an empty tree in `arena`. Returns false if the arena fails. */
bool call_tree_init(struct call_tree *tree, struct arena *arena);
/* Reserves capacity for about this many more frames and nodes. This only saves time. */
void call_tree_expect(struct call_tree *tree, size_t frame_count, size_t node_count);
/* Removes all nodes but 0, and keeps the frames. */
void call_tree_clear_nodes(struct call_tree *tree);
/* Makes the empty `tree` a copy of `from`, with the same ids. `from` must not be read-only. */
void call_tree_clone(struct call_tree *tree, const struct call_tree *from);

/* Each function from here to call_tree_stack() returns the id of an item, which it adds if the tree lacks it. */

uint32_t call_tree_mapping(struct call_tree *tree, const struct mapping *mapping);
uint32_t call_tree_frame(struct call_tree *tree, const struct frame *frame);
/* Returns a frame that has only a name. */
uint32_t call_tree_named_frame(struct call_tree *tree, const char *name);
/* Returns an unsymbolized frame. Its name is "FILE+0xOFFSET" or, if the mapping does not tell that, "0xADDRESS". With
 * no address either, it is FRAME_UNKNOWN. */
uint32_t call_tree_unsymbolized_frame(struct call_tree *tree, uint32_t mapping, uint64_t address, uint32_t more_flags);
/* The slow path of call_tree_child(), which is its only caller. The tree must not have the node yet. */
uint32_t call_tree_add_child(struct call_tree *tree, struct node node);

/* Returns the node for the stack of `parent` with `frame` as its new leaf. */
static inline uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t frame)
{
    const struct node node = {parent, frame}, *nodes = tree->nodes.items;

    if (parent + 1 < tree->nodes.count) { /* The newest node cannot have children yet. */
        if (memcmp(&nodes[parent + 1], &node, sizeof node) == 0)
            return parent + 1;
        uint32_t id = index_find(&tree->branches, nodes, sizeof node, &node, sizeof node);
        if (id != NO_ID)
            return id;
    }
    return call_tree_add_child(tree, node);
}

/* Returns the node of a whole stack, whose `frames` are given leaf first. It keeps the `max_depth` frames nearest the
 * leaf (0 means STACK_MAX_DEPTH). Their root is FRAME_TRUNCATED if frames were cut here, or if `truncated` says that
 * the producer cut some. An empty stack becomes FRAME_NO_STACK. */
uint32_t call_tree_stack(struct call_tree *tree, const uint32_t *frames, size_t depth, size_t max_depth,
                         bool truncated);

static inline const char *call_tree_string(const struct call_tree *tree, uint32_t id)
{
    return string_table_get(&tree->strings, id);
}

static inline const char *call_tree_frame_name(const struct call_tree *tree, uint32_t frame)
{
    return call_tree_string(tree, tree->frames.items[frame].name);
}

/* Returns the innermost frame of the stack `node`. The pointer is valid until a frame is added. */
static inline const struct frame *call_tree_leaf(const struct call_tree *tree, uint32_t node)
{
    return &tree->frames.items[tree->nodes.items[node].frame];
}

/* pprof and OTLP have one location for a function and those that it is inlined into. This returns the node that calls
 * the location whose innermost frame is the leaf of `node`. */
static inline uint32_t call_tree_location_caller(const struct call_tree *tree, uint32_t node)
{
    uint64_t address = call_tree_leaf(tree, node)->address;
    bool is_inlined;

    do {
        is_inlined = call_tree_leaf(tree, node)->flags & FRAME_INLINED;
        node = tree->nodes.items[node].parent;
    } while (node && is_inlined && call_tree_leaf(tree, node)->address == address);
    return node;
}

/* Whether any frame from `first_frame` on has FRAME_NEEDS_SYMBOLS. */
bool call_tree_needs_symbols(const struct call_tree *tree, size_t first_frame);

/* The path of a mapping's file, without MAPPING_DELETED. */
struct bytes mapping_path(const char *file);

/* Translates the ids of one tree into those of another. It copies an item when that is first asked for, together with
 * all that the item refers to, so unused parts of `from` are left behind. */
struct tree_copy {
    const struct call_tree *from; /* This tree must not grow while the copy is in use. */
    struct call_tree *to;
    struct arena *scratch;
    uint32_t *strings, *frames, *nodes; /* For each id in `from`, the id in `to`, or 0 until it is translated. */
    id_array path;                      /* Working space for tree_copy_node(). */
};

/* The copy lives in `scratch`, and needs no cleanup of its own. Returns false if that arena fails. The caller checks
 * both `scratch` and the arena of `to` when it has finished translating. */
bool tree_copy_init(struct tree_copy *copy, const struct call_tree *from, struct call_tree *to, struct arena *scratch);
/* Each of these takes an id in `from`, and returns the id of the same item in `to`. */
uint32_t tree_copy_string(struct tree_copy *copy, uint32_t string);
uint32_t tree_copy_frame(struct tree_copy *copy, uint32_t frame);
uint32_t tree_copy_node(struct tree_copy *copy, uint32_t node);
