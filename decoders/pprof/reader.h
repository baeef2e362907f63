/* decoders/pprof/reader.h: the two helpers of pprof.c, which are private to this folder. The index (index.c) holds
 * everything in a profile but its samples. The stacks (stacks.c) turn a sample's location ids into a node of the call
 * tree. Both borrow the input, and live in the scratch arena of one pprof_read(). */
#pragma once

#include "core/call_tree.h"
#include "core/regex.h"
#include "core/table.h"
#include "decoders/options.h"
#include "decoders/pprof/decoder.h"

#define PPROF_MAX_SAMPLE_TYPES 32
#define PPROF_MAX_LINES_PER_LOCATION 1024

struct indexed_location {
    uint64_t id, mapping_id, address;
    uint32_t first_line, line_count; /* They give its part of the index's `lines`. */
};

struct pprof_index {
    ARRAY(struct bytes) strings;
    ARRAY(struct pprof_value_type) sample_types;
    TABLE(struct pprof_mapping) mappings;
    TABLE(struct pprof_function) functions;
    TABLE(struct indexed_location) locations;
    ARRAY(struct pprof_line) lines;
    struct pprof_value_type period_type;
    /* This holds the fields that are one number, by tag. If a field comes several times, the last value stays. */
    int64_t numbers[PPROF_DOC_URL + 1];
};

/* Builds the index in the decoder's arena. On success every line's function is defined or 0, and every string index is
 * in range, except those of PPROF_COMMENT and PPROF_DOC_URL. */
bool pprof_index_build(struct pprof_index *index, struct pprof_decoder *decoder, struct bytes input, struct error *err);

static inline bool pprof_index_has_string(const struct pprof_index *index, int64_t string)
{
    return (uint64_t)string < index->strings.count;
}

/* Returns the position of the item with this id in one of the index's tables, or NO_ID. Most producers number their
 * items from 1, so that position is tried before the hash. */
#define pprof_index_find(table, wanted_id)                                             \
    ((wanted_id)-1 < (table)->count && (table)->items[(wanted_id)-1].id == (wanted_id) \
         ? (uint32_t)((wanted_id)-1)                                                   \
         : table_find(table, &(wanted_id)))

struct pprof_stacks {
    const struct pprof_index *index;
    const struct decode_options *options;
    struct call_tree *tree;
    struct arena *scratch;
    struct regex *drop_frames, *keep_frames;
    uint32_t *strings; /* It has the tree's id for each string of the profile, or 0 until that is needed. */
    struct frame_span {
        uint32_t first, count;
    } * spans;                   /* Each location has a part of `location_frames`, which is empty until it is needed. */
    size_t sequential_locations; /* This many locations at the start have the ids 1, 2, 3 and so on. */
    id_array location_frames;
    byte_array drop_decisions; /* It caches, for each frame of the tree, whether the frame is dropped. */
    id_array stack;            /* It holds the frames of the current sample, leaf first. */
    bool drops_allocator;      /* The caller sets it if the samples are allocations, to drop the allocator's frames. */
    bool has_bare_address;     /* Some location so far has had no symbol. */
};

/* Borrows its arguments. Call pprof_stacks_release() even if this fails. */
bool pprof_stacks_init(struct pprof_stacks *stacks, const struct pprof_index *index,
                       const struct decode_options *options, struct call_tree *tree, struct arena *scratch,
                       struct error *err);
void pprof_stacks_release(struct pprof_stacks *stacks);
/* Returns the tree's id for a string of the profile. The index `string` must be in range. */
uint32_t pprof_stacks_string(struct pprof_stacks *stacks, int64_t string);
/* Returns the tree's id for the mapping that has this id in the profile, or 0 if there is none. */
uint32_t pprof_stacks_mapping(struct pprof_stacks *stacks, uint64_t id);
/* Adds the sample's stack to the tree, and sets `node` to its leaf. */
bool pprof_stacks_node(struct pprof_stacks *stacks, const struct pprof_sample *sample, uint32_t *node,
                       struct error *err);
