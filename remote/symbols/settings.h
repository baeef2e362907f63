/* remote/symbols/settings.h: where names come from, as the configuration or the command line has it. Strings are
 * borrowed. */
#pragma once

#include "core/times.h"

#define SYMBOL_SOURCES_MAX_COUNT 32

struct symbol_endpoint {
    const char *url;   /* NULL for none. It may hold credentials, and has no query. */
    const char *shown; /* Fit for logs. */
    bool is_guess;     /* It was derived from a profile's URL, and need not exist. */
    bool is_on_target; /* So it is reached with the target's settings and credentials. */
};

struct symbol_settings {
    struct string_list debuginfod_urls, debuginfod_shown; /* With no slash at the end. */
    struct string_list paths;                             /* ELF files, and folders of them. */
    bool paths_are_for_these_profiles;                    /* So a program need not have the name that it ran under. */
    const char *cache_path;                               /* A folder. */
    int64_t cache_bytes, max_file_bytes;
    int64_t timeout_ms, miss_expiry_ms;
};

#define SYMBOL_SETTINGS_DEFAULT                             \
    ((struct symbol_settings){.cache_bytes = 1024 * MIB,    \
                              .max_file_bytes = 512 * MIB,  \
                              .timeout_ms = 10 * SECOND_MS, \
                              .miss_expiry_ms = 10 * MINUTE_MS})

/* The rest of the cache is for downloads. */
static inline int64_t symbol_cache_database_bytes(const struct symbol_settings *settings)
{
    return settings->cache_bytes / 4;
}
