/* daemon/config.c: the top level of the configuration's schema. Most rows only include another module's table. */
#include "daemon/config.h"

#include <assert.h>

#include "config/document.h"
#include "config/fingerprint.h"
#include "core/files.h"

#define AT(member) offsetof(struct config, member)

static const struct key storage_keys[] = {
    {"path", KEY_TEXT, AT(database), .needs_restart = true},
    {"retention", KEY_DURATION, AT(policy.retention_ms)},
    {"max_size", KEY_SIZE, AT(policy.max_size_bytes), MIB},
    {"seal_after", KEY_DURATION, AT(policy.seal_after_ms)},
    {"thin", KEY_BOOLEAN, AT(policy.thins)},
    {0},
};

static const struct key config_keys[] = {
    {"storage", KEY_SECTION, .keys = storage_keys},
    {"memory_limit", KEY_SIZE, AT(policy.memory_limit_bytes), 16 * MIB, .needs_restart = true},
    {"server", KEY_GROUP, AT(server), .keys = server_settings_keys},
    {"symbols", KEY_SECTION, AT(symbols), .keys = symbol_settings_keys, .needs_restart = true},
    {"targets", KEY_ITEMS, AT(targets), .keys = target_keys, .items = &target_items},
    {"discover", KEY_SECTION, AT(discover), .keys = discover_keys},
    {"forward", KEY_ITEMS, AT(forwards), .most = CONFIG_MAX_FORWARDS, .keys = forward_keys, .items = &forward_items,
     .needs_restart = true},
    {"push", KEY_SECTION, AT(push), .keys = push_keys, .needs_restart = true},
    {0},
};

struct config *config_new(const struct config *parent, struct error *err)
{
    struct config_snapshot *snapshot = config_snapshot_new(parent ? parent->snapshot : NULL);
    struct config *config = snapshot ? arena_array(&snapshot->arena, 1, sizeof *config) : NULL;

    if (!config) {
        config_snapshot_unref(snapshot);
        error_set(err, ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *config = (struct config){
        .snapshot = snapshot,
        .database = DEFAULT_DATABASE,
        .policy = STORAGE_POLICY_DEFAULT,
        .symbols = SYMBOL_SETTINGS_DEFAULT,
        .targets.snapshot = snapshot,
        .discover = DISCOVER_SETTINGS_DEFAULT,
        .push = PUSH_CONFIG_DEFAULT,
    };
    return config;
}

struct config *config_ref(struct config *config)
{
    config_snapshot_ref(config->snapshot);
    return config;
}

void config_unref(struct config *config)
{
    if (config)
        config_snapshot_unref(config->snapshot);
}

bool config_parse(struct config *config, const char *name, struct bytes text, struct error *err)
{
    return document_parse(name, text, config_keys, config, &config->snapshot->arena, err);
}

bool config_read_file(struct config *config, const char *path, struct error *err)
{
    struct arena scratch = {0};
    struct bytes text;
    bool ok = file_read_all(path, CONFIG_MAX_BYTES, &scratch, &text, err) && config_parse(config, path, text, err);

    arena_release(&scratch);
    config->file = arena_printf(&config->snapshot->arena, "%s", path);
    return ok;
}

bool config_complete(struct config *config, struct error *err)
{
    struct arena *arena = &config->snapshot->arena;

    if (!config->server.cert_file != !config->server.key_file)
        return error_set(err, ERROR_INPUT, "http: cert_file and key_file go together");
    if (config->push.is_enabled && !server_is_enabled(&config->server))
        return error_set(err, ERROR_INPUT, "push: it needs an address in listen, which is off");
    if (!discover_settings_check(&config->discover, err))
        return error_wrap(err, "discover");
    if (!config->symbols.cache_path)
        config->symbols.cache_path = arena_printf(arena, "%s.symbols", config->database);
    return symbol_settings_complete(&config->symbols, true, arena, err);
}

void config_keep_fixed_settings(struct config *config, const struct config *running, char *keys, size_t keys_size)
{
    assert(config->snapshot->parent == running->snapshot);
    settings_list_restart_changes(config_keys, running, config, keys, keys_size);
    config->policy.memory_limit_bytes = running->policy.memory_limit_bytes;
    config->server.listen = running->server.listen;
}
