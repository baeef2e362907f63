/* sources/target.h: the settings of a target, which is one process or path to collect from, and lists of targets.
 *
 * A target has the keys that all types of source share, and those of its own type. target_list_add() decides the type,
 * once. After that, other code asks `type` and never looks at which keys were given. */
#pragma once

#include "config/snapshot.h"
#include "core/profile.h"
#include "remote/http_settings.h"
#include "remote/url.h"
#include "sources/discovery/settings.h"
#include "sources/jfr/settings.h"
#include "sources/pprof/settings.h"

#define CONFIG_MAX_TARGETS 10000
#define DEFAULT_SERVICE "default"

struct source_type;

struct target_config {
    /* These are the keys. One that was left out is zero until target_list_add() gives it its default. */
    struct origin origin;
    int64_t interval_ms, timeout_ms;
    int64_t max_response_bytes, max_stack_depth;
    struct string_list attributes;
    struct http_settings http;
    struct pprof_settings pprof;
    struct jfr_settings jfr;
    /* An item that has any of these is not a target itself, but the pattern for the targets that they list. */
    discovery_config_array discoveries;
    /* This member is not a key. Only a target that was found among this host's processes has it, and its `jfr` is then
     * a path from that process's root. */
    struct process_id process;

    /* target_list_add() works these out. */
    const struct source_type *type;
    const char *source;    /* This is its URL or path without credentials, fit for logs and for the database. */
    bool has_own_instance; /* The instance was given, and is not the default. */
    uint64_t identity;     /* It is equal for two spellings of one target: see target_identity(). */
    uint64_t fingerprint;  /* It is equal for two targets if all their settings are. */
};

/* The targets of a configuration, or those that one discovery has found. Start with only `snapshot` set. */
struct target_list {
    ARRAY(struct target_config) all;
    TABLE(uint64_t) identities; /* They are in the order of `all`. */
    discovery_config_array discoveries;
    struct config_snapshot *snapshot; /* It owns the list's memory. Hold a reference for as long as a target is used. */
    bool skips_repeats;               /* A target that is in the list already is skipped, and is no error. */
};

/* These two describe a KEY_ITEMS whose field is a struct target_list. */
extern const struct key target_keys[];
extern const struct item_type target_items;

/* Validates `target`, fills in its defaults and appends it. Its strings must last as long as the list's snapshot. */
bool target_list_add(struct target_list *list, struct target_config target, struct error *err);
/* Tries the pattern of a discovery on one address, so that its mistakes show before the first target is found. */
bool target_check_pattern(struct target_config pattern, struct error *err);
/* Returns NULL if the list has no target with that identity. */
const struct target_config *target_list_find(const struct target_list *list, uint64_t identity);
/* What makes a target the same one across reloads and restarts, whatever its other settings are. */
uint64_t target_identity(const char *service, const char *instance, const char *source);

/* For the `validate` of a source type: sets the target's source and its default instance from its URL. */
void target_set_url(struct target_config *target, const struct url *url, struct arena *arena);
/* The same for a target that is a path on this host. */
void target_set_path(struct target_config *target, const char *path, struct arena *arena);
/* The name of this host, which is the default instance of whatever has no URL. */
const char *target_host_name(struct arena *arena);
