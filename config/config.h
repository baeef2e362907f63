/* config/config.h: what the daemon is to do, from a YAML file or from flags. docs/configuration.md lists the keys. */
#pragma once

#include "core/profile.h"
#include "core/storage_policy.h"
#include "core/symbol_settings.h"

#define CONFIG_MAX_BYTES (4 * MIB)
#define CONFIG_MAX_TARGETS 10000
#define DEFAULT_DATABASE "profiles.db"
#define SYSTEM_DATABASE "/var/lib/stackwell/profiles.db"
#define DEFAULT_LISTEN "127.0.0.1:4044"
#define DEFAULT_SERVICE "default"
#define DEFAULT_INTERVAL_MS (15 * SECOND_MS)

enum pprof_profile {
    PROFILE_CPU,
    PROFILE_HEAP,
    PROFILE_GOROUTINE,
    PROFILE_MUTEX,
    PROFILE_BLOCK,
    PROFILE_GROWTH,
    PROFILE_CONTENTION,
    PROFILE_COUNT
};

extern const char *const pprof_profile_names[PROFILE_COUNT];

struct target_config {
    /* As they were given. What was left out is zero until config_add_target(). */
    struct origin origin;
    const char *pprof, *jfr; /* One of the two. They may hold credentials. */
    int64_t interval_ms, cpu_duration_ms, timeout_ms;
    int64_t max_response_bytes, max_stack_depth;
    struct string_list profiles, sample_labels, extra_events;
    bool threads;
    const char *paths[PROFILE_COUNT];
    const char *symbols; /* A URL, or "off". */

    /* Worked out by config_add_target(). */
    const char *source;                      /* Fit for logs and the database. */
    const char *jfr_url;                     /* NULL if `jfr` is a path. */
    const char *profile_urls[PROFILE_COUNT]; /* NULL for those that are not scraped. */
    int64_t durations_ms[PROFILE_COUNT];     /* What the URL asks the target to take. */
    struct symbol_endpoint symbol_endpoint;
};

struct config {
    struct arena arena; /* Owns all that the rest points to. */
    const char *database;
    struct storage_policy policy;
    const char *listen; /* NULL if not given. */
    const char *token, *token_file;
    bool allow_anonymous;
    struct string_list allowed_hosts;
    struct symbol_settings symbols;
    ARRAY(struct target_config) targets;
};

/* Sets the defaults. The caller owns `config` until config_release(). */
void config_init(struct config *config);
void config_release(struct config *config);
/* A message starts with "name:line: ". */
bool config_parse(struct config *config, const char *name, struct bytes text, struct error *err);
/* Checks a target and fills in its defaults. Its strings must last as long as `config`. */
bool config_add_target(struct config *config, struct target_config target, struct error *err);
/* Works out what depends on several keys, once flags have had their say. */
bool config_complete(struct config *config, struct error *err);
/* The instance of whatever has no URL. */
const char *config_host_name(struct arena *arena);

static inline bool config_serves(const struct config *config)
{
    return !config->listen || strcmp(config->listen, "off") != 0;
}
