/* decoders/pprof/stacks.h: turns the location ids of a sample into a node of the call tree. */
#pragma once

#include "core/call_tree.h"
#include "core/regex.h"
#include "decoders/options.h"
#include "decoders/pprof/reader.h"

struct pprof_stacks {
    const struct pprof_index *index;
    const struct decode_options *options;
    struct call_tree *tree;
    struct arena *scratch;
    struct regex *drop_frames, *keep_frames;
    uint32_t *strings; /* The tree's id for each of the profile's; 0 until it is needed. */
    struct frame_span {
        uint32_t first, count;
    } * spans;                /* For each location, its part of `location_frames`. */
    size_t counted_locations; /* So many at the start have the ids 1, 2, 3 and so on. */
    id_array location_frames;
    byte_array drop_verdicts; /* For each frame of the tree. */
    id_array stack;
    bool drops_allocator; /* Set by the caller, for the stacks of allocations. */
    bool has_bare_address;
};

/* Borrows its arguments. Call pprof_stacks_release() even if this fails. */
bool pprof_stacks_init(struct pprof_stacks *stacks, const struct pprof_index *index,
                       const struct decode_options *options, struct call_tree *tree, struct arena *scratch,
                       struct error *err);
void pprof_stacks_release(struct pprof_stacks *stacks);
/* `string` is an index that is in range. */
uint32_t pprof_stacks_string(struct pprof_stacks *stacks, int64_t string);
/* The tree's id for the mapping with this id in the profile, or 0. */
uint32_t pprof_stacks_mapping(struct pprof_stacks *stacks, uint64_t id);
bool pprof_stacks_node(struct pprof_stacks *stacks, const struct pprof_sample *sample, uint32_t *node,
                       struct error *err);
