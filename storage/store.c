#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/log.h"
#include "storage/internal.h"
#include "storage/lock.h"
#include "storage/migrations.h"
#include "storage/usage.h"

#define LOCK_WAIT_MS 30000
#define HURRIED_LOCK_WAIT_MS 500
#define LOCK_POLL_MS 5

/* To seal or rewrite a segment takes all of it into memory, and all of it through the log. */
#define SEGMENT_MAX_ROWS 1000000
#define ROW_MEMORY_BYTES 32
#define ROW_DISK_BYTES 16

static int wait_for_lock(void *context, int tries)
{
    struct store *store = context;

    if (tries * LOCK_POLL_MS >= (store->checkpoint_wait_ms ? store->checkpoint_wait_ms - 1 : store->lock_wait_ms))
        return false;
    sqlite3_sleep(LOCK_POLL_MS);
    return true;
}

static bool has_journal_mode(struct store *store, const char *pragma, const char *mode)
{
    struct error ignored;
    sqlite3_stmt *row = db_start(&store->db, pragma, NULL);
    bool has_it = db_step(&store->db, row) && strcmp(db_text(row, 0), mode) == 0;

    if (has_it)
        db_step(&store->db, row); /* A switch commits as the statement ends. */
    return db_check(&store->db, &ignored) && has_it;
}

/* The switch needs the file to itself, so a reader can put it off. Until then commits work, but wait for readers. It
 * changes one sector, so it does without a journal: one left by a kill would shut out all who can only read. */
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

static void apply_policy(struct store *store)
{
    int64_t by_memory = store->policy.memory_limit_bytes / 8 / ROW_MEMORY_BYTES;

    store->segments.max_rows = MIN(MIN(by_memory ? by_memory : SEGMENT_MAX_ROWS, SEGMENT_MAX_ROWS),
                                   policy_log_bytes(&store->policy) / 4 / ROW_DISK_BYTES);
    wal_configure(store);
}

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
    if (store->is_exclusive && store->lock < 0 && (store->lock = lock_take(store->name, err)) < 0)
        return false;
    sqlite3_busy_handler(db->connection, wait_for_lock, store);
    /* The log may hold a newer version than the header shows. If so, closing must not write it back. */
    sqlite3_db_config(db->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true, NULL);
    if (!migrations_run(db, &store_migrations, err))
        return false;
    sqlite3_db_config(db->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false, NULL);
    /* A user who cannot write to the folder can read a database in WAL mode only while its two side files exist. */
    sqlite3_file_control(db->connection, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    db_execute(db, sql_configure_writer);
    if (!store->is_exclusive)
        usage_read_policy(db, &store->policy);
    apply_policy(store);
    if (!db_check(db, err))
        return false;
    if (!store->in_memory)
        try_wal(store);
    return db_check(db, err);
}

/* Whether a failure to connect can pass by itself, as against a wrong path or a foreign file. */
static bool may_pass(const struct store *store, const struct error *err)
{
    int code = store->db.code;

    return err->kind == ERROR_SYSTEM && (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_BUSY ||
                                         err->system_code == ENOSPC || err->system_code == EDQUOT);
}

static struct store *make_store(const char *path, size_t cache_bytes, struct error *err)
{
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

/* Frees the store if that fails. */
static struct store *open_store(struct store *store, struct error *err)
{
    bool is_ours = store->in_memory || migrations_check_file(store->name, &store_migrations, err);

    if (is_ours && connect_store(store, err))
        return store;
    if (is_ours && store->startup_task && may_pass(store, err)) {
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
    store->lock_wait_ms = startup_task ? HURRIED_LOCK_WAIT_MS : LOCK_WAIT_MS; /* A daemon's start waits for nobody. */
    store = open_store(store, err);
    if (store && startup_task)
        store_run(store, NULL);
    if (store)
        store->lock_wait_ms = LOCK_WAIT_MS;
    return store;
}

struct storage_policy store_policy(const struct store *store)
{
    return store->policy;
}

struct error store_failure(const struct store *store)
{
    return store->storage_failure;
}

void store_set_policy(struct store *store, const struct storage_policy *policy)
{
    store->policy = *policy;
    apply_policy(store);
    DB_RUN(&store->db, sql_put_policy, INTEGER(":retention_ms", policy->retention_ms),
           INTEGER(":max_size_bytes", policy->max_size_bytes), INTEGER(":seal_after_ms", policy->seal_after_ms),
           INTEGER(":memory_limit_bytes", policy->memory_limit_bytes));
}

bool store_has_room_in_log(const struct store *store, struct error *err)
{
    return store->log_state == LOG_FREE || wal_refuse(store, err);
}

void store_shrink_cache(struct store *store)
{
    segments_shrink(&store->segments, &store->db);
}

/* Alone, it leaves one plain file that anyone can read or copy. Beside another connection the side files stay. */
static bool leave_wal(struct store *store)
{
    int persist = false;

    sqlite3_busy_handler(store->db.connection, NULL, NULL);
    sqlite3_file_control(store->db.connection, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    /* With no journal, as in try_wal(). The file remembers only that it has no log. */
    persist = sqlite3_exec(store->db.connection, "PRAGMA journal_mode = MEMORY", NULL, NULL, NULL) != SQLITE_OK;
    sqlite3_file_control(store->db.connection, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    return !persist;
}

bool store_close(struct store *store)
{
    if (!store)
        return false;
    bool is_whole = !store->uses_wal || leave_wal(store);
    segments_forget(&store->segments);
    db_close(&store->db);
    if (store->lock >= 0)
        close(store->lock);
    free(store);
    return is_whole;
}

void store_shorten_lock_wait(struct store *store)
{
    store->lock_wait_ms = HURRIED_LOCK_WAIT_MS;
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

/* False if the whole transaction is lost. */
static bool run_task(struct store *store, struct store_task *task, struct error *err)
{
    if (!run_statement(store, "SAVEPOINT task", err))
        return false;
    task->ok = task->run(store, task->context, task->err);
    task->ok &= check(store, task->err);
    if (!task->ok) {
        segments_forget(&store->segments); /* They may hold what is now undone. */
        *err = *task->err;
        if (sqlite3_get_autocommit(store->db.connection) || !run_statement(store, "ROLLBACK TO task", err))
            return false;
    }
    return run_statement(store, "RELEASE task", err);
}

static bool begin(struct store *store, struct error *err)
{
    if (!store->db.connection && !connect_store(store, err)) {
        db_close(&store->db);
        return error_wrap(err, "database %s", store->name);
    }
    if (!store->uses_wal && !store->in_memory)
        try_wal(store);
    if (store->log_state != LOG_FREE)
        wal_tend(store);
    if (store->log_state == LOG_FULL)
        return wal_refuse(store, err);
    /* A deferred transaction would fail at once if another process wrote after its first read. */
    if (!run_statement(store, "BEGIN IMMEDIATE", err))
        return false;
    store->uses_wal = wal_is_open(store); /* After a switch that failed, SQLite says "wal" until it next reads. */
    return true;
}

/* Says once that nothing can be stored, and once that it can again. Only a profile proves that: a note may fit where
 * none does. */
static void note_outcome(struct store *store, bool ok, bool has_written, const struct error *err)
{
    if (!store->is_daemon || ok != (store->storage_failure.kind != 0) || (ok && !has_written))
        return;
    store->storage_failure = ok ? (struct error){0} : *err;
    lock_write_failure(store->lock, ok ? "" : err->message);
    if (ok)
        log_info("database %s: storing again", store->name);
    else
        log_error("nothing can be stored: %s; it is tried again with each profile", err->message);
}

void store_run(struct store *store, struct store_task *tasks)
{
    struct error err;

    memset(store->round_gaps, 0, sizeof store->round_gaps);
    bool ok = begin(store, &err);
    bool has_written = ok && store->startup_task;

    if (ok && store->startup_task) {
        store->startup_task->err = &err;
        ok = run_task(store, store->startup_task, &err) && store->startup_task->ok;
    }
    store->has_added_profile = false;
    for (struct store_task *task = tasks; ok && task; task = task->next)
        ok = run_task(store, task, &err);
    if (ok && run_statement(store, "COMMIT", &err)) {
        store->startup_task = NULL;
        for (size_t i = 0; i < GAP_REASON_COUNT; i++)
            store->gap_counts[i] += store->round_gaps[i];
        wal_tend(store);
        note_outcome(store, store_has_room_in_log(store, &err), has_written || store->has_added_profile, &err);
        return;
    }
    if (store->db.connection) {
        sqlite3_exec(store->db.connection, "ROLLBACK", NULL, NULL, NULL);
        store->wants_checkpoint = true; /* On a full disk, that may free the room that is needed. */
        wal_tend(store);
    }
    segments_forget(&store->segments);
    note_outcome(store, false, false, &err);
    for (struct store_task *task = tasks; task; task = task->next) {
        task->ok = false;
        *task->err = err;
    }
}
