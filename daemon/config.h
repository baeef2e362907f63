/* daemon/config.h: the whole configuration, from a YAML file and from flags. docs/configuration.md lists the keys.
 *
 * It is made of the settings of the modules below, each of which declares its own keys. A configuration is filled in,
 * then completed, and never changed after that. */
#pragma once

#include "exchange/settings.h"
#include "remote/symbols/settings.h"
#include "server/settings.h"
#include "sources/processes/settings.h"
#include "storage/policy.h"

#define DEFAULT_DATABASE "profiles.db"
#define SYSTEM_DATABASE "/var/lib/stackwell/profiles.db"

struct config {
    struct config_snapshot *snapshot; /* It owns this struct, and all that this struct points to. */
    const char *file;                 /* It is the name of the configuration file, or NULL if there is none. */
    const char *database;
    struct storage_policy policy;
    struct server_settings server;
    struct symbol_settings symbols;
    struct target_list targets;
    struct discover_settings discover;
    forward_config_array forwards;
    struct push_config push;
};

/* Returns a configuration with the defaults, to which the caller holds one reference, or NULL if memory runs out.
 * `parent` may be NULL. Otherwise it is kept alive for as long as the result is, which may then borrow from it. */
struct config *config_new(const struct config *parent, struct error *err);
struct config *config_ref(struct config *config);
void config_unref(struct config *config); /* It accepts NULL. */

/* Reads the keys in `text`. An error's message starts with "name:line: ". */
bool config_parse(struct config *config, const char *name, struct bytes text, struct error *err);
/* Reads the keys in the file at `path`, as config_parse() does. It blocks. */
bool config_read_file(struct config *config, const char *path, struct error *err);
/* Checks and works out what depends on several keys. Call it last, after the flags have been applied. */
bool config_complete(struct config *config, struct error *err);

/* For a reload: lists in `keys` the settings that differ from those of `running` but that only a restart can change.
 * Those that are still read after the start are reset to the running values, so `running` must be the parent. */
void config_keep_fixed_settings(struct config *config, const struct config *running, char *keys, size_t keys_size);
