/* remote/symbols/cache.h: what resolvers have said, in an SQLite file of its own. Callable from any thread but the
 * loop's. Nothing here fails: a file that cannot be used is made anew, or memory stands in for it. */
#pragma once

#include <limits.h>
#include <pthread.h>

#include "remote/symbols/settings.h"
#include "remote/symbols/symbols.h"
#include "core/sqlite.h"

/* The most addresses that one call takes up again. */
#define SYMBOL_CACHE_MAX_DUE 50000

struct symbol_cache {
    const struct symbol_settings *settings;
    pthread_mutex_t mutex;
    char path[PATH_MAX];
    struct database db;
    int64_t in_memory_until_ms; /* Monotonic; 0 while the file is in use. */
};

/* Borrows `settings`. No file is made until it is needed. */
void symbol_cache_init(struct symbol_cache *cache, const struct symbol_settings *settings);
void symbol_cache_close(struct symbol_cache *cache);

/* Fills in what is known of `symbols`, and notes the others as wanted. */
void symbol_cache_load(struct symbol_cache *cache, struct symbols *symbols);
/* Adds the addresses in the modules of `symbols` for which one of `resolvers` is due. */
void symbol_cache_load_due(struct symbol_cache *cache, struct symbols *symbols, unsigned resolvers);
/* Writes those that have changed. */
void symbol_cache_save(struct symbol_cache *cache, struct symbols *symbols);
