/* remote/symbols/debuginfod.h: the resolver that downloads debug files from debuginfod servers, by build id. Several
 * threads may share one resolver. */
#pragma once

#include <pthread.h>

#include "remote/symbols/resolver.h"
#include "remote/symbols/settings.h"

/* The most missing files that are remembered. A further one replaces the one whose retry is due first. */
#define DEBUGINFOD_MAX_MISSES 1024

struct debuginfod_resolver {
    struct resolver resolver;
    const struct symbol_settings *settings;
    pthread_mutex_t downloading;                      /* Allows one download at a time, and guards the members below. */
    struct backoff servers[SYMBOL_SOURCES_MAX_COUNT]; /* Delays all requests to a server that is down. */
    struct missing_file {
        uint64_t key; /* A hash of the file's URL. */
        struct backoff backoff;
    } misses[DEBUGINFOD_MAX_MISSES];
};

/* Borrows `settings`. If any server is configured, this also brings the folder of downloads within its size limit. */
void debuginfod_resolver_init(struct debuginfod_resolver *debuginfod, const struct symbol_settings *settings);
