/* storage/connection.c: opens and closes a store, and its connection to the database.
 *
 * A store outlives its connections. A daemon's store may start without one, if the disk is full or the file is locked,
 * and it gets a new one when the file has been replaced or salvaged. Each transaction connects first if it has to. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/threads.h"
#include "storage/format_1.h"
#include "storage/internal.h"
#include "storage/lock.h"

#define LOCK_WAIT_MS 30000
#define SHORT_LOCK_WAIT_MS 500

/* A savepoint keeps a copy of each page that it changes. By default those go to a temporary file from 64 KiB on, and
 * storing one profile can exceed that, which doubles what is written for it. The size must stay below
 * 128 KiB, because SQLite spills it in one write, and its Unix layer cannot write more at once. */
void store_configure_sqlite(void)
{
    sqlite3_config(SQLITE_CONFIG_STMTJRNL_SPILL, (int)(120 * KIB));
}

bool store_keep_lock(struct store *store, struct error *err)
{
    if (!store->is_exclusive || (store->lock >= 0 && lock_is_in_place(store->lock, store->name)))
        return true;

    int lock = lock_take(store->name, err);
    if (lock < 0)
        return false;
    if (store->lock >= 0)
        close(store->lock);
    store->lock = lock;
    lock_write_failure(lock, store->storage_failure.message);
    return true;
}

bool store_open_file(struct store *store, struct error *err)
{
    struct database *db = &store->db;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;

    assert(!db->connection);
    if (sqlite3_open_v2(store->in_memory ? ":memory:" : store->name, &db->connection, flags, NULL) != SQLITE_OK)
        db_fail(db);
    if (!db_check(db, err))
        return false;
    if (sqlite3_db_readonly(db->connection, "main"))
        return error_set(err, ERROR_INPUT, "it cannot be written; check its owner and mode");
    sqlite3_busy_handler(db->connection, wal_wait_for_lock, store);
    return replacement_watch(store, err) && store_keep_lock(store, err);
}

/* A daemon migrates its file when it starts. So one that holds a file of format 1 is older, and would fail to store. */
static bool check_no_older_daemon(struct store *store, struct error *err)
{
    return store->is_exclusive || store->in_memory || !format_1_is_whole_file(&store->db) ||
           !lock_is_held(store->name) ||
           error_set(err, ERROR_INPUT,
                     "an older Stackwell is collecting into it; restart the daemon with this version first");
}

/* Brings the format up to date, and sets the connection up for transactions. */
static bool prepare_connection(struct store *store, struct error *err)
{
    struct database *db = &store->db;
    int persist = true;

    sqlite3_wal_autocheckpoint(db->connection, 0); /* A migration does not wait for its turn (storage/wal.c). */
    if (!check_no_older_daemon(store, err) || !migrations_run(db, &store_migrations, err))
        return false;
    /* A user who cannot write to the folder can read a database in WAL mode only while its two side files exist. */
    sqlite3_file_control(db->connection, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    /* A power cut may undo the last commits. Samples and their watermark are undone together, so JFR data is read
     * again. Data that cannot be read again is synced by store_sync_commits(). */
    db_execute(db, "PRAGMA synchronous = NORMAL");
    /* Debian's default overwrites every freed page, which multiplies what a deletion writes. */
    db_execute(db, "PRAGMA secure_delete = FAST");
    if (!store->is_exclusive)
        storage_read_policy(db, &store->policy);
    store->page_bytes = db_integer(db, "PRAGMA page_size", NULL);
    if (!db_check(db, err))
        return false;
    store_apply_policy(store);
    if (!store->in_memory)
        wal_try_to_enter(store);
    return db_check(db, err);
}

/* Returns whether a failure to connect can go away by itself, unlike a wrong path or a foreign file. */
static bool is_transient(const struct store *store, const struct error *err)
{
    int code = store->db.code;

    return err->kind == ERROR_SYSTEM && (code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_BUSY ||
                                         err->system_code == ENOSPC || err->system_code == EDQUOT);
}

static bool try_to_connect(struct store *store, struct error *err)
{
    store->is_damaged = false;
    store->needs_startup = store->is_daemon;
    if (replacement_allows_connecting(store, err) && store_open_file(store, err) && prepare_connection(store, err))
        return true;
    store->is_damaged = err->kind == ERROR_DAMAGE;
    return false;
}

bool store_connect(struct store *store, struct error *err)
{
    if (store->db.connection || try_to_connect(store, err))
        return true;
    store_disconnect(store);
    /* The profile that is waiting is not at fault, whatever is wrong with the file. */
    if (error_is_about_input(err))
        err->kind = ERROR_SYSTEM;
    return false;
}

sqlite3_file *store_main_file(const struct store *store)
{
    sqlite3_file *file = NULL;

    sqlite3_file_control(store->db.connection, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    return file;
}

void store_disconnect(struct store *store)
{
    /* The file may be one that was refused, such as a newer format, or it may not be the log's own any more. */
    if (store->db.connection)
        sqlite3_db_config(store->db.connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true, NULL);
    segment_cache_clear(&store->segments);
    gap_index_clear(&store->gap_index);
    db_close(&store->db);
    wal_release(store);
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
    store->lock = store->log.fd = -1;
    store->replacement.oldest_ms = time_now_ms();
    return store;
}

/* Checks the file and connects to it. On failure this frees the store and returns NULL. */
static struct store *open_store(struct store *store, struct error *err)
{
    bool is_ours = store->in_memory || migrations_check_file(store->name, &store_migrations, err);

    if (is_ours && try_to_connect(store, err))
        return store;
    /* The store may go without a connection if its next transaction can try again, or maintenance can salvage it. */
    bool may_wait =
        is_ours && ((store->is_daemon && is_transient(store, err)) || (store->is_exclusive && store->is_damaged));
    store_disconnect(store);
    if (may_wait)
        return store;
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

/* Writes the log back, unless the file is no longer the one that it belongs to. Returns whether no log is left. */
static bool finish_log(struct store *store)
{
    struct error ignored;

    store->lock_wait_ms = SHORT_LOCK_WAIT_MS;
    if (!wal_take_turn(store, &ignored) || !replacement_check(store, &ignored))
        return false;
    /* SQLite ignores a failure to delete the log. If that log were not empty, the switch out of WAL mode would be
     * committed to it, and a later checkpoint would change the file's header under a connection in WAL mode. */
    return !store->log.is_used || (wal_checkpoint(store, &ignored) && wal_leave(store));
}

bool store_close(struct store *store)
{
    if (!store)
        return false;
    ASSERT_MAY_BLOCK();
    assert(!store->is_running);

    bool is_whole = !store->db.connection || finish_log(store);
    store_disconnect(store);
    if (store->lock >= 0)
        close(store->lock);
    free(store);
    return is_whole;
}

void store_shorten_lock_wait(struct store *store)
{
    store->lock_wait_ms = SHORT_LOCK_WAIT_MS;
    store->is_stopping = true;
}
