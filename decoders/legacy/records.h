/* decoders/legacy/records.h: what all legacy formats come to: stacks of addresses with values, and a memory map. Each
 * format's parser fills this in, and it is then translated to profile.proto, so that both mean the same from there on.
 * Private to this folder. */
#pragma once

#include "core/scanner.h"
#include "decoders/options.h"
#include "decoders/pprof/events.h"

#define LEGACY_MAX_VALUES 4

/* Go also names its frames. The text is the input's. */
struct legacy_frame {
    uint64_t address, function_start;
    struct bytes name, file;
    int64_t line;
};

struct legacy_record {
    int64_t values[LEGACY_MAX_VALUES];
    size_t first_address, depth; /* Leaf first. */
    size_t first_frame, frame_count;
    struct bytes labels; /* A JSON object, or empty. */
};

struct legacy_mapping {
    uint64_t start, limit, file_offset;
    struct bytes file, build_id;
};

struct legacy {
    struct arena *arena;
    const struct decode_options *options;
    struct bytes rest; /* Of the input. */
    size_t line_number;

    struct sample_type types[LEGACY_MAX_VALUES], period_type;
    size_t type_count, default_type;
    int64_t period, duration_ms;
    bool counts_are_estimates;
    ARRAY(struct legacy_record) records;
    ARRAY(uint64_t) addresses; /* Of instructions: a return address has had 1 taken off. */
    ARRAY(struct legacy_frame) frames;
    ARRAY(struct legacy_mapping) mappings; /* Those with code from a file, in order. */
    int64_t program_inode;
};

/* Each format has a test of how its input starts, and a parser of `rest`. */
bool legacy_is_cpu(struct bytes start);
bool legacy_parse_cpu(struct legacy *legacy, struct error *err);
bool legacy_is_heap(struct bytes start);
bool legacy_parse_heap(struct legacy *legacy, struct error *err);
bool legacy_is_jemalloc(struct bytes start);
bool legacy_parse_jemalloc(struct legacy *legacy, struct error *err);
bool legacy_is_contention(struct bytes start);
bool legacy_parse_contention(struct legacy *legacy, struct error *err);
bool legacy_is_count(struct bytes start);
bool legacy_parse_count(struct legacy *legacy, struct error *err);

/* maps.c */

bool legacy_starts_maps(struct bytes line);
/* Lines that are no mapping are passed over. */
void legacy_parse_maps(struct legacy *legacy, struct bytes text);
/* NULL if none holds it. */
const struct legacy_mapping *legacy_find_mapping(const struct legacy *legacy, uint64_t address);
