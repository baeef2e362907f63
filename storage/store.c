#include <stdio.h>
#include <stdlib.h>

#include "storage/internal.h"
#include "storage/migrations.h"

#define LOCK_WAIT_MS 30000
#define HURRIED_LOCK_WAIT_MS 500
#define LOCK_POLL_MS 5

static int wait_for_lock(void *context, int tries)
{
    struct store *store = context;

    if (tries * LOCK_POLL_MS >= store->lock_wait_ms)
        return false;
    sqlite3_sleep(LOCK_POLL_MS);
    return true;
}

/* The switch needs the file to itself, so a reader can put it off. Until then commits work, but wait for readers. */
static void try_wal(struct store *store)
{
    struct error ignored;

    sqlite3_busy_handler(store->db.connection, NULL, NULL);
    sqlite3_stmt *row = db_start(&store->db, "PRAGMA journal_mode = WAL", NULL);
    store->uses_wal = db_step(&store->db, row) && strcmp(db_text(row, 0), "wal") == 0;
    db_step(&store->db, row); /* The switch commits as the statement ends. */
    store->uses_wal &= db_check(&store->db, &ignored);
    sqlite3_busy_handler(store->db.connection, wait_for_lock, store);
}

static bool connect_store(struct store *store, const char *path, struct error *err)
{
    struct database *db = &store->db;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, persist = true;

    if (path && !migrations_check_file(path, &store_migrations, err))
        return false;
    if (sqlite3_open_v2(path ? path : ":memory:", &db->connection, flags, NULL) != SQLITE_OK)
        db_fail(db);
    if (!db_check(db, err))
        return false;
    if (sqlite3_db_readonly(db->connection, "main"))
        return error_set(err, ERROR_SYSTEM, "it cannot be written; check its owner and mode");
    sqlite3_busy_handler(db->connection, wait_for_lock, store);
    /* The log may hold a newer version than the header shows. If so, closing must not write it back. */
    sqlite3_db_config(db->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true, NULL);
    if (!migrations_run(db, &store_migrations, err))
        return false;
    sqlite3_db_config(db->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false, NULL);
    /* A user who cannot write to the folder can read a database in WAL mode only while its two side files exist. */
    sqlite3_file_control(db->connection, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    db_execute(db, sql_configure_writer);
    if (!db_check(db, err))
        return false;
    if (path)
        try_wal(store);
    return true;
}

struct store *store_open(const char *path, size_t cache_bytes, struct error *err)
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
    if (connect_store(store, path, err))
        return store;
    error_wrap(err, "database %s", name);
    store_close(store);
    return NULL;
}

/* Alone, it leaves one plain file that anyone can read or copy. Beside another connection the side files stay. */
static void leave_wal(struct store *store)
{
    int persist = false;

    sqlite3_busy_handler(store->db.connection, NULL, NULL);
    sqlite3_file_control(store->db.connection, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    persist = sqlite3_exec(store->db.connection, "PRAGMA journal_mode = DELETE", NULL, NULL, NULL) != SQLITE_OK;
    sqlite3_file_control(store->db.connection, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->uses_wal)
        leave_wal(store);
    segments_forget(&store->segments);
    db_close(&store->db);
    free(store);
}

void store_hurry(struct store *store)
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

void store_run(struct store *store, struct store_task *tasks)
{
    struct error err;

    if (!store->uses_wal && !store->in_memory)
        try_wal(store);
    /* A deferred transaction would fail at once if another process wrote after its first read. */
    bool ok = run_statement(store, "BEGIN IMMEDIATE", &err);
    for (struct store_task *task = tasks; ok && task; task = task->next)
        ok = run_task(store, task, &err);
    if (ok && run_statement(store, "COMMIT", &err))
        return;

    sqlite3_exec(store->db.connection, "ROLLBACK", NULL, NULL, NULL);
    segments_forget(&store->segments);
    for (struct store_task *task = tasks; task; task = task->next) {
        task->ok = false;
        *task->err = err;
    }
}
