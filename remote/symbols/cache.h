/* remote/symbols/cache.h: remembers the resolvers' answers and misses, in an SQLite file of its own. Loading and saving
 * block, and are for any thread but the loop's. Nothing here fails: a damaged file is replaced, and a file that cannot
 * be used gives way to a database in memory. */
#pragma once

#include <limits.h>
#include <pthread.h>

#include "core/sqlite.h"
#include "remote/symbols/settings.h"
#include "remote/symbols/symbols.h"

/* symbol_cache_load_due() stops adding addresses when `symbols` has this many. */
#define SYMBOL_CACHE_MAX_DUE 50000

struct symbol_cache {
    const struct symbol_settings *settings;
    pthread_mutex_t mutex; /* Guards `db` and `in_memory_until_ms`. */
    char path[PATH_MAX];
    struct database db;
    /* When to try the file again, by the monotonic clock. It is 0 while the file is in use. */
    int64_t in_memory_until_ms;
};

/* Borrows `settings`. No file is made until it is needed. */
void symbol_cache_init(struct symbol_cache *cache, const struct symbol_settings *settings);
void symbol_cache_close(struct symbol_cache *cache);

/* Fills in what the cache knows about `symbols`, and records each new address as wanted from now on. */
void symbol_cache_load(struct symbol_cache *cache, struct symbols *symbols);
/* For each module of `symbols`, adds the cached addresses that one of `resolvers` should be asked about by now. */
void symbol_cache_load_due(struct symbol_cache *cache, struct symbols *symbols, unsigned resolvers);
/* Writes the symbols that have `is_changed` set, and clears that flag. */
void symbol_cache_save(struct symbol_cache *cache, struct symbols *symbols);
