/* The keys of the configuration file. */
#include "config/config.h"
#include "config/document.h"
#include "exchange/settings.h"
#include "config/http_keys.h"
#include "remote/url.h"

#define MAX_ALLOWED_HOSTS 32

static bool parse_profiles(struct document *document, yaml_node_t *node, const struct key *key, void *field,
                           struct error *err)
{
    return parse_list(document, node, key, field, err) && config_check_profiles(*(struct string_list *)field, err);
}

static bool parse_urls(struct document *document, yaml_node_t *node, const struct key *key, void *field,
                       struct error *err)
{
    const struct string_list *list = field;
    bool ok = parse_list(document, node, key, field, err);

    for (size_t i = 0; ok && i < list->count; i++)
        ok = url_parse(list->items[i], document->arena, &(struct url){0}, err);
    return ok;
}

/* An item of `targets`: one target, or the pattern for those that are discovered. */
struct entry {
    struct target_config target;
    ARRAY(struct discovery_config) discoveries;
};

#define IN_DISCOVERY(member) offsetof(struct discovery_config, member)
static const struct key file_sd_keys[] = {
    {"files", parse_list, IN_DISCOVERY(files), 1, CONFIG_MAX_DISCOVERIES},
    {"refresh_interval", parse_duration, IN_DISCOVERY(refresh_ms)},
    {0},
};

static const struct key http_sd_keys[] = {
    {"url", parse_text, IN_DISCOVERY(url)},
    {"refresh_interval", parse_duration, IN_DISCOVERY(refresh_ms)},
    HTTP_KEYS(IN_DISCOVERY(http)),
    {0},
};

static bool complete_discovery(struct discovery_config *discovery, struct arena *arena, struct error *err)
{
    struct url url;

    discovery->refresh_header =
        arena_printf(arena, "X-Prometheus-Refresh-Interval-Seconds: %g", (double)discovery->refresh_ms / SECOND_MS);
    for (size_t i = 0; i < discovery->files.count; i++)
        discovery->shown =
            arena_printf(arena, "%s%s%s", i ? discovery->shown : "", i ? " " : "", discovery->files.items[i]);
    if (!discovery->url)
        return discovery->shown || error_set(err, ERROR_INPUT, "it needs files, or a url");
    if (!url_parse(discovery->url, arena, &url, err))
        return false;
    discovery->url = url.whole;
    discovery->shown = url.shown;
    return http_settings_check(&discovery->http, err);
}

static bool parse_discoveries(struct document *document, yaml_node_t *node, const struct key *key, void *field,
                              struct error *err)
{
    struct entry *entry = field;

    if (node->type != YAML_SEQUENCE_NODE)
        return error_set(err, ERROR_INPUT, "expected a list; start each item with \"- %s: ...\"", key->keys->name);
    for (yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top; item++) {
        struct discovery_config discovery = {.refresh_ms = MINUTE_MS};
        if (!document_read_keys(document, yaml_document_get_node(&document->yaml, *item), key->keys, &discovery, err) ||
            !complete_discovery(&discovery, document->arena, err))
            return false;
        array_add(document->arena, &entry->discoveries, discovery);
    }
    return true;
}

/* The pattern is tried on one address, so that its mistakes show now. */
static bool add_entry(struct config *config, const struct entry *entry, struct error *err)
{
    struct target_config example = entry->target;
    struct config trial;

    if (!entry->discoveries.count)
        return config_add_target(config, entry->target, err);
    struct target_config *pattern = arena_array(&config->arena, 1, sizeof *pattern);
    if (!pattern)
        return arena_error(&config->arena, err);
    if (example.jfr || (example.symbols && strcmp(example.symbols, "off") != 0))
        return error_set(err, ERROR_INPUT, "targets that are discovered can have no jfr, and no one URL for symbols");
    if (config->discoveries.count + entry->discoveries.count > CONFIG_MAX_DISCOVERIES)
        return error_set(err, ERROR_INPUT, "there are more than %d lists to discover", CONFIG_MAX_DISCOVERIES);
    *pattern = example;
    example.pprof = example.pprof ? example.pprof : "localhost";
    example.origin.service = DEFAULT_SERVICE;
    config_init(&trial);
    bool ok = config_add_target(&trial, example, err);
    config_release(&trial);
    for (size_t i = 0; ok && i < entry->discoveries.count; i++) {
        entry->discoveries.items[i].pattern = pattern;
        array_add(&config->arena, &config->discoveries, entry->discoveries.items[i]);
    }
    return ok;
}

#define IN_TARGET(member) offsetof(struct entry, target.member)
#define PATH_OF(profile) ((profile) * sizeof(const char *))
static const struct key path_keys[] = {
    {"cpu", parse_text, PATH_OF(PROFILE_CPU)},
    {"heap", parse_text, PATH_OF(PROFILE_HEAP)},
    {"goroutine", parse_text, PATH_OF(PROFILE_GOROUTINE)},
    {"mutex", parse_text, PATH_OF(PROFILE_MUTEX)},
    {"block", parse_text, PATH_OF(PROFILE_BLOCK)},
    {"growth", parse_text, PATH_OF(PROFILE_GROWTH)},
    {"contention", parse_text, PATH_OF(PROFILE_CONTENTION)},
    {0},
};

static const struct key target_keys[] = {
    {"service", parse_name, IN_TARGET(origin.service)},
    {"instance", parse_name, IN_TARGET(origin.instance)},
    {"labels", parse_labels, IN_TARGET(origin.labels)},
    {"pprof", parse_text, IN_TARGET(pprof)},
    {"jfr", parse_text, IN_TARGET(jfr)},
    {"interval", parse_duration, IN_TARGET(interval_ms)},
    {"timeout", parse_duration, IN_TARGET(timeout_ms)},
    {"max_response_size", parse_size, IN_TARGET(max_response_bytes), KIB},
    {"max_stack_depth", parse_integer, IN_TARGET(max_stack_depth), 1, STACK_MAX_DEPTH},
    {"profiles", parse_profiles, IN_TARGET(profiles), 1, PROFILE_COUNT},
    {"paths", parse_section, IN_TARGET(paths), .keys = path_keys},
    {"symbols", parse_text, IN_TARGET(symbols)},
    {"cpu_duration", parse_duration, IN_TARGET(cpu_duration_ms)},
    {"sample_labels", parse_label_names, IN_TARGET(sample_labels), 0, SAMPLE_LABELS_MAX_COUNT},
    {"threads", parse_boolean, IN_TARGET(threads)},
    {"extra_events", parse_list, IN_TARGET(extra_events), 0, EXTRA_EVENTS_MAX_COUNT},
    HTTP_KEYS(IN_TARGET(http)),
    {"file_sd_configs", parse_discoveries, .keys = file_sd_keys},
    {"http_sd_configs", parse_discoveries, .keys = http_sd_keys},
    {0},
};

static bool parse_targets(struct document *document, yaml_node_t *node, const struct key *key, void *field,
                          struct error *err)
{
    if (document_is_null(node))
        return true;
    if (node->type != YAML_SEQUENCE_NODE)
        return error_set(err, ERROR_INPUT, "expected a list; start each target with \"- service: NAME\"");
    for (yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top; item++) {
        yaml_node_t *entry = yaml_document_get_node(&document->yaml, *item);
        struct entry given = {0};
        if (!document_read_keys(document, entry, target_keys, &given, err) || !add_entry(field, &given, err))
            return document_mark_error(document, entry);
    }
    return true;
}

#define IN_CONFIG(member) offsetof(struct config, member)
static const struct key storage_keys[] = {
    {"path", parse_text, IN_CONFIG(database)},
    {"retention", parse_duration, IN_CONFIG(policy.retention_ms)},
    {"max_size", parse_size, IN_CONFIG(policy.max_size_bytes), MIB},
    {"seal_after", parse_duration, IN_CONFIG(policy.seal_after_ms)},
    {0},
};

static const struct key symbol_keys[] = {
    {"debuginfod", parse_urls, IN_CONFIG(symbols.debuginfod_urls), 0, SYMBOL_SOURCES_MAX_COUNT},
    {"paths", parse_list, IN_CONFIG(symbols.paths), 0, SYMBOL_SOURCES_MAX_COUNT},
    {"timeout", parse_duration, IN_CONFIG(symbols.timeout_ms)},
    {"miss_expiry", parse_duration, IN_CONFIG(symbols.miss_expiry_ms)},
    {"cache_path", parse_text, IN_CONFIG(symbols.cache_path)},
    {"cache_size", parse_size, IN_CONFIG(symbols.cache_bytes), MIB},
    {"max_file_size", parse_size, IN_CONFIG(symbols.max_file_bytes), KIB},
    {0},
};

static const struct key http_keys[] = {
    {"token", parse_text, IN_CONFIG(token)},
    {"token_file", parse_text, IN_CONFIG(token_file)},
    {"cert_file", parse_text, IN_CONFIG(cert_file)},
    {"key_file", parse_text, IN_CONFIG(key_file)},
    {"allow_anonymous", parse_boolean, IN_CONFIG(allow_anonymous)},
    {"allowed_hosts", parse_list, IN_CONFIG(allowed_hosts), 0, MAX_ALLOWED_HOSTS},
    {0},
};

static const struct key top_keys[] = {
    {"storage", parse_section, .keys = storage_keys},
    {"memory_limit", parse_size, IN_CONFIG(policy.memory_limit_bytes), 16 * MIB},
    {"listen", parse_text, IN_CONFIG(listen)},
    {"http", parse_section, .keys = http_keys},
    {"symbols", parse_section, .keys = symbol_keys},
    {"targets", parse_targets},
    {"forward", parse_forwards},
    {"push", parse_section, IN_CONFIG(push), .keys = push_keys},
    {0},
};

bool config_parse(struct config *config, const char *name, struct bytes text, struct error *err)
{
    struct document document;
    bool ok = document_load(&document, text, &config->arena, err);

    if (ok) {
        yaml_node_t *root = yaml_document_get_root_node(&document.yaml);
        ok = (!root || document_read_keys(&document, root, top_keys, config, err)) && arena_check(&config->arena, err);
        document_release(&document);
    }
    return ok || error_wrap(err, "%s:%zu", name, MAX(document.error_line, 1));
}
