/* storage/replacement.h: notices that the database was deleted, renamed, replaced or truncated under an open store.
 * SQLite itself would go on writing to files that nobody can read. It is private to this folder. Calls block. */
#pragma once

#include <sys/stat.h>

#include "storage/migrations.h"
#include "storage/store.h"

/* What the store knows of the files that its connection has open. All zeros means nothing. */
struct known_files {
    struct stat main, index; /* Only their identities are used. The index is the log's "-shm" file. */
    uint8_t header[DATABASE_HEADER_BYTES];
    int64_t committed_bytes; /* The database had this size at the store's latest commit, counting the log's pages. */
    int64_t least_bytes;     /* No checkpoint makes the main file smaller than this. */
};

struct replacement {
    struct known_files known;
    int64_t oldest_ms;     /* The file's history begins here. */
    int64_t oldest_gap_ms; /* At the daemon's first commit, no gap began before this. It is set if `has_read_gaps`. */
    bool has_read_gaps;
    int64_t last_cursor_id; /* No forwarding cursor of the file has had a higher id. */

    /* This says what has happened to the previous file, until a gap in the new one records it. Otherwise it is NULL. */
    const char *cause;
    /* The file at the path has looked like this since `unchanged_since_ms`, by the monotonic clock. */
    struct stat new_file;
    int64_t unchanged_since_ms;
};

/* Call this as soon as the connection has opened the main file. Returns false if that is not the file of the previous
 * connection, and may not be used yet. */
bool replacement_watch(struct store *store, struct error *err);
/* Compares the files at the store's path with those that it has open. If they differ, this closes the connection
 * without harm to either. Returns false if that is not possible yet. Call it outside a transaction, after
 * wal_take_turn(). */
bool replacement_check(struct store *store, struct error *err);
/* Returns whether the store may connect to the file at its path. After a replacement only a daemon may, and only when
 * that file has stopped changing. */
bool replacement_allows_connecting(struct store *store, struct error *err);
/* Deletes the side files at the store's path, if they are still those of its connection. */
void replacement_delete_side_files(struct store *store);

/* Call this in a daemon's first task in each file. If the file has replaced another, this records the gap. */
void replacement_record(struct store *store);
/* Call these just before each COMMIT, and after one that has succeeded. */
void replacement_prepare_commit(struct store *store);
void replacement_finish_commit(struct store *store);
