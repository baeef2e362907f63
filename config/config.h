/* config/config.h: what the daemon is to do, from a YAML file or from flags. docs/configuration.md lists the keys. */
#pragma once

#include "remote/http_settings.h"
#include "core/profile.h"
#include "storage/policy.h"
#include "remote/symbols/settings.h"

#define CONFIG_MAX_BYTES (4 * MIB)
#define CONFIG_MAX_TARGETS 10000
#define CONFIG_MAX_DISCOVERIES 64
#define CONFIG_MAX_FORWARDS 4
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
    struct http_settings http;

    /* Worked out by config_add_target(). */
    const char *source;                      /* Fit for logs and the database. */
    const char *jfr_url;                     /* NULL if `jfr` is a path. */
    const char *profile_urls[PROFILE_COUNT]; /* NULL for those that are not scraped. */
    int64_t durations_ms[PROFILE_COUNT];     /* What the URL asks the target to take. */
    struct symbol_endpoint symbol_endpoint;
    bool has_own_instance; /* It was given, and is not the default. */
};

/* A list of targets that is kept elsewhere: in files, or at a URL. */
struct discovery_config {
    struct string_list files;
    const char *url;
    struct http_settings http;
    int64_t refresh_ms;

    const struct target_config *pattern; /* As it was given. Each address that is found takes the place of its host. */
    const char *shown, *refresh_header;
};

/* A server that gets a copy of what is stored. */
struct forward_config {
    const char *url;  /* Of its Push call. It may hold credentials. */
    const char *name; /* Of its place in the queue. Fit for logs. */
    const char *tenant, *select;
    int64_t timeout_ms;
    struct http_settings http;
};

struct push_config {
    bool is_enabled, threads;
    int64_t max_request_bytes, max_bytes_per_second, max_series;
    struct string_list sample_labels;
};

struct config {
    struct arena arena; /* Owns all that the rest points to. */
    const char *database;
    struct storage_policy policy;
    const char *listen; /* NULL if not given. */
    const char *token, *token_file;
    const char *cert_file, *key_file;
    bool allow_anonymous;
    struct string_list allowed_hosts;
    struct symbol_settings symbols;
    ARRAY(struct target_config) targets;
    TABLE(uint64_t) identities; /* Of the targets, in their order. */
    bool passes_over_repeats;
    ARRAY(struct discovery_config) discoveries;
    ARRAY(struct forward_config) forwards;
    struct push_config push;
};

/* Sets the defaults. The caller owns `config` until config_release(). */
void config_init(struct config *config);
void config_release(struct config *config);
/* A message starts with "name:line: ". */
bool config_parse(struct config *config, const char *name, struct bytes text, struct error *err);
/* Checks a target and fills in its defaults. Its strings must last as long as `config`. */
bool config_add_target(struct config *config, struct target_config target, struct error *err);
/* Fails on a name that is not among `pprof_profile_names`. */
bool config_check_profiles(struct string_list names, struct error *err);
/* Adds the targets of a list that `discovery` has found. `config` borrows from that. A message starts as above. */
bool config_add_discovered(struct config *config, const struct discovery_config *discovery, const char *name,
                           struct bytes text, struct error *err);
/* Gives `config` the settings of `running` that only a restart can change, and lists those that differed in `keys`. */
void config_keep_fixed_settings(struct config *config, const struct config *running, char *keys, size_t keys_size);
/* Works out what depends on several keys, once flags have had their say. */
bool config_complete(struct config *config, struct error *err);
/* The instance of whatever has no URL. */
const char *config_host_name(struct arena *arena);

static inline bool config_serves(const struct config *config)
{
    return !config->listen || strcmp(config->listen, "off") != 0;
}

/* Equal for two spellings of one target. */
uint64_t target_identity_of(const char *service, const char *instance, const char *source);
/* Equal if all that a completed target does is the same. */
uint64_t target_fingerprint(const struct target_config *target);

static inline uint64_t target_identity(const struct target_config *target)
{
    return target_identity_of(target->origin.service, target->origin.instance, target->source);
}

/* NULL if there is none. */
const struct target_config *config_find_target(const struct config *config, uint64_t identity);
