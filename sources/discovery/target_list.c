/* The list of targets that Prometheus's file_sd and http_sd have in common: [{targets: [...], labels: {...}}]. */
#include "config/config.h"
#include "config/document.h"
#include "remote/url.h"
#include "core/labels.h"

struct group {
    struct string_list addresses;
    yaml_node_t *labels;
};

static bool keep_node(struct document *document, yaml_node_t *node, const struct key *key, void *field,
                      struct error *err)
{
    *(yaml_node_t **)field = node->type == YAML_MAPPING_NODE ? node : NULL;
    return node->type != YAML_SEQUENCE_NODE || error_set(err, ERROR_INPUT, "expected names with values");
}

static bool take_label(struct target_config *target, json_t *labels, const char **scheme, const char *name,
                       const char *value, struct error *err)
{
    if (strcmp(name, "service") == 0 || strcmp(name, "service_name") == 0)
        return labels_check_name(target->origin.service = value, err);
    if (strcmp(name, "instance") == 0)
        return labels_check_name(target->origin.instance = value, err);
    if (strcmp(name, "__scheme__") == 0)
        *scheme = value;
    if (bytes_start_with(bytes_of(name), "__"))
        return true;
    json_object_del(labels, name);
    return labels_add(labels, name, value, err);
}

static bool apply_labels(struct document *document, const yaml_node_t *node, struct target_config *target,
                         const char **scheme, struct error *err)
{
    json_t *labels = labels_parse(target->origin.labels ? target->origin.labels : LABELS_NONE);
    bool ok = true;

    for (const yaml_node_pair_t *pair = node ? node->data.mapping.pairs.start : NULL;
         ok && node && pair < node->data.mapping.pairs.top; pair++) {
        yaml_node_t *value_node = yaml_document_get_node(&document->yaml, pair->value);
        const char *name, *value;
        ok = document_is_null(value_node) ||
             (parse_text(document, yaml_document_get_node(&document->yaml, pair->key), NULL, &name, err) &&
              parse_text(document, value_node, NULL, &value, err) &&
              take_label(target, labels, scheme, name, value, err));
    }
    if (!target->origin.service && *labels_get(labels, "job"))
        target->origin.service = arena_printf(document->arena, "%s", labels_get(labels, "job"));
    target->origin.labels = labels_format(document->arena, labels);
    json_decref(labels);
    return ok;
}

static bool add_group(struct config *config, struct document *document, yaml_node_t *node,
                      const struct discovery_config *discovery, struct error *err)
{
    static const struct key keys[] = {
        {"targets", parse_list, offsetof(struct group, addresses), 0, CONFIG_MAX_TARGETS},
        {"labels", keep_node, offsetof(struct group, labels)},
        {0},
    };
    struct target_config target = *discovery->pattern;
    struct group group = {0};
    struct url url;

    if (!url_parse(target.pprof ? target.pprof : "localhost", &config->arena, &url, err))
        return false;
    const char *scheme = bytes_start_with(bytes_of(url.whole), "https") ? "https" : "http";
    if (!document_read_keys(document, node, keys, &group, err) ||
        !apply_labels(document, group.labels, &target, &scheme, err))
        return false;
    target.origin.service = target.origin.service ? target.origin.service : DEFAULT_SERVICE;
    for (size_t i = 0; i < group.addresses.count; i++) {
        if (strpbrk(group.addresses.items[i], "/@?#"))
            return error_set(err, ERROR_INPUT, "a target must be host:port, not a URL");
        target.pprof = arena_printf(&config->arena, "%s://%s%s", scheme, group.addresses.items[i], url.path);
        if (!config_add_target(config, target, err))
            return false;
    }
    return true;
}

bool config_add_discovered(struct config *config, const struct discovery_config *discovery, const char *name,
                           struct bytes text, struct error *err)
{
    struct document document;
    bool ok = document_load(&document, text, &config->arena, err);

    config->passes_over_repeats = true;
    if (ok) {
        yaml_node_t *root = yaml_document_get_root_node(&document.yaml);
        ok = (root && root->type == YAML_SEQUENCE_NODE) ||
             error_set(err, ERROR_INPUT, "expected a list, such as [{\"targets\": [\"host:6060\"]}], or [] for none");
        for (yaml_node_item_t *item = ok ? root->data.sequence.items.start : NULL;
             ok && item < root->data.sequence.items.top; item++) {
            yaml_node_t *group = yaml_document_get_node(&document.yaml, *item);
            ok = add_group(config, &document, group, discovery, err) || document_mark_error(&document, group);
        }
        document_release(&document);
    }
    return ok || error_wrap(err, "%s:%zu", name, MAX(document.error_line, 1));
}
