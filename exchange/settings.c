#include "exchange/settings.h"

#include "config/config.h"
#include "config/http_keys.h"
#include "remote/url.h"
#include "core/selector.h"
#include "core/text.h"

#define PUSH_PATH "/push.v1.PusherService/Push"

#define IN_PUSH(member) offsetof(struct push_config, member)
const struct key push_keys[] = {
    {"enabled", parse_boolean, IN_PUSH(is_enabled)},
    {"max_request_size", parse_size, IN_PUSH(max_request_bytes), KIB},
    {"max_rate", parse_size, IN_PUSH(max_bytes_per_second), KIB},
    {"max_series", parse_integer, IN_PUSH(max_series), 1, 1000000},
    {"sample_labels", parse_label_names, IN_PUSH(sample_labels), 0, SAMPLE_LABELS_MAX_COUNT},
    {"threads", parse_boolean, IN_PUSH(threads)},
    {0},
};

static bool parse_selector(struct document *document, yaml_node_t *node, const struct key *key, void *field,
                           struct error *err)
{
    if (node->type == YAML_MAPPING_NODE)
        return error_set(err, ERROR_INPUT, "put it in quotes, as in '{env=\"prod\"}'");
    struct selector *selector =
        parse_text(document, node, key, field, err) ? selector_parse(*(const char **)field, err) : NULL;
    bool is_sound = selector;

    selector_free(selector);
    return is_sound;
}

#define IN_FORWARD(member) offsetof(struct forward_config, member)
static const struct key forward_keys[] = {
    {"url", parse_text, IN_FORWARD(url)},
    {"name", parse_name, IN_FORWARD(name)},
    {"tenant", parse_line, IN_FORWARD(tenant)},
    {"select", parse_selector, IN_FORWARD(select)},
    {"timeout", parse_duration, IN_FORWARD(timeout_ms)},
    HTTP_KEYS(IN_FORWARD(http)),
    {0},
};

static bool add_forward(struct config *config, struct forward_config forward, struct error *err)
{
    struct arena *arena = &config->arena;
    struct url url;

    if (!forward.url)
        return error_set(err, ERROR_INPUT, "a destination needs url: URL");
    if (!url_parse(forward.url, arena, &url, err) || !http_settings_check(&forward.http, err))
        return false;
    int base_length = (int)(strlen(url.path) -
                            (text_ends_with(url.path, PUSH_PATH) ? strlen(PUSH_PATH) : text_ends_with(url.path, "/")));
    forward.url = url_derive(&url, arena_printf(arena, "%.*s" PUSH_PATH, base_length, url.path), NULL, arena);
    if (!forward.name)
        forward.name = arena_printf(arena, "%.*s%s%s", (int)strlen(url.shown) - text_ends_with(url.shown, "/"),
                                    url.shown, forward.tenant ? " as " : "", forward.tenant ? forward.tenant : "");
    for (size_t i = 0; i < config->forwards.count; i++)
        if (strcmp(config->forwards.items[i].name, forward.name) == 0)
            return error_set(err, ERROR_INPUT, "the destination %s is given twice; remove one, or give it a name",
                             forward.name);
    array_add(arena, &config->forwards, forward);
    return true;
}

bool parse_forwards(struct document *document, yaml_node_t *node, const struct key *key, void *field, struct error *err)
{
    if (document_is_null(node))
        return true;
    if (node->type != YAML_SEQUENCE_NODE ||
        node->data.sequence.items.top - node->data.sequence.items.start > CONFIG_MAX_FORWARDS)
        return error_set(err, ERROR_INPUT, "expected a list of up to %d; start each item with \"- url: URL\"",
                         CONFIG_MAX_FORWARDS);
    for (yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top; item++) {
        yaml_node_t *entry = yaml_document_get_node(&document->yaml, *item);
        struct forward_config forward = {.timeout_ms = 30 * SECOND_MS};
        if (!document_read_keys(document, entry, forward_keys, &forward, err) || !add_forward(field, forward, err))
            return document_mark_error(document, entry);
    }
    return true;
}
