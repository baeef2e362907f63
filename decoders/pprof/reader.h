/* decoders/pprof/reader.h: everything in a profile but its samples. Producers write fields in any order, so this takes a
 * pass of its own. It borrows the input, and lives in the decoder's arena. */
#pragma once

#include "core/table.h"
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
