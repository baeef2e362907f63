/* decoders/pprof/reader.h: everything in a profile but its samples. Producers write fields in any order, so this takes
 * a pass of its own. It borrows the input, and lives in the decoder's arena. */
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
    uint32_t first_line, line_count;
};

struct pprof_index {
    ARRAY(struct bytes) strings;
    ARRAY(struct pprof_value_type) sample_types;
    TABLE(struct pprof_mapping) mappings;
    TABLE(struct pprof_function) functions;
    TABLE(struct indexed_location) locations;
    ARRAY(struct pprof_line) lines;
    struct pprof_value_type period_type;
    int64_t numbers[PPROF_DOC_URL + 1]; /* The fields that are one number, by tag. */
};

/* On success every string index in `index` is in range, and every line's function is defined or 0. */
bool pprof_index_build(struct pprof_index *index, struct pprof_decoder *decoder, struct bytes input, struct error *err);

static inline bool pprof_index_has_string(const struct pprof_index *index, int64_t string)
{
    return (uint64_t)string < index->strings.count;
}

/* Where the item with this id is in one of the tables, or NO_ID. Most producers count from 1, which spares the hash. */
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
