/* remote/symbols/settings.h: where symbols come from, as the configuration or the command line says. The strings are
 * borrowed, and those that these functions make live in the arena that they are given. */
#pragma once

#include "core/schema.h"
#include "core/times.h"
#include "remote/url.h"

/* The most debuginfod servers that can be given, and also the most paths. */
#define SYMBOL_SOURCES_MAX_COUNT 32

/* The address at which a process tells its own symbols: /symbol or /symbolz. */
struct symbol_endpoint {
    const char *url;   /* It is NULL if there is no endpoint. It may hold credentials, and has no query. */
    const char *shown; /* This is the URL without credentials, for logs. */
    bool is_guess;     /* The URL was derived from that of a profile, so it need not exist. */
    bool is_on_target; /* It has the target's host and port, so it may be sent the target's credentials. */
};

struct symbol_settings {
    struct string_list debuginfod_urls;  /* None of them ends in a slash. */
    struct string_list debuginfod_shown; /* These are the same URLs without credentials, for logs. */
    struct string_list paths;            /* Each is an ELF file, or a folder of them. */
    /* The user has named the paths for the very profiles at hand, so a program's file need not have the name that it
     * ran under. */
    bool paths_are_for_these_profiles;
    const char *cache_path; /* This is a folder. */
    int64_t cache_bytes, max_file_bytes;
    int64_t timeout_ms, miss_expiry_ms;
};

#define SYMBOL_SETTINGS_DEFAULT                             \
    ((struct symbol_settings){.cache_bytes = 1024 * MIB,    \
                              .max_file_bytes = 512 * MIB,  \
                              .timeout_ms = 10 * SECOND_MS, \
                              .miss_expiry_ms = 10 * MINUTE_MS})

/* The share of the cache that its database of symbols may take. The rest is for downloaded debug files. */
static inline int64_t symbol_cache_database_bytes(const struct symbol_settings *settings)
{
    return settings->cache_bytes / 4;
}

extern const struct key symbol_settings_keys[];

/* Validates the debuginfod servers. If there are none and `reads_environment` is set, it takes those that the
 * environment variable DEBUGINFOD_URLS lists. */
bool symbol_settings_complete(struct symbol_settings *settings, bool reads_environment, struct arena *arena,
                              struct error *err);

/* `text` is the endpoint's own URL, the URL of a profile beside it, or a host and port. */
bool symbol_endpoint_parse(const char *text, struct arena *arena, struct symbol_endpoint *endpoint, struct error *err);
/* The endpoint that a server usually has beside the profile at `path` of `url`. */
struct symbol_endpoint symbol_endpoint_beside(const struct url *url, const char *path, struct arena *arena);
