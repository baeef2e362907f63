/* remote/symbols/cache.c: each call is one transaction on the two tables of cache_schema.sql, under the cache's mutex.
 * An address has a row from the moment that it is first wanted, so the table is also the list of outstanding work. When
 * the file outgrows its limit, whole modules are evicted, the least recently used first. */
#include "remote/symbols/cache.h"

#include <stdio.h>

#include "core/files.h"
#include "core/log.h"
#include "core/sqlite.h"
#include "core/threads.h"
#include "remote/symbols/sql.h"

#define FILE_NAME "names.db"
#define LOCK_WAIT_MS 2000             /* Other processes may share the file. */
#define IN_MEMORY_MS (10 * MINUTE_MS) /* How long the file is left alone after it has failed. */
#define IN_MEMORY_MAX_BYTES (8 * MIB)

void symbol_cache_init(struct symbol_cache *cache, const struct symbol_settings *settings)
{
    *cache = (struct symbol_cache){settings, PTHREAD_MUTEX_INITIALIZER};
    snprintf(cache->path, sizeof cache->path, "%s/" FILE_NAME, settings->cache_path);
}

void symbol_cache_close(struct symbol_cache *cache)
{
    db_close(&cache->db);
}

/* Opens the database unless it is open. A failure sticks to `cache->db`, where the caller's db_check() finds it. */
static void connect_cache(struct symbol_cache *cache)
{
    struct database *db = &cache->db;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;

    if (cache->in_memory_until_ms && time_monotonic_ms() > cache->in_memory_until_ms) {
        cache->in_memory_until_ms = 0;
        db_close(db);
    }
    if (db->connection)
        return;
    db->failed = !cache->in_memory_until_ms && !folder_make(cache->settings->cache_path, &db->failure);
    if (sqlite3_open_v2(cache->in_memory_until_ms ? ":memory:" : cache->path, &db->connection, flags, NULL) !=
        SQLITE_OK)
        db_fail(db);
    else
        sqlite3_busy_timeout(db->connection, LOCK_WAIT_MS);
    db_execute(db, sql_cache_schema);
}

/* Runs `work` in a transaction, with up to three attempts: on the file, on a new file if that one is damaged, and in
 * memory. */
static void transact(struct symbol_cache *cache, struct symbols *symbols, unsigned resolvers,
                     void (*work)(struct symbol_cache *cache, struct symbols *symbols, unsigned resolvers))
{
    struct error err;

    ASSERT_MAY_BLOCK();
    pthread_mutex_lock(&cache->mutex);
    for (int attempt = 0; attempt < 3; attempt++) {
        connect_cache(cache);
        db_run(&cache->db, "BEGIN IMMEDIATE", NULL);
        work(cache, symbols, resolvers);
        if (db_check(&cache->db, &err)) {
            db_run(&cache->db, "COMMIT", NULL);
            if (db_check(&cache->db, &err))
                break;
        }
        bool is_damaged = attempt == 0 && (cache->db.code == SQLITE_CORRUPT || cache->db.code == SQLITE_NOTADB);
        db_close(&cache->db);
        log_warning("symbol cache %s: %s; %s", cache->settings->cache_path, err.message,
                    is_damaged ? "replacing it with an empty one" : "keeping symbols in memory for now");
        if (is_damaged)
            database_delete_files(cache->path);
        else
            cache->in_memory_until_ms = time_monotonic_ms() + IN_MEMORY_MS;
    }
    pthread_mutex_unlock(&cache->mutex);
}

#define SELECT_SYMBOLS \
    "SELECT offset, wanted_since_ms, endpoint_due_ms, debuginfod_due_ms, files_due_ms, frames FROM symbol_1 "

/* Reads a row of SELECT_SYMBOLS, whose due times are in the order of enum resolver_id. */
static void read_symbol(sqlite3_stmt *row, struct symbol *symbol, struct arena *arena)
{
    symbol->wanted_since_ms = sqlite3_column_int64(row, 1);
    for (int i = 0; i < RESOLVER_COUNT; i++)
        symbol->due_ms[i] = sqlite3_column_int64(row, 2 + i);
    symbol_improve(symbol, db_text(row, 2 + RESOLVER_COUNT), arena);
}

/* Another thread may have written the row meanwhile, so the update never lowers its quality or its due times. */
static void put_symbol(struct database *db, const struct symbols *symbols, const struct symbol *symbol)
{
    DB_RUN(db,
           "INSERT INTO symbol_1 (module, offset, quality, wanted_since_ms, endpoint_due_ms, debuginfod_due_ms, "
           "files_due_ms, frames) "
           "VALUES (:module, :offset, :quality, :wanted_since_ms, :endpoint_ms, :debuginfod_ms, :files_ms, :frames) "
           "ON CONFLICT DO UPDATE SET quality = :quality, frames = :frames, endpoint_due_ms = max(endpoint_due_ms, "
           ":endpoint_ms), "
           "debuginfod_due_ms = max(debuginfod_due_ms, :debuginfod_ms), files_due_ms = max(files_due_ms, :files_ms) "
           "WHERE :quality >= quality",
           INTEGER(":module", symbols->modules.items[symbol->key.module].key), INTEGER(":offset", symbol->key.offset),
           INTEGER(":quality", symbol->quality), INTEGER(":wanted_since_ms", symbol->wanted_since_ms),
           TEXT(":frames", symbol->frames ? symbol->frames : ""),
           INTEGER(":endpoint_ms", symbol->due_ms[RESOLVER_ENDPOINT]),
           INTEGER(":debuginfod_ms", symbol->due_ms[RESOLVER_DEBUGINFOD]),
           INTEGER(":files_ms", symbol->due_ms[RESOLVER_FILES]));
}

/* Records that the modules were used, at most once a minute for each. It also stores a build id that the cache lacks,
 * and loads one that the module lacks. */
static void touch_modules(struct database *db, struct symbols *symbols)
{
    for (size_t i = 0; i < symbols->modules.count; i++) {
        struct module *module = &symbols->modules.items[i];
        if (!module->has_symbols)
            continue;
        DB_RUN(db,
               "INSERT INTO module_1 (key, build_id, used_ms) VALUES (:module, :build_id, :now_ms) "
               "ON CONFLICT DO UPDATE SET build_id = max(build_id, :build_id), used_ms = :now_ms "
               "WHERE abs(:now_ms - used_ms) > 60000 OR :build_id > build_id",
               INTEGER(":module", module->key), TEXT(":build_id", module->build_id), INTEGER(":now_ms", time_now_ms()));
        sqlite3_stmt *row = *module->build_id ? NULL
                                              : DB_QUERY(db, "SELECT build_id FROM module_1 WHERE key = :module",
                                                         INTEGER(":module", module->key));
        if (db_step(db, row))
            module->build_id = arena_printf(symbols->arena, "%s", db_text(row, 0));
    }
}

/* Evicts modules until the database is within its limit. This runs before new addresses are written and not after, so
 * that they are still there to be read. */
static void evict_modules(struct symbol_cache *cache)
{
    int64_t limit_bytes = symbol_cache_database_bytes(cache->settings);
    struct database *db = &cache->db;

    if (cache->in_memory_until_ms)
        limit_bytes = MIN(limit_bytes, (int64_t)IN_MEMORY_MAX_BYTES);
    for (;;) {
        sqlite3_stmt *row = DB_QUERY(db,
                                     "DELETE FROM module_1 "
                                     "WHERE key = (SELECT key FROM module_1 ORDER BY used_ms LIMIT 1) "
                                     "AND (SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, "
                                     "pragma_freelist_count, pragma_page_size) > :limit "
                                     "RETURNING key",
                                     INTEGER(":limit", limit_bytes));
        if (!db_step(db, row))
            break;
        DB_RUN(db, "DELETE FROM symbol_1 WHERE module = :module", INTEGER(":module", sqlite3_column_int64(row, 0)));
    }
}

static void load(struct symbol_cache *cache, struct symbols *symbols, unsigned unused)
{
    struct database *db = &cache->db;
    bool has_evicted = false;

    for (size_t i = 0; i < symbols->all.count && !db->failed; i++) {
        struct symbol *symbol = &symbols->all.items[i];
        if (symbol->quality == SYMBOL_LINES)
            continue;
        sqlite3_stmt *row = DB_QUERY(db, SELECT_SYMBOLS "WHERE module = :module AND offset = :offset",
                                     INTEGER(":module", symbols->modules.items[symbol->key.module].key),
                                     INTEGER(":offset", symbol->key.offset));
        if (db_step(db, row)) {
            read_symbol(row, symbol, symbols->arena);
            continue;
        }
        if (!has_evicted)
            evict_modules(cache);
        has_evicted = true;
        symbol->wanted_since_ms = time_now_ms();
        put_symbol(db, symbols, symbol);
    }
    touch_modules(db, symbols);
}

void symbol_cache_load(struct symbol_cache *cache, struct symbols *symbols)
{
    transact(cache, symbols, 0, load);
}

static void load_due(struct symbol_cache *cache, struct symbols *symbols, unsigned resolvers)
{
    int64_t by_ms[RESOLVER_COUNT];

    /* No due time is negative, so -1 leaves a resolver out. The query's qualities are those of enum symbol_quality. */
    for (enum resolver_id id = 0; id < RESOLVER_COUNT; id++)
        by_ms[id] = resolvers & RESOLVER_BIT(id) ? time_now_ms() : -1;
    for (size_t i = 0; i < symbols->modules.count; i++) {
        sqlite3_stmt *row = DB_QUERY(
            &cache->db,
            SELECT_SYMBOLS
            "WHERE module = :module AND quality < 2 "
            "AND (quality = 0 AND endpoint_due_ms <= :endpoint_ms OR debuginfod_due_ms <= :debuginfod_ms OR "
            "files_due_ms <= :files_ms) "
            "LIMIT :limit",
            INTEGER(":module", symbols->modules.items[i].key), INTEGER(":endpoint_ms", by_ms[RESOLVER_ENDPOINT]),
            INTEGER(":debuginfod_ms", by_ms[RESOLVER_DEBUGINFOD]), INTEGER(":files_ms", by_ms[RESOLVER_FILES]),
            INTEGER(":limit", SYMBOL_CACHE_MAX_DUE - symbols->all.count));
        while (db_step(&cache->db, row)) {
            struct symbol *symbol = symbols_add(symbols, i, (uint64_t)sqlite3_column_int64(row, 0));
            if (!symbol)
                break;
            read_symbol(row, symbol, symbols->arena);
        }
    }
    touch_modules(&cache->db, symbols);
}

void symbol_cache_load_due(struct symbol_cache *cache, struct symbols *symbols, unsigned resolvers)
{
    transact(cache, symbols, resolvers, load_due);
}

static void save(struct symbol_cache *cache, struct symbols *symbols, unsigned unused)
{
    for (size_t i = 0; i < symbols->all.count; i++)
        if (symbols->all.items[i].is_changed)
            put_symbol(&cache->db, symbols, &symbols->all.items[i]);
    touch_modules(&cache->db, symbols);
}

void symbol_cache_save(struct symbol_cache *cache, struct symbols *symbols)
{
    transact(cache, symbols, 0, save);
    for (size_t i = 0; i < symbols->all.count; i++)
        symbols->all.items[i].is_changed = false;
}
