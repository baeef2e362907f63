/* storage/replacement.c: before each transaction, the files at the path are compared with those that the connection has
 * open. A file that was deleted or renamed shows by its inode, and one that was truncated or copied over by its size
 * and its header.
 *
 * The danger is the write-ahead log. SQLite applies whatever log it finds beside a database, so the old file's log must
 * be gone before the new file is opened, and must never be checkpointed into it. */
#include "storage/replacement.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "core/files.h"
#include "core/log.h"
#include "storage/internal.h"
#include "storage/sql.h"

/* A file that is being copied into place is left alone until it has not changed for this long. */
#define SETTLE_MS 500

enum change { CHANGE_NONE, CHANGE_MOVED, CHANGE_OVERWRITTEN, CHANGE_SIDE_FILES };

struct side_path {
    char text[PATH_MAX];
};

static struct side_path side_path(const struct store *store, const char *suffix)
{
    struct side_path path;

    snprintf(path.text, sizeof path.text, "%s%s", sqlite3_db_filename(store->db.connection, "main"), suffix);
    return path;
}

/* Returns whether `path` is known to lead to another file than `known`, or to none. */
static bool is_gone_or_replaced(const char *path, const struct stat *known)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR;
    return !file_is_same(&status, known);
}

static bool log_is_gone_or_replaced(const struct store *store)
{
    struct stat log;

    return fstat(store->log.fd, &log) == 0 && is_gone_or_replaced(side_path(store, "-wal").text, &log);
}

static bool index_is_gone_or_replaced(struct store *store)
{
    struct stat *index = &store->replacement.known.index;
    struct side_path path = side_path(store, "-shm");

    if (!index->st_ino && stat(path.text, index) != 0)
        return errno == ENOENT;
    return is_gone_or_replaced(path.text, index);
}

static void note_replacement(struct store *store, const char *cause)
{
    store->replacement.cause = cause;
    store->replacement.new_file = (struct stat){0};
    if (store->is_daemon)
        log_warning("database %s: it was %s; collection goes on in the file at that path", store->name, cause);
}

bool replacement_watch(struct store *store, struct error *err)
{
    struct known_files *known = &store->replacement.known;
    struct stat before = known->main;

    *known = (struct known_files){0};
    if (store->in_memory || stat(store->name, &known->main) != 0)
        return true;
    /* The file can go while the store has no connection, as when `rm` has taken its log first. The empty file that
     * SQLite then makes may even get the same inode. */
    bool is_same = file_is_same(&known->main, &before) && known->main.st_size;
    if (is_same || !before.st_ino || !store->has_started || store->replacement.cause)
        return true;
    note_replacement(store, "deleted or replaced");
    return replacement_allows_connecting(store, err);
}

/* Returns whether something other than SQLite has rewritten the main file. It is read through SQLite's descriptor,
 * because closing another one would drop the connection's locks. */
static bool is_overwritten(struct store *store)
{
    struct known_files *known = &store->replacement.known;
    sqlite3_file *file = store_main_file(store);
    uint8_t header[DATABASE_HEADER_BYTES];
    sqlite3_int64 bytes;

    if (file->pMethods->xFileSize(file, &bytes) != SQLITE_OK)
        return false;
    if (bytes < DATABASE_HEADER_BYTES)
        return known->committed_bytes;
    if (file->pMethods->xRead(file, header, sizeof header, 0) != SQLITE_OK)
        return false;

    struct database_header before = database_header_of(known->header), now = database_header_of(header);
    /* VACUUM may shrink the file, and it raises the schema's version. A copy that `.backup` has made starts that anew.
     * Only the exclusive store shrinks the file otherwise, so only that one knows how far. */
    if (store->is_exclusive && bytes < known->least_bytes && now.schema_version <= before.schema_version)
        return true;
    if (!now.is_sqlite) {
        store->is_damaged |= before.is_sqlite;
        return false;
    }
    /* No connection can leave WAL mode while another has the log open. */
    if (store->log.has_turn && before.uses_wal && (!now.uses_wal || now.schema_version < before.schema_version))
        return true;
    memcpy(known->header, header, sizeof header);
    known->least_bytes = MIN(bytes, known->committed_bytes);
    return false;
}

static enum change find_change(struct store *store)
{
    if (is_gone_or_replaced(store->name, &store->replacement.known.main))
        return CHANGE_MOVED;
    if (is_overwritten(store))
        return CHANGE_OVERWRITTEN;
    return store->log.has_turn && (log_is_gone_or_replaced(store) || index_is_gone_or_replaced(store))
               ? CHANGE_SIDE_FILES
               : CHANGE_NONE;
}

void replacement_delete_side_files(struct store *store)
{
    if (store->log.fd < 0)
        return;
    if (!log_is_gone_or_replaced(store))
        unlink(side_path(store, "-wal").text);
    if (!index_is_gone_or_replaced(store))
        unlink(side_path(store, "-shm").text);
}

/* Makes sure that no other connection has the main file open, until this one closes. Another one would go on with the
 * old log, and one in this process would even hand the old index on to the next connection. */
static bool exclude_others(struct store *store, struct error *err)
{
    sqlite3_file *file = store_main_file(store);
    sqlite3_int64 bytes;

    if (!store->log.has_turn || file->pMethods->xLock(file, SQLITE_LOCK_EXCLUSIVE) == SQLITE_OK)
        return true;
    file->pMethods->xUnlock(file, SQLITE_LOCK_SHARED);
    /* An empty file holds nothing, so a new one may take its place, and the others keep the old. */
    if (file->pMethods->xFileSize(file, &bytes) == SQLITE_OK && bytes == 0 && unlink(side_path(store, "").text) == 0)
        return true;
    return error_set(err, ERROR_SYSTEM, "close the other programs that have it open, so that it can be opened anew");
}

static const char *cause_of(const struct store *store, enum change change)
{
    if (change == CHANGE_OVERWRITTEN)
        return "truncated or overwritten";
    return access(store->name, F_OK) == 0 ? "replaced by another file" : "deleted or moved away";
}

bool replacement_check(struct store *store, struct error *err)
{
    enum change change = store->in_memory ? CHANGE_NONE : find_change(store);
    struct error ignored;

    if (change == CHANGE_NONE)
        return true;
    /* Unless the main file was overwritten, the log still belongs to it, and is written back into it. */
    if (change == CHANGE_SIDE_FILES) {
        if (!wal_checkpoint(store, err) || !exclude_others(store, err))
            return error_wrap(err, "its -wal or -shm file was deleted");
        log_warning("database %s: its -wal or -shm file was deleted; nothing is lost, but do not delete them",
                    store->name);
    } else if (change == CHANGE_MOVED) {
        wal_checkpoint(store, &ignored);
    } else if (!exclude_others(store, err)) {
        return error_wrap(err, "it was %s", cause_of(store, change));
    }
    if (change != CHANGE_SIDE_FILES)
        note_replacement(store, cause_of(store, change));
    replacement_delete_side_files(store);
    store_disconnect(store);
    return true;
}

bool replacement_allows_connecting(struct store *store, struct error *err)
{
    struct replacement *replacement = &store->replacement;
    const struct stat *before = &replacement->new_file;
    struct stat now;

    if (!replacement->cause)
        return true;
    if (!store->is_daemon)
        return error_set(err, ERROR_SYSTEM, "it was %s while it was in use", replacement->cause);
    if (stat(store->name, &now) != 0)
        return true;
    if (now.st_ino != before->st_ino || now.st_size != before->st_size)
        replacement->unchanged_since_ms = time_monotonic_ms();
    replacement->new_file = now;
    return time_monotonic_ms() - replacement->unchanged_since_ms >= SETTLE_MS ||
           error_set(err, ERROR_SYSTEM, "it was %s, and may still be changing", replacement->cause);
}

void replacement_record(struct store *store)
{
    const struct replacement *replacement = &store->replacement;
    struct database *db = task_db(store);
    int64_t now_ms = time_now_ms();
    char detail[160];

    if (!replacement->cause)
        return;
    /* A backup has the history up to its newest window. An empty file has none of it. */
    int64_t newest_ms = store_find_newest_window_ms(store, now_ms);
    /* The old file's gaps are lost too, and those that retention had left may have begun before its first window. */
    int64_t kept_from_ms = store->policy.retention_ms ? now_ms - store->policy.retention_ms : 0;
    int64_t oldest_ms = MIN(replacement->oldest_ms, MAX(replacement->oldest_gap_ms, kept_from_ms));
    snprintf(detail, sizeof detail, "the database was %s, so what had been stored for this time may be missing",
             replacement->cause);
    store_add_gap(store, &(struct gap){.start_ms = newest_ms ? newest_ms : oldest_ms,
                                       .end_ms = now_ms,
                                       .service = GAP_ALL_SERVICES,
                                       .instance = "",
                                       .reason = GAP_DATABASE_REPLACED,
                                       .count = 1,
                                       .detail = detail});
    outbox_renumber_cursors(db, replacement->last_cursor_id);
}

void replacement_prepare_commit(struct store *store)
{
    struct replacement *replacement = &store->replacement;
    sqlite3_stmt *row = db_start(&store->db, sql_describe_file, NULL);

    if (!db_step(&store->db, row))
        return;
    store->uncommitted.database_bytes = sqlite3_column_int64(row, 0);
    if (sqlite3_column_type(row, 1) != SQLITE_NULL)
        replacement->oldest_ms = db_time_ms(row, 1);
    replacement->last_cursor_id = MAX(replacement->last_cursor_id, sqlite3_column_int64(row, 2));
    sqlite3_reset(row);
    if (store->is_daemon && !replacement->has_read_gaps) {
        replacement->oldest_gap_ms = DB_INTEGER(&store->db, "SELECT 1000 * coalesce(min(start_time), :now) FROM _gap",
                                                TIME(":now", time_now_ms()));
        replacement->has_read_gaps = !store->db.failed;
    }
}

void replacement_finish_commit(struct store *store)
{
    struct replacement *replacement = &store->replacement;
    int64_t committed_bytes = store->uncommitted.database_bytes;

    replacement->known.committed_bytes = committed_bytes;
    replacement->known.least_bytes = MIN(replacement->known.least_bytes, committed_bytes);
    if (replacement->cause)
        store->replacement_count++;
    replacement->cause = NULL;
}
