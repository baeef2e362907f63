/* storage/store.c: runs tasks in transactions, and holds the store's policy.
 *
 * store_run() begins one transaction, and gives each task a savepoint, so that it can be undone alone. What a task
 * changes in memory is kept apart in `uncommitted`, is undone with it, and takes effect only at the commit. */
#include "core/log.h"
#include "core/threads.h"
#include "storage/internal.h"
#include "storage/lock.h"
#include "storage/trusted_clock.h"

/* Sealing a segment, or reporting on it, takes its whole call tree into memory. So its weight is limited to a part of
 * the memory limit, and to this in any case. */
#define SEGMENT_MAX_WEIGHT ((int64_t)(64 * MIB))
#define SEGMENT_MEMORY_DIVISOR 5

/* The cause of an outage can change while it lasts. Two causes that alternate must not fill the log. */
#define LOGGED_CAUSES_MAX 3

int64_t storage_used_bytes(struct database *db)
{
    return db_integer(db,
                      "SELECT (page_count - freelist_count) * page_size "
                      "FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
                      NULL);
}

bool storage_read_policy(struct database *db, struct storage_policy *policy)
{
    /* Format 1 lacks the column `thin`, so the constant takes its place. */
    sqlite3_stmt *row = db_start(db, "SELECT *, true FROM _policy", NULL);

    *policy = STORAGE_POLICY_DEFAULT;
    if (!db_step(db, row))
        return false;
    *policy = (struct storage_policy){
        .retention_ms = sqlite3_column_int64(row, 0),
        .max_size_bytes = sqlite3_column_int64(row, 1),
        .seal_after_ms = sqlite3_column_int64(row, 2),
        .memory_limit_bytes = sqlite3_column_int64(row, 3),
        .thins = sqlite3_column_int(row, 4),
    };
    return true;
}

/* Rewriting a plain segment passes all of it through the log, so it must also fit in a quarter of the log's share. */
void store_apply_policy(struct store *store)
{
    int64_t weight = store->policy.memory_limit_bytes / SEGMENT_MEMORY_DIVISOR;

    store->segments.max_weight = weight ? MIN(weight, SEGMENT_MAX_WEIGHT) : SEGMENT_MAX_WEIGHT;
    store->segments.max_bytes = policy_log_bytes(&store->policy) / 4;
    wal_configure(store);
}

struct storage_policy store_policy(const struct store *store)
{
    return store->policy;
}

void store_set_policy(struct store *store, const struct storage_policy *policy)
{
    store->uncommitted.policy = *policy;
    store->uncommitted.has_policy = true;
    DB_RUN(task_db(store),
           "REPLACE INTO _policy (rowid, retention_ms, max_size_bytes, seal_after_ms, memory_limit_bytes, thin) "
           "VALUES (1, :retention_ms, :max_size_bytes, :seal_after_ms, :memory_limit_bytes, :thin)",
           INTEGER(":retention_ms", policy->retention_ms), INTEGER(":max_size_bytes", policy->max_size_bytes),
           INTEGER(":seal_after_ms", policy->seal_after_ms), INTEGER(":memory_limit_bytes", policy->memory_limit_bytes),
           INTEGER(":thin", policy->thins));
}

struct error store_failure(const struct store *store)
{
    return store->storage_failure;
}

bool store_has_started(const struct store *store)
{
    return store->has_started;
}

size_t store_replacement_count(const struct store *store)
{
    return store->replacement_count;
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
    struct uncommitted before = store->uncommitted;

    if (!run_statement(store, "SAVEPOINT task", err))
        return false;
    store->is_in_task = true;
    task->ok = task->run(store, task->context, task->err);
    store->is_in_task = false;
    task->ok &= check(store, task->err);
    if (!task->ok) {
        segment_cache_clear(&store->segments); /* The cached trees may hold rows that are being undone. */
        store->uncommitted = before;
        *err = *task->err;
        store->is_damaged |= err->kind == ERROR_DAMAGE;
        /* After some errors, such as a full disk, SQLite has rolled back the whole transaction by itself. */
        if (sqlite3_get_autocommit(store->db.connection) || !run_statement(store, "ROLLBACK TO task", err))
            return false;
    }
    return run_statement(store, "RELEASE task", err);
}

/* Gives the store a connection to the file that is at its path now, and takes its turn to write (storage/wal.c) if that
 * file is in WAL mode. */
static bool reach_file(struct store *store, struct error *err)
{
    do {
        if (!store_connect(store, err) || !wal_take_turn(store, err) || !replacement_check(store, err))
            return false;
    } while (!store->db.connection);
    if (!store->log.is_used && !store->in_memory)
        wal_try_to_enter(store);
    return store_keep_lock(store, err) && wal_take_turn(store, err);
}

/* Begins a write transaction. First it retries what has failed before: the connection, WAL mode and the checkpoint. */
static bool begin(struct store *store, struct error *err)
{
    for (;;) {
        if (!reach_file(store, err))
            return error_wrap(err, "database %s", store->name);
        if (store->log.state != LOG_HAS_SPACE)
            wal_maintain(store);
        if (store->log.state == LOG_FULL)
            return wal_refuse(store, err);
        /* A deferred transaction would fail at once if another process wrote after its first read. */
        if (!run_statement(store, "BEGIN IMMEDIATE", err))
            return false;
        /* After a switch that failed, SQLite says "wal" until it next reads. */
        store->log.is_used = wal_is_open(store);
        if (!store->log.is_used || store->log.has_turn)
            return true;
        /* Only this BEGIN has opened the log, and the turn must be taken before SQLite's own lock. */
        if (!run_statement(store, "ROLLBACK", err))
            return false;
    }
}

void store_report_state(struct store *store, bool ok, bool has_written, const struct error *err)
{
    bool was_failing = store->storage_failure.kind != 0;

    if (!store->is_daemon)
        return;
    if (!ok && strcmp(err->message, store->storage_failure.message) != 0) {
        store->storage_failure = *err;
        lock_write_failure(store->lock, err->message);
        if (store->failure_cause_count++ < LOGGED_CAUSES_MAX)
            log_error("nothing can be stored: %s; it is tried again with each profile", err->message);
    } else if (ok && was_failing && has_written) {
        store->storage_failure = (struct error){0};
        store->failure_cause_count = 0;
        lock_write_failure(store->lock, "");
        log_info("database %s: storing again", store->name);
    }
}

/* This is the first task of a daemon in each connection, which may be to a new file. */
static bool start_up(struct store *store, void *context, struct error *err)
{
    replacement_record(store);
    store_set_policy(store, &store->policy);
    return store->startup_task->run(store, store->startup_task->context, err);
}

/* Returns whether the transaction was committed. If it was not, it may still be open. */
static bool run_transaction(struct store *store, struct store_task *tasks, struct error *err)
{
    struct store_task startup = {start_up, .err = err};

    store->uncommitted = (struct uncommitted){0};
    if (!begin(store, err))
        return false;
    if (store->needs_startup && (!run_task(store, &startup, err) || !startup.ok))
        return false;
    for (struct store_task *task = tasks; task; task = task->next)
        if (!run_task(store, task, err))
            return false;
    if (!store->is_exclusive && store->uncommitted.has_profile)
        trusted_clock_note_import(&store->db);
    replacement_prepare_commit(store);
    return run_statement(store, "COMMIT", err);
}

static void finish_commit(struct store *store)
{
    bool has_written = store->needs_startup || store->uncommitted.has_profile;
    struct error err;

    store->has_started = true;
    store->needs_startup = false;
    replacement_finish_commit(store);
    for (size_t i = 0; i < GAP_REASON_COUNT; i++)
        store->gap_counts[i] += store->uncommitted.gap_counts[i];
    if (store->uncommitted.has_policy) {
        store->policy = store->uncommitted.policy;
        store_apply_policy(store);
    }
    wal_maintain(store);
    store_report_state(store, store_check_log_space(store, &err), has_written, &err);
}

static void roll_back(struct store *store, struct store_task *tasks, const struct error *err)
{
    struct error ignored;

    if (store->db.connection)
        sqlite3_exec(store->db.connection, "ROLLBACK", NULL, NULL, NULL);
    /* On a full disk, truncating the log may free the space that is needed. But the cause may also be a file that was
     * overwritten, which the log must not be written into. */
    if (store->log.has_turn && replacement_check(store, &ignored) && store->db.connection) {
        store->log.wants_checkpoint = true;
        wal_maintain(store);
    }
    segment_cache_clear(&store->segments);
    gap_index_clear(&store->gap_index);
    store_report_state(store, false, false, err);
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
    store->is_damaged |= store->db.is_corrupt;
    wal_end_turn(store);
    store->is_running = false;
}
