/* decoders/legacy/records.h: what every legacy format is parsed into: stacks of addresses with values, and a memory
 * map. It is private to this folder. All of it lives in the scratch arena of one legacy_read(), and its text points
 * into the input. */
#pragma once

#include "core/scanner.h"
#include "decoders/options.h"
#include "decoders/pprof/events.h"

#define LEGACY_MAX_VALUES 4

/* A frame with its symbol, which only Go's text provides. */
struct legacy_frame {
    uint64_t address, function_start;
    struct bytes name, file;
    int64_t line;
};

/* One stack and its values. If it has frames, they are used in place of its addresses. */
struct legacy_record {
    int64_t values[LEGACY_MAX_VALUES];
    size_t first_address, depth;     /* They give its part of `addresses`, leaf first. */
    size_t first_frame, frame_count; /* They give its part of `frames`, leaf first. */
    struct bytes labels;             /* It is a JSON object, or empty. */
};

struct legacy_mapping {
    uint64_t start, limit, file_offset;
    struct bytes file, build_id;
};

struct legacy {
    struct arena *arena;
    const struct decode_options *options;
    struct bytes rest; /* It is the part of the input that has not been parsed yet. */
    size_t line_number;

    struct sample_type types[LEGACY_MAX_VALUES], period_type;
    size_t type_count, default_type;
    int64_t period, duration_ms;
    bool counts_are_estimates;
    ARRAY(struct legacy_record) records;
    ARRAY(uint64_t) addresses; /* A return address has had 1 subtracted, so that it lies in the call. */
    ARRAY(struct legacy_frame) frames;
    ARRAY(struct legacy_mapping) mappings; /* Only those with code from a file are kept, sorted by address. */
    int64_t program_inode;                 /* It is the inode of the first such mapping in the input, or 0. */
};

/* Sets two columns, from `first` on, to the pprof sample types of the counts and the values of `event`. */
void legacy_set_types(struct legacy *legacy, size_t first, const char *event, const char *unit);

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

/* Whether `line` is the first line of the memory map. */
bool legacy_starts_maps(struct bytes line);
/* Fills `legacy->mappings`. Lines that are not mappings are ignored. */
void legacy_parse_maps(struct legacy *legacy, struct bytes text);
/* Returns the mapping that holds `address`, or NULL. */
const struct legacy_mapping *legacy_find_mapping(const struct legacy *legacy, uint64_t address);
