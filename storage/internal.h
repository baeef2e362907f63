/* storage/internal.h: what the files of this folder share. */
#pragma once

#include <stdatomic.h>

#include "core/times.h"
#include "storage/database.h"
#include "storage/health.h"
#include "storage/segments.h"
#include "storage/sql.h"
#include "storage/store.h"

struct store {
    struct database db;
    struct segment_cache segments;
    atomic_int lock_wait_ms;
    bool in_memory, uses_wal;
    char name[]; /* For messages. */
};

/* The end of the hour (H, H + 1h] that a window ending at `end_ms` belongs to, in Unix seconds. */
static inline int64_t hour_end_of(int64_t end_ms)
{
    return divide_up(end_ms, HOUR_MS) * (HOUR_MS / SECOND_MS);
}

/* Renames the threads and label values of `profile` that are past the hour's limits, and leaves it normalized. */
bool cardinality_limit(struct database *db, struct profile *profile, struct string_list sample_labels,
                       struct error *err);

target_status_array health_read_targets(struct database *db, struct arena *arena);
