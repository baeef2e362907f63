/* tests/faults/audit.h: reads a database that a fault test has left, and fails the test unless it is valid. */
#pragma once

#include "core/gap.h"
#include "tests/faults/producers.h"

/* What the database holds. */
struct audit {
    int64_t amounts[WORK_MAX_COUNT]; /* This much is stored of each piece of work, by its number. */
    /* It covers every sample's series, window, thread and stack. The order of samples and sealing do not change it. */
    uint64_t content_hash;
    int64_t sealed_count, thinned_count; /* The database has this many blocks, and this many of them are thinned. */
    bool is_upgraded;                    /* No table of format 1 is left. */
    gap_array gaps;
};

/* A database is valid if SQLite's integrity check passes, no row is an orphan, every value is positive, and the SQL
 * views give the totals that the commands read. The gaps live in `arena`. */
void audit_database(const char *path, struct arena *arena, struct audit *audit);

/* Makes an empty folder, in /dev/shm if possible, because the tests write thousands of databases. */
const char *scratch_folder_make(struct arena *arena);
void scratch_folder_remove(const char *path);
void scratch_file_write(const char *path, struct bytes content);
/* Sets the file's modification time, which dates an imported profile that states no time of its own. */
void scratch_file_set_time(const char *path, int64_t time_ms);
struct bytes scratch_file_read(const char *path, struct arena *arena);
