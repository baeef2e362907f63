/* storage/store.c: opens the database for writing, looks after its write-ahead log, and runs tasks in transactions.
 *
 * store_run() begins one transaction, and gives each task a savepoint, so that it can be undone alone. After each
 * transaction, the log is checkpointed if it has grown too much. If a reader prevents that, the exclusive store refuses
 * first profiles and then all writes, so that the log stays within its share of max_size.
 *
 * A writer switches the file to WAL mode, and the last connection to close it switches it back. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/log.h"
#include "core/threads.h"
#include "storage/internal.h"
#include "storage/lock.h"
#include "storage/migrations.h"

#define LOCK_WAIT_MS 30000
#define SHORT_LOCK_WAIT_MS 500
#define LOCK_POLL_MS 5

#define CHECKPOINT_MAX_PAGES 1000
#define CHECKPOINT_WAIT_MS 100

/* Sealing or rewriting a segment takes all of it into memory, and passes all of it through the log. So a segment's rows
 * are limited, by these estimates of what one row takes. */
#define SEGMENT_MAX_ROWS 1000000
#define ROW_MEMORY_BYTES 32
#define ROW_DISK_BYTES 16

/* This is SQLite's busy handler. It returns true to have SQLite try the lock again. */
static int wait_for_lock(void *context, int tries)
{
    struct store *store = context;
    int limit_ms = store->checkpoint_wait_ms ? store->checkpoint_wait_ms - 1 : store->lock_wait_ms;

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

/* Tries to switch to WAL mode. The switch needs the file to itself, so a reader can delay it. Until it succeeds,
 * commits work but wait for readers.
 *
 * The switch changes one sector, so it is made without a rollback journal on disk. A journal that a kill left behind
 * would lock out every user who has only read permission. */
static void try_wal(struct store *store)
{
    sqlite3_busy_handler(store->db.connection, NULL, NULL);
    if (has_journal_mode(store, "PRAGMA journal_mode", "delete"))
        has_journal_mode(store, "PRAGMA journal_mode = MEMORY", "memory");
    store->uses_wal = has_journal_mode(store, "PRAGMA journal_mode = WAL", "wal");
    sqlite3_busy_handler(store->db.connection, wait_for_lock, store);
    if (!store->uses_wal && !has_journal_mode(store, "PRAGMA journal_mode", "wal"))
        db_execute(&store->db, "PRAGMA journal_mode = DELETE");
}

/* Undoes try_wal(), which leaves one plain file that anyone can read or copy. That fails if another connection is open,
 * and the side files then stay. Returns whether it worked. */
static bool leave_wal(struct store *store)
{
    int persist = false;

    sqlite3_busy_handler(store->db.connection, NULL, NULL);
    sqlite3_file_control(store->db.connection, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    /* MEMORY avoids a rollback journal on disk, as in try_wal(). The file records only that it is not in WAL mode. */
    persist = sqlite3_exec(store->db.connection, "PRAGMA journal_mode = MEMORY", NULL, NULL, NULL) != SQLITE_OK;
    sqlite3_file_control(store->db.connection, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    return !persist;
}

static int64_t log_bytes(const struct store *store)
{
    const char *path = sqlite3_filename_wal(sqlite3_db_filename(store->db.connection, "main"));
    struct stat status;

    return stat(path, &status) == 0 ? status.st_size : 0;
}

/* Has SQLite checkpoint by itself when the log takes an eighth of its share, and shrink a log file of twice that. */
static void wal_configure(struct store *store)
{
    int pages = (int)MIN(policy_log_bytes(&store->policy) / 8 / PAGE_BYTES, CHECKPOINT_MAX_PAGES);
    char statements[128];

    snprintf(statements, sizeof statements, "PRAGMA wal_autocheckpoint = %d; PRAGMA journal_size_limit = %d", pages,
             2 * pages * PAGE_BYTES);
    db_execute(&store->db, statements);
}

/* Checkpoints and truncates the log if that was asked for, or if SQLite's own checkpoints have fallen behind. Then sets
 * `log_state`. Call this outside a transaction. */
static void wal_maintain(struct store *store)
{
    int64_t share_bytes = policy_log_bytes(&store->policy);
    int64_t bytes = store->uses_wal ? log_bytes(store) : 0;
    bool is_behind = bytes > share_bytes / 4;

    assert(!store->is_in_task);
    if (store->uses_wal && (store->wants_checkpoint || is_behind)) {
        /* Once a reader is known to block checkpoints, waiting for it would only slow every commit. 1 is no wait. */
        store->checkpoint_wait_ms = store->log_state == LOG_HAS_SPACE && is_behind ? CHECKPOINT_WAIT_MS : 1;
        store->checkpoint_code =
            sqlite3_wal_checkpoint_v2(store->db.connection, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
        store->checkpoint_wait_ms = 0;
        if (store->checkpoint_code == SQLITE_OK)
            store->wants_checkpoint = false;
        bytes = log_bytes(store);
    }
    if (!store->is_exclusive || bytes <= share_bytes / 2)
        store->log_state = LOG_HAS_SPACE;
    else if (bytes <= share_bytes / 4 * 3)
        store->log_state = LOG_NEARLY_FULL;
    else
        store->log_state = LOG_FULL;
}

/* Sets `err` to the reason why the log cannot be emptied, and returns false. */
static bool wal_refuse(const struct store *store, struct error *err)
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

bool store_check_log_space(const struct store *store, struct error *err)
{
    return store->log_state == LOG_HAS_SPACE || wal_refuse(store, err);
}

/* Returns SQLite's handle of the write-ahead log, or of the rollback journal if the file is not in WAL mode. */
static sqlite3_file *journal_file(const struct store *store)
{
    sqlite3_file *file = NULL;

    sqlite3_file_control(store->db.connection, "main", SQLITE_FCNTL_JOURNAL_POINTER, &file);
    return file;
}

/* Call this in a transaction that has not written yet, and so has opened no rollback journal. */
static bool wal_is_open(const struct store *store)
{
    return journal_file(store)->pMethods;
}

/* This syncs the log on request, because "PRAGMA synchronous = FULL" would sync each commit, and one push may make a
 * thousand. Outside WAL mode, SQLite has synced each commit already. */
bool store_sync_commits(struct store *store, struct error *err)
{
    assert(store->is_in_task);

    sqlite3_file *log = journal_file(store);
    int code = store->uses_wal ? log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) : SQLITE_OK;

    return code == SQLITE_OK || error_set(err, ERROR_SYSTEM, "database %s: the write-ahead log cannot be synced: %s",
                                          store->name, sqlite3_errstr(code));
}

int64_t storage_used_bytes(struct database *db)
{
    return db_integer(db,
                      "SELECT (page_count - freelist_count) * page_size "
                      "FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
                      NULL);
}

bool storage_read_policy(struct database *db, struct storage_policy *policy)
{
    sqlite3_stmt *row =
        db_start(db, "SELECT retention_ms, max_size_bytes, seal_after_ms, memory_limit_bytes FROM _policy", NULL);

    *policy = STORAGE_POLICY_DEFAULT;
    if (!db_step(db, row))
        return false;
    *policy = (struct storage_policy){
        .retention_ms = sqlite3_column_int64(row, 0),
        .max_size_bytes = sqlite3_column_int64(row, 1),
        .seal_after_ms = sqlite3_column_int64(row, 2),
        .memory_limit_bytes = sqlite3_column_int64(row, 3),
    };
    return true;
}

/* A segment must fit in an eighth of the memory limit, and in a quarter of the log's share. */
static void apply_policy(struct store *store)
{
    int64_t rows_by_memory = store->policy.memory_limit_bytes / 8 / ROW_MEMORY_BYTES;
    int64_t rows_by_log = policy_log_bytes(&store->policy) / 4 / ROW_DISK_BYTES;

    store->segments.max_rows = MIN(rows_by_log, SEGMENT_MAX_ROWS);
    if (rows_by_memory)
        store->segments.max_rows = MIN(store->segments.max_rows, rows_by_memory);
    wal_configure(store);
}

struct storage_policy store_policy(const struct store *store)
{
    return store->policy;
}

void store_set_policy(struct store *store, const struct storage_policy *policy)
{
    store->policy = *policy;
    apply_policy(store);
    DB_RUN(task_db(store),
           "REPLACE INTO _policy (rowid, retention_ms, max_size_bytes, seal_after_ms, memory_limit_bytes) "
           "VALUES (1, :retention_ms, :max_size_bytes, :seal_after_ms, :memory_limit_bytes)",
           INTEGER(":retention_ms", policy->retention_ms), INTEGER(":max_size_bytes", policy->max_size_bytes),
           INTEGER(":seal_after_ms", policy->seal_after_ms),
           INTEGER(":memory_limit_bytes", policy->memory_limit_bytes));
}

/* Opens the connection, takes the lock if the store is exclusive, and brings the format up to date. */
static bool connect_store(struct store *store, struct error *err)
{
    struct database *db = &store->db;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, persist = true;

    if (sqlite3_open_v2(store->in_memory ? ":memory:" : store->name, &db->connection, flags, NULL) != SQLITE_OK)
        db_fail(db);
    if (!db_check(db, err))
        return false;
    if (sqlite3_db_readonly(db->connection, "main"))
        return error_set(err, ERROR_INPUT, "it cannot be written; check its owner and mode");
    if (store->is_exclusive && store->lock < 0) {
        store->lock = lock_take(store->name, err);
        if (store->lock < 0)
            return false;
    }
    sqlite3_busy_handler(db->connection, wait_for_lock, store);
    /* The log may hold a newer format than the header shows. Closing a refused file must not checkpoint it. */
    sqlite3_db_config(db->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true, NULL);
    if (!migrations_run(db, &store_migrations, err))
        return false;
    sqlite3_db_config(db->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false, NULL);
    /* A user who cannot write to the folder can read a database in WAL mode only while its two side files exist. */
    sqlite3_file_control(db->connection, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    /* A power cut may undo the last commits. Samples and their watermark are undone together, so JFR data is read
     * again. Data that cannot be read again is synced by store_sync_commits(). */
    db_execute(db, "PRAGMA synchronous = NORMAL");
    /* Debian's default overwrites every freed page, which multiplies what a deletion writes. */
    db_execute(db, "PRAGMA secure_delete = FAST");
    if (!store->is_exclusive)
        storage_read_policy(db, &store->policy);
    apply_policy(store);
    if (!db_check(db, err))
        return false;
    if (!store->in_memory)
        try_wal(store);
    return db_check(db, err);
}

/* Returns whether a failure to connect can go away by itself, unlike a wrong path or a foreign file. */
static bool is_transient(const struct store *store, const struct error *err)
{
    int code = store->db.code;

    return err->kind == ERROR_SYSTEM && (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_BUSY ||
                                         err->system_code == ENOSPC || err->system_code == EDQUOT);
}

static struct store *make_store(const char *path, size_t cache_bytes, struct error *err)
{
    ASSERT_MAY_BLOCK();

    const char *name = path ? path : "in memory";
    struct store *store = calloc(1, sizeof *store + strlen(name) + 1);

    if (!store) {
        error_set(err, ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    memcpy(store->name, name, strlen(name) + 1);
    store->segments.limit_bytes = cache_bytes;
    store->lock_wait_ms = LOCK_WAIT_MS;
    store->in_memory = !path;
    store->lock = -1;
    return store;
}

/* Checks the file and connects to it. On failure this frees the store and returns NULL. */
static struct store *open_store(struct store *store, struct error *err)
{
    bool is_ours = store->in_memory || migrations_check_file(store->name, &store_migrations, err);

    if (is_ours && connect_store(store, err))
        return store;
    if (is_ours && store->startup_task && is_transient(store, err)) {
        /* The daemon starts without a connection, and begin() tries again. */
        db_close(&store->db);
        return store;
    }
    error_wrap(err, "database %s", store->name);
    store_close(store);
    return NULL;
}

struct store *store_open(const char *path, size_t cache_bytes, struct error *err)
{
    struct store *store = make_store(path, cache_bytes, err);

    return store ? open_store(store, err) : NULL;
}

struct store *store_open_exclusive(const char *path, size_t cache_bytes, const struct storage_policy *policy,
                                   struct store_task *startup_task, struct error *err)
{
    struct store *store = make_store(path, cache_bytes, err);

    if (!store)
        return NULL;
    store->is_exclusive = true;
    store->policy = *policy;
    store->startup_task = startup_task;
    store->is_daemon = startup_task;
    /* Another process's lock must not hold up the daemon's start. */
    store->lock_wait_ms = startup_task ? SHORT_LOCK_WAIT_MS : LOCK_WAIT_MS;
    store = open_store(store, err);
    if (store && startup_task)
        store_run(store, NULL);
    if (store)
        store->lock_wait_ms = LOCK_WAIT_MS;
    return store;
}

bool store_close(struct store *store)
{
    if (!store)
        return false;
    ASSERT_MAY_BLOCK();
    assert(!store->is_running);

    bool is_whole = !store->uses_wal || leave_wal(store);
    segment_cache_clear(&store->segments);
    gap_index_clear(&store->gap_index);
    db_close(&store->db);
    if (store->lock >= 0)
        close(store->lock);
    free(store);
    return is_whole;
}

void store_shorten_lock_wait(struct store *store)
{
    store->lock_wait_ms = SHORT_LOCK_WAIT_MS;
}

struct error store_failure(const struct store *store)
{
    return store->storage_failure;
}

static bool check(struct store *store, struct error *err)
{
    return db_check(&store->db, err) || error_wrap(err, "database %s", store->name);
}

static bool run_statement(struct store *store, const char *sql, struct error *err)
{
    db_run(&store->db, sql, NULL);
    return check(store, err);
}

/* Runs a task under a savepoint, and sets its `ok`. Returns false only if the whole transaction is lost. */
static bool run_task(struct store *store, struct store_task *task, struct error *err)
{
    if (!run_statement(store, "SAVEPOINT task", err))
        return false;
    store->is_in_task = true;
    task->ok = task->run(store, task->context, task->err);
    store->is_in_task = false;
    task->ok &= check(store, task->err);
    if (!task->ok) {
        segment_cache_clear(&store->segments); /* The cached trees may hold rows that are being undone. */
        *err = *task->err;
        /* After some errors, such as a full disk, SQLite has rolled back the whole transaction by itself. */
        if (sqlite3_get_autocommit(store->db.connection) || !run_statement(store, "ROLLBACK TO task", err))
            return false;
    }
    return run_statement(store, "RELEASE task", err);
}

/* Begins a write transaction. First it retries what has failed before: the connection, WAL mode and the checkpoint. */
static bool begin(struct store *store, struct error *err)
{
    if (!store->db.connection && !connect_store(store, err)) {
        db_close(&store->db);
        return error_wrap(err, "database %s", store->name);
    }
    if (!store->uses_wal && !store->in_memory)
        try_wal(store);
    if (store->log_state != LOG_HAS_SPACE)
        wal_maintain(store);
    if (store->log_state == LOG_FULL)
        return wal_refuse(store, err);
    /* A deferred transaction would fail at once if another process wrote after its first read. */
    if (!run_statement(store, "BEGIN IMMEDIATE", err))
        return false;
    store->uses_wal = wal_is_open(store); /* After a switch that failed, SQLite says "wal" until it next reads. */
    return true;
}

/* Logs once that a daemon can store nothing, and once that it can again. Only a profile or the startup task proves the
 * recovery, which `has_written` says, because a gap may fit where a profile does not. */
static void report_storage_state(struct store *store, bool ok, bool has_written, const struct error *err)
{
    bool was_failing = store->storage_failure.kind != 0;

    if (!store->is_daemon)
        return;
    if (!ok && !was_failing) {
        store->storage_failure = *err;
        lock_write_failure(store->lock, err->message);
        log_error("nothing can be stored: %s; it is tried again with each profile", err->message);
    } else if (ok && was_failing && has_written) {
        store->storage_failure = (struct error){0};
        lock_write_failure(store->lock, "");
        log_info("database %s: storing again", store->name);
    }
}

/* Returns whether the transaction was committed. If it was not, it may still be open. */
static bool run_transaction(struct store *store, struct store_task *tasks, struct error *err)
{
    memset(store->uncommitted_gap_counts, 0, sizeof store->uncommitted_gap_counts);
    if (!begin(store, err))
        return false;
    if (store->startup_task) {
        store->startup_task->err = err;
        if (!run_task(store, store->startup_task, err) || !store->startup_task->ok)
            return false;
    }
    store->has_added_profile = false;
    for (struct store_task *task = tasks; task; task = task->next)
        if (!run_task(store, task, err))
            return false;
    return run_statement(store, "COMMIT", err);
}

static void finish_commit(struct store *store)
{
    bool has_written = store->startup_task || store->has_added_profile;
    struct error err;

    store->startup_task = NULL;
    for (size_t i = 0; i < GAP_REASON_COUNT; i++)
        store->gap_counts[i] += store->uncommitted_gap_counts[i];
    wal_maintain(store);
    report_storage_state(store, store_check_log_space(store, &err), has_written, &err);
}

static void roll_back(struct store *store, struct store_task *tasks, const struct error *err)
{
    if (store->db.connection) {
        sqlite3_exec(store->db.connection, "ROLLBACK", NULL, NULL, NULL);
        store->wants_checkpoint = true; /* On a full disk, truncating the log may free the space that is needed. */
        wal_maintain(store);
    }
    segment_cache_clear(&store->segments);
    gap_index_clear(&store->gap_index);
    report_storage_state(store, false, false, err);
    for (struct store_task *task = tasks; task; task = task->next) {
        task->ok = false;
        *task->err = *err;
    }
}

void store_run(struct store *store, struct store_task *tasks)
{
    bool was_running = atomic_exchange(&store->is_running, true);
    struct error err;

    ASSERT_MAY_BLOCK();
    assert(!was_running && "one worker at a time, and not from a task");
    if (run_transaction(store, tasks, &err))
        finish_commit(store);
    else
        roll_back(store, tasks, &err);
    store->is_running = false;
}
