/* storage/wal.c: looks after the write-ahead log. A writer switches the file to WAL mode, and the last connection to
 * close it switches it back.
 *
 * After each transaction, the log is checkpointed if it has grown too much. If a reader prevents that, the exclusive
 * store refuses first profiles and then all writes, so that the log stays within its share of max_size.
 *
 * SQLite from 3.7.0 to 3.51.2 can corrupt a database when one connection checkpoints while another writes
 * (https://www.sqlite.org/wal.html#walresetbug). SQLite's own locks allow that in every mode of checkpoint, since the
 * stricter modes go on without the write lock when it is busy. So stores take turns, and do both only in their turn.
 * The turn is a lock on the log's file, on which SQLite itself holds no locks. */
#include "storage/wal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/internal.h"

#define LOCK_POLL_MS 5
#define FRAME_HEADER_BYTES 24           /* The log has this before each page. */
#define CHECKPOINT_MAX_BYTES (16 * MIB) /* A longer log would hardly save more writes of the same page. */
#define CHECKPOINT_WAIT_MS 100

int wal_wait_for_lock(void *context, int tries)
{
    struct store *store = context;
    int limit_ms = store->log.checkpoint_wait_ms ? store->log.checkpoint_wait_ms - 1 : store->lock_wait_ms;

    if (tries * LOCK_POLL_MS >= limit_ms)
        return false;
    sqlite3_sleep(LOCK_POLL_MS);
    return true;
}

/* Runs a journal_mode pragma, and returns whether it answered `mode`. A failure only makes the result false. */
static bool has_journal_mode(struct store *store, const char *pragma, const char *mode)
{
    struct error ignored;
    sqlite3_stmt *row = db_start(&store->db, pragma, NULL);
    bool has_it = db_step(&store->db, row) && strcmp(db_text(row, 0), mode) == 0;

    if (has_it)
        db_step(&store->db, row); /* A switch commits as the statement ends. */
    return db_check(&store->db, &ignored) && has_it;
}

/* The switch changes one sector, so it is made without a rollback journal on disk. A journal that a kill left behind
 * would lock out every user who has only read permission. */
void wal_try_to_enter(struct store *store)
{
    sqlite3_busy_handler(store->db.connection, NULL, NULL);
    if (has_journal_mode(store, "PRAGMA journal_mode", "delete"))
        has_journal_mode(store, "PRAGMA journal_mode = MEMORY", "memory");
    store->log.is_used = has_journal_mode(store, "PRAGMA journal_mode = WAL", "wal");
    sqlite3_busy_handler(store->db.connection, wal_wait_for_lock, store);
    if (!store->log.is_used && !has_journal_mode(store, "PRAGMA journal_mode", "wal"))
        db_execute(&store->db, "PRAGMA journal_mode = DELETE");
}

bool wal_leave(struct store *store)
{
    int persist = false;

    sqlite3_busy_handler(store->db.connection, NULL, NULL);
    sqlite3_file_control(store->db.connection, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    /* MEMORY avoids a rollback journal on disk, as above. The file records only that it is not in WAL mode. */
    persist = sqlite3_exec(store->db.connection, "PRAGMA journal_mode = MEMORY", NULL, NULL, NULL) != SQLITE_OK;
    sqlite3_file_control(store->db.connection, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    return !persist;
}

static int64_t log_bytes(const struct store *store)
{
    struct stat status;

    return fstat(store->log.fd, &status) == 0 ? status.st_size : 0;
}

/* SQLite checkpoints by itself when the log takes an eighth of its share, and shrinks a log file of twice that. It does
 * so as a part of COMMIT, and therefore in the store's turn. */
void wal_configure(struct store *store)
{
    int bytes = (int)MIN(policy_log_bytes(&store->policy) / 8, (int64_t)CHECKPOINT_MAX_BYTES);
    char statements[128];

    snprintf(statements, sizeof statements, "PRAGMA wal_autocheckpoint = %d; PRAGMA journal_size_limit = %d",
             bytes / (int)(store->page_bytes + FRAME_HEADER_BYTES), 2 * bytes);
    sqlite3_exec(store->db.connection, statements, NULL, NULL, NULL); /* If this fails, wal_maintain() steps in. */
}

static bool checkpoint(struct store *store, int wait_ms)
{
    assert(store->log.has_turn && !store->is_in_task);
    store->log.checkpoint_wait_ms = wait_ms;
    store->log.checkpoint_code =
        sqlite3_wal_checkpoint_v2(store->db.connection, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    store->log.checkpoint_wait_ms = 0;
    if (store->log.checkpoint_code == SQLITE_OK)
        store->log.wants_checkpoint = false;
    return store->log.checkpoint_code == SQLITE_OK;
}

bool wal_checkpoint(struct store *store, struct error *err)
{
    return !store->log.has_turn || checkpoint(store, CHECKPOINT_WAIT_MS) ||
           error_set(err, ERROR_SYSTEM, "the write-ahead log cannot be written back: %s",
                     sqlite3_errstr(store->log.checkpoint_code));
}

void wal_maintain(struct store *store)
{
    int64_t share_bytes = policy_log_bytes(&store->policy);
    int64_t bytes = log_bytes(store);
    bool is_behind = bytes > share_bytes / 4;

    if (store->log.has_turn && (store->log.wants_checkpoint || is_behind)) {
        /* Once a reader is known to block checkpoints, waiting for it would only slow every commit. 1 is no wait. */
        checkpoint(store, store->log.state == LOG_HAS_SPACE && is_behind ? CHECKPOINT_WAIT_MS : 1);
        bytes = log_bytes(store);
    }
    if (!store->is_exclusive || bytes <= share_bytes / 2)
        store->log.state = LOG_HAS_SPACE;
    else if (bytes <= share_bytes / 4 * 3)
        store->log.state = LOG_NEARLY_FULL;
    else
        store->log.state = LOG_FULL;
}

bool wal_refuse(const struct store *store, struct error *err)
{
    if (store->log.checkpoint_code != SQLITE_BUSY)
        return error_set(err, ERROR_SYSTEM, "database %s: the write-ahead log cannot be written back: %s", store->name,
                         sqlite3_errstr(store->log.checkpoint_code));
    return error_set(
        err, ERROR_SYSTEM,
        "database %s: a reader holds a transaction open, so the write-ahead log cannot be checkpointed and "
        "has filled its part of max_size; end that transaction",
        store->name);
}

bool store_check_log_space(const struct store *store, struct error *err)
{
    return store->log.state == LOG_HAS_SPACE || wal_refuse(store, err);
}

/* Returns SQLite's handle of the write-ahead log, or of the rollback journal if the file is not in WAL mode. */
static sqlite3_file *journal_file(const struct store *store)
{
    sqlite3_file *file = NULL;

    sqlite3_file_control(store->db.connection, "main", SQLITE_FCNTL_JOURNAL_POINTER, &file);
    return file;
}

bool wal_is_open(const struct store *store)
{
    return journal_file(store)->pMethods;
}

/* This syncs the log on request, because "PRAGMA synchronous = FULL" would sync each commit, and one push may make a
 * thousand. Outside WAL mode, SQLite has synced each commit already. */
bool store_sync_commits(struct store *store, struct error *err)
{
    assert(store->is_in_task);

    sqlite3_file *log = journal_file(store);
    int code = store->log.is_used ? log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) : SQLITE_OK;

    return code == SQLITE_OK || error_set(err, ERROR_SYSTEM, "database %s: the write-ahead log cannot be synced: %s",
                                          store->name, sqlite3_errstr(code));
}

bool wal_take_turn(struct store *store, struct error *err)
{
    const char *path = sqlite3_filename_wal(sqlite3_db_filename(store->db.connection, "main"));
    struct flock whole_file = {.l_type = F_WRLCK};

    if (store->log.has_turn || !wal_is_open(store))
        return true;
    /* No other connection deletes the log while this one has it open, so the descriptor stays right. */
    if (store->log.fd < 0)
        store->log.fd = open(path, O_RDWR | O_CLOEXEC);
    if (store->log.fd < 0)
        return error_errno(err, "open the write-ahead log");
    for (int tries = 0; fcntl(store->log.fd, F_OFD_SETLK, &whole_file) != 0; tries++) {
        if (errno != EAGAIN && errno != EACCES)
            return error_errno(err, "lock the write-ahead log");
        if (!wal_wait_for_lock(store, tries))
            return error_set(err, ERROR_SYSTEM, "%s", sqlite3_errstr(SQLITE_BUSY));
    }
    store->log.has_turn = true;
    return true;
}

void wal_end_turn(struct store *store)
{
    if (store->log.has_turn)
        fcntl(store->log.fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    store->log.has_turn = false;
}

void wal_release(struct store *store)
{
    if (store->log.fd >= 0)
        close(store->log.fd);
    store->log = (struct wal){.fd = -1};
}
