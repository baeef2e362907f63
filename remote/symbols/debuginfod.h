/* remote/symbols/debuginfod.h: names from the debug files that servers have for a build id. Callable from any thread.
 */
#pragma once

#include <pthread.h>

#include "remote/symbols/settings.h"
#include "remote/symbols/resolver.h"

/* Past this, the file that is due first is forgotten. */
#define DEBUGINFOD_MAX_MISSES 1024

struct debuginfod_resolver {
    struct resolver resolver;
    const struct symbol_settings *settings;
    pthread_mutex_t downloading; /* One file comes at a time. It guards the rest. */
    struct backoff servers[SYMBOL_SOURCES_MAX_COUNT];
    struct missing_file {
        uint64_t key; /* Of the server, the build id and the kind. */
        struct backoff backoff;
    } misses[DEBUGINFOD_MAX_MISSES];
};

/* Borrows `settings`. */
void debuginfod_resolver_init(struct debuginfod_resolver *debuginfod, const struct symbol_settings *settings);
