/* Reads a database that a fault test has left, and fails the test unless it is sound. */
#pragma once

#include "core/gap.h"
#include "tests/faults/producers.h"

struct audit {
    int64_t amounts[WORK_MAX_COUNT]; /* By the number of the work. */
    uint64_t content_hash;           /* Of every sample's series, window, thread and stack, in any order and tier. */
    int64_t sealed_count;
    gap_array gaps;
};

/* Sound means: the integrity check passes, no row is an orphan, no value is negative, and SQL has the totals that the
 * commands read. The gaps live in `arena`. */
void audit_database(const char *path, struct arena *arena, struct audit *audit);

/* A new, empty folder, in memory if the system has such a place. */
const char *scratch_folder_make(struct arena *arena);
void scratch_folder_remove(const char *path);
