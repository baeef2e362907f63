/* storage/usage.h: the space that each service takes in each tier, for `stackwell status`. */
#pragma once

#include "core/sqlite.h"
#include "storage/policy.h"

/* storage/sql/segments.sql uses these numbers. */
enum tier { TIER_PLAIN, TIER_SEALED, TIER_THINNED, TIER_COUNT };

/* The bytes of blocks are exact, and those of rows are estimates. */
struct tier_usage {
    int64_t block_bytes, row_bytes; /* The rows of a sealed or thinned segment are its summary. */
    int64_t hours;
    struct time_range span; /* It is valid only if there are any hours. */
};

struct service_usage {
    const char *service;
    struct tier_usage tiers[TIER_COUNT];
    struct time_range span;
    int64_t covered_ms; /* It is the sum, over its hours, of the time from the first of an hour's data to the last. */
};

typedef ARRAY(struct service_usage) service_usage_array;

struct usage {
    int64_t used_bytes; /* This is the size of the main file without its free pages. */
    bool has_policy;    /* A daemon has stored `policy`. Otherwise that is the default. */
    struct storage_policy policy;
    service_usage_array services;
    service_usage_array collected; /* It has only the hours whose data all came through a daemon. */
    bool is_format_1;              /* No writer has migrated the file yet. */
    int64_t unconverted_count;     /* The upgrade from format 1 has this many segments left to convert. */
};

/* Does the work of reader_usage(). Failures are recorded in `db` or `arena`. */
struct usage usage_read(struct database *db, struct arena *arena);
