/* decoders/pprof/fields.h: the top-level fields of profile.proto, as the streaming decoder and encoder exchange them.
 *
 * A profile is one protocol buffer message. A sample has one value for each sample type, and lists the ids of its
 * locations. A location is an address in a mapping, with one line for each function that is inlined there. All text is
 * in one string table, and an int64_t that stands for text is an index into it. */
#pragma once

#include "core/bytes.h"

/* The field numbers of the Profile message. */
enum pprof_tag {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE,
    PPROF_MAPPING,
    PPROF_LOCATION,
    PPROF_FUNCTION,
    PPROF_STRING,
    PPROF_DROP_FRAMES,
    PPROF_KEEP_FRAMES,
    PPROF_TIME_NANOS,
    PPROF_DURATION_NANOS,
    PPROF_PERIOD_TYPE,
    PPROF_PERIOD,
    PPROF_COMMENT,
    PPROF_DEFAULT_SAMPLE_TYPE,
    PPROF_DOC_URL,
    PPROF_FAST_LOCATION, /* This is not a number on the wire, but a cheaper view of PPROF_LOCATION. */
};

/* The low three bits of a field's key, which say how its value is written. WIRE_BYTES is a length and that many
 * bytes. */
enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

/* A flat message is one whose fields are all varints. It can also be accessed as an array, in which `numbers[0]` is
 * field 1 and so on. That lets one loop decode or encode all such messages. */

struct pprof_value_type {
    union {
        struct {
            int64_t type, unit;
        };
        uint64_t numbers[2];
    };
};

struct pprof_label {
    union {
        struct {
            int64_t key, str, num, num_unit;
        };
        uint64_t numbers[4];
    };
};

struct pprof_mapping {
    union {
        struct {
            uint64_t id, memory_start, memory_limit, file_offset;
            int64_t filename, build_id;
            uint64_t has_functions, has_filenames, has_line_numbers, has_inline_frames;
        };
        uint64_t numbers[10];
    };
};

struct pprof_line {
    union {
        struct {
            uint64_t function_id;
            int64_t line, column;
        };
        uint64_t numbers[3];
    };
};

struct pprof_function {
    union {
        struct {
            uint64_t id;
            int64_t name, system_name, filename, start_line;
        };
        uint64_t numbers[5];
    };
};

struct pprof_sample {
    const uint64_t *location_ids; /* The leaf comes first. */
    const int64_t *values;
    const struct pprof_label *labels;
    size_t location_count, value_count, label_count;
};

struct pprof_location {
    uint64_t id, mapping_id, address;
    const struct pprof_line *lines; /* The innermost inlined function comes first. */
    size_t line_count;
    bool is_folded;
};

/* The ids in a location, and its encoded bytes, from which it can be written again unchanged. */
struct pprof_fast_location {
    uint64_t id;
    const uint64_t *function_ids;
    size_t function_count;
    struct bytes raw;
};

struct pprof_field {
    enum pprof_tag tag;
    union {
        struct pprof_value_type value_type; /* It serves PPROF_SAMPLE_TYPE and PPROF_PERIOD_TYPE. */
        struct pprof_sample sample;
        struct pprof_mapping mapping;
        struct pprof_location location;
        struct pprof_fast_location fast_location;
        struct pprof_function function;
        struct bytes string;
        int64_t number; /* It serves all other tags. Each comment is a field of its own, even if they came packed. */
    };
};
