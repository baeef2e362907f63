/* decoders/otlp/stacks.h: turns the stacks of an OTLP dictionary into nodes of call trees. One dictionary serves all
 * the profiles of a message, and each tree gets only what its own samples use. It is private to this folder. Failures
 * show in the scratch arena, or in that of the tree. */
#pragma once

#include "decoders/options.h"
#include "decoders/otlp/request.h"

/* What an entry of the dictionary has become in the tree with that number. */
struct otlp_translated {
    uint32_t tree_number;
    uint32_t first, count; /* A stack is the node `first`. A location is that span of `location_frames`. */
};

struct otlp_stacks {
    const Otlp__Dictionary *dictionary;
    const struct decode_options *options;
    struct arena *scratch;
    struct otlp_translated *stacks, *locations;

    /* These belong to the current tree. */
    struct call_tree *tree;
    uint32_t tree_number;
    bool marks_allocating; /* Unsymbolized frames get FRAME_ALLOCATING. */
    id_array location_frames, frames;
    byte_array name;
};

/* Borrows its arguments. Returns false if `scratch` fails. */
bool otlp_stacks_init(struct otlp_stacks *stacks, const Otlp__Dictionary *dictionary,
                      const struct decode_options *options, struct arena *scratch);
/* Goes on with another tree. With `measures_memory`, its stacks end in an allocator. */
void otlp_stacks_begin(struct otlp_stacks *stacks, struct call_tree *tree, bool measures_memory);
/* Returns the node of the stack at a valid position. */
uint32_t otlp_stacks_node(struct otlp_stacks *stacks, int32_t position);
