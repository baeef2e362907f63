/* Keeps the write-ahead log within its part of max_size, and syncs it on request. */
#include <stdio.h>
#include <sys/stat.h>

#include "storage/internal.h"

#define PAGE_BYTES 4096
#define CHECKPOINT_MAX_PAGES 1000
#define CHECKPOINT_WAIT_MS 100

static int64_t log_bytes(const struct store *store)
{
    struct stat status;

    return stat(sqlite3_filename_wal(sqlite3_db_filename(store->db.connection, "main")), &status) == 0 ? status.st_size
                                                                                                       : 0;
}

void wal_configure(struct store *store)
{
    int pages = (int)MIN(policy_log_bytes(&store->policy) / 8 / PAGE_BYTES, CHECKPOINT_MAX_PAGES);
    char statements[128];

    snprintf(statements, sizeof statements, "PRAGMA wal_autocheckpoint = %d; PRAGMA journal_size_limit = %d", pages,
             2 * pages * PAGE_BYTES);
    db_execute(&store->db, statements);
}

void wal_tend(struct store *store)
{
    int64_t reserve_bytes = policy_log_bytes(&store->policy), bytes = store->uses_wal ? log_bytes(store) : 0;

    if (store->uses_wal && (store->wants_checkpoint || bytes > reserve_bytes / 4)) {
        /* Once it is known to be blocked, to wait would only slow every commit. */
        store->checkpoint_wait_ms = store->log_state == LOG_FREE && bytes > reserve_bytes / 4 ? CHECKPOINT_WAIT_MS : 1;
        int code = sqlite3_wal_checkpoint_v2(store->db.connection, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
        store->checkpoint_wait_ms = 0;
        store->wants_checkpoint &= code != SQLITE_OK;
        store->checkpoint_code = code;
        bytes = log_bytes(store);
    }
    store->log_state = !store->is_exclusive || bytes <= reserve_bytes / 2 ? LOG_FREE
                       : bytes <= reserve_bytes / 4 * 3                   ? LOG_TAKES_NOTES
                                                                          : LOG_FULL;
}

static sqlite3_file *health_buffer_file(const struct store *store)
{
    sqlite3_file *file = NULL;

    sqlite3_file_control(store->db.connection, "main", SQLITE_FCNTL_JOURNAL_POINTER, &file);
    return file;
}

bool wal_is_open(const struct store *store)
{
    return health_buffer_file(store)->pMethods;
}

/* "PRAGMA synchronous = FULL" would sync each commit, and one push may make a thousand. With no log, each is synced. */
bool store_sync_commits(struct store *store, struct error *err)
{
    sqlite3_file *log = health_buffer_file(store);
    int code = store->uses_wal ? log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) : SQLITE_OK;

    return code == SQLITE_OK || error_set(err, ERROR_SYSTEM, "database %s: the write-ahead log cannot be synced: %s",
                                          store->name, sqlite3_errstr(code));
}

bool wal_refuse(const struct store *store, struct error *err)
{
    if (store->checkpoint_code != SQLITE_BUSY)
        return error_set(err, ERROR_SYSTEM, "database %s: the write-ahead log cannot be written back: %s", store->name,
                         sqlite3_errstr(store->checkpoint_code));
    return error_set(
        err, ERROR_SYSTEM,
        "database %s: a reader holds a transaction open, so the write-ahead log cannot be checkpointed and "
        "has filled its part of max_size; end that transaction",
        store->name);
}
