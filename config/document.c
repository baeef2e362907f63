#include "config/document.h"

#include <inttypes.h>
#include <strings.h>

#include "core/labels.h"
#include "core/text.h"
#include "core/times.h"

#define MAX_NESTING 16

/* libyaml takes quadratic time over deep nesting, so this looks for it before a document is built. */
static bool check_shape(yaml_parser_t *parser, size_t *line, struct error *err)
{
    int depth = 0, documents = 0;

    for (yaml_event_type_t type = YAML_NO_EVENT; type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return true; /* Loading reports it. */
        type = event.type;
        *line = event.start_mark.line + 1;
        yaml_event_delete(&event);
        depth += (type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT) -
                 (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT);
        documents += type == YAML_DOCUMENT_START_EVENT;
        if (depth > MAX_NESTING)
            return error_set(err, ERROR_INPUT, "it nests more than %d deep", MAX_NESTING);
        if (documents > 1)
            return error_set(err, ERROR_INPUT, "a second YAML document starts here; remove the ---");
    }
    return true;
}

static bool load(yaml_parser_t *parser, struct document *document, struct error *err)
{
    if (yaml_parser_load(parser, &document->yaml))
        return true;
    document->error_line = parser->problem_mark.line + 1;
    return error_set(err, ERROR_INPUT, "not valid YAML: %s %s", parser->problem ? parser->problem : "out of memory",
                     parser->context ? parser->context : "");
}

bool document_load(struct document *document, struct bytes text, struct arena *arena, struct error *err)
{
    bool ok = true;

    *document = (struct document){.arena = arena};
    for (int pass = 0; ok && pass < 2; pass++) {
        yaml_parser_t parser;
        if (!yaml_parser_initialize(&parser))
            return error_set(err, ERROR_SYSTEM, "out of memory");
        yaml_parser_set_input_string(&parser, text.data, text.size);
        ok = pass == 0 ? check_shape(&parser, &document->error_line, err) : load(&parser, document, err);
        yaml_parser_delete(&parser);
    }
    if (ok)
        document->error_line = 0;
    return ok;
}

void document_release(struct document *document)
{
    yaml_document_delete(&document->yaml);
}

bool document_mark_error(struct document *document, const yaml_node_t *node)
{
    if (!document->error_line)
        document->error_line = node->start_mark.line + 1;
    return false;
}

bool document_is_null(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE && node->data.scalar.length == 0;
}

static bool scalar(const yaml_node_t *node, const char **text, struct error *err)
{
    if (node->type != YAML_SCALAR_NODE)
        return error_set(err, ERROR_INPUT, "expected one value, not a list or more keys");
    *text = (const char *)node->data.scalar.value;
    return true;
}

static bool refuse_key(const struct key *keys, const char *name, struct error *err)
{
    char known[400] = "";
    const char *nearest = NULL;
    size_t least = 3 + strlen(name) / 8;

    for (; keys->name; keys++) {
        size_t distance = strstr(keys->name, name) || strstr(name, keys->name) ? 2 : text_distance(name, keys->name);
        nearest = distance < least ? keys->name : nearest;
        least = MIN(least, distance);
        text_join(known, sizeof known, ", ", keys->name);
    }
    if (nearest)
        return error_set(err, ERROR_INPUT, "unknown key \"%.64s\"; did you mean \"%s\"?", name, nearest);
    return error_set(err, ERROR_INPUT, "unknown key \"%.64s\"; the keys here are %s", name, known);
}

static bool read_pair(struct document *document, const yaml_node_pair_t *pair, const struct key *keys, void *object,
                      uint64_t *seen, struct error *err)
{
    const struct key *key = keys;
    const char *name;

    if (!scalar(yaml_document_get_node(&document->yaml, pair->key), &name, err))
        return false;
    while (key->name && strcmp(key->name, name) != 0)
        key++;
    if (!key->name)
        return refuse_key(keys, name, err);
    if (*seen & UINT64_C(1) << (key - keys))
        return error_set(err, ERROR_INPUT, "%s is given twice", name);
    *seen |= UINT64_C(1) << (key - keys);

    if (key->parse(document, yaml_document_get_node(&document->yaml, pair->value), key, (char *)object + key->offset,
                   err))
        return true;
    /* With its line, the innermost key says enough. */
    return !document->error_line && error_wrap(err, "%s", name);
}

bool document_read_keys(struct document *document, yaml_node_t *node, const struct key *keys, void *object,
                        struct error *err)
{
    uint64_t seen = 0;

    if (document_is_null(node))
        return true;
    if (node->type != YAML_MAPPING_NODE)
        return error_set(err, ERROR_INPUT, "expected keys with values, such as \"%s: ...\"", keys->name);
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++)
        if (!read_pair(document, pair, keys, object, &seen, err))
            return document_mark_error(document, yaml_document_get_node(&document->yaml, pair->key));
    return true;
}

bool parse_section(struct document *document, yaml_node_t *node, const struct key *key, void *field, struct error *err)
{
    return document_read_keys(document, node, key->keys, field, err);
}

bool parse_text(struct document *document, yaml_node_t *node, const struct key *key, void *field, struct error *err)
{
    const char *text;

    if (!scalar(node, &text, err))
        return false;
    *(const char **)field = arena_printf(document->arena, "%s", text);
    return *text || error_set(err, ERROR_INPUT, "the value is missing");
}

bool parse_name(struct document *document, yaml_node_t *node, const struct key *key, void *field, struct error *err)
{
    return parse_text(document, node, key, field, err) && labels_check_name(*(const char **)field, err);
}

bool parse_boolean(struct document *document, yaml_node_t *node, const struct key *key, void *field, struct error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    const char *text;

    if (!scalar(node, &text, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *(bool *)field = i % 2;
        if (strcasecmp(text, words[i]) == 0)
            return true;
    }
    return error_set(err, ERROR_INPUT, "\"%s\" is neither true nor false", text);
}

bool parse_integer(struct document *document, yaml_node_t *node, const struct key *key, void *field, struct error *err)
{
    const char *text;

    return scalar(node, &text, err) && text_parse_integer(text, key->least, key->most, field, err);
}

bool parse_duration(struct document *document, yaml_node_t *node, const struct key *key, void *field, struct error *err)
{
    const char *text;

    return scalar(node, &text, err) && duration_parse(text, field, err) &&
           (*(int64_t *)field > 0 || error_set(err, ERROR_INPUT, "it must be more than 0"));
}

bool parse_size(struct document *document, yaml_node_t *node, const struct key *key, void *field, struct error *err)
{
    const char *text;

    return scalar(node, &text, err) && unit_parse_size(text, field, err) &&
           (*(int64_t *)field >= key->least ||
            error_set(err, ERROR_INPUT, "it must be at least %" PRId64 "KiB", key->least / (int64_t)KIB));
}

bool parse_list(struct document *document, yaml_node_t *node, const struct key *key, void *field, struct error *err)
{
    bool is_sequence = node->type == YAML_SEQUENCE_NODE;
    const yaml_node_item_t *items = is_sequence ? node->data.sequence.items.start : NULL;
    struct string_list *list = field;

    list->count = is_sequence ? (size_t)(node->data.sequence.items.top - items) : !document_is_null(node);
    if ((int64_t)list->count < key->least || (int64_t)list->count > key->most)
        return error_set(err, ERROR_INPUT, "the list must have from %" PRId64 " to %" PRId64 " items", key->least,
                         key->most);
    list->items = arena_array(document->arena, list->count, sizeof *list->items);
    if (!list->items)
        return arena_error(document->arena, err);
    for (size_t i = 0; i < list->count; i++)
        if (!parse_text(document, items ? yaml_document_get_node(&document->yaml, items[i]) : node, key,
                        &list->items[i], err))
            return false;
    return true;
}

bool parse_labels(struct document *document, yaml_node_t *node, const struct key *key, void *field, struct error *err)
{
    if (document_is_null(node))
        return true;
    if (node->type != YAML_MAPPING_NODE)
        return error_set(err, ERROR_INPUT, "expected names with values, such as {env: prod}");

    json_t *labels = json_object();
    bool ok = true;
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start; ok && pair < node->data.mapping.pairs.top; pair++) {
        const char *name, *value;
        ok = scalar(yaml_document_get_node(&document->yaml, pair->key), &name, err) &&
             scalar(yaml_document_get_node(&document->yaml, pair->value), &value, err) &&
             labels_add(labels, name, value, err);
    }
    *(const char **)field = labels_format(document->arena, labels);
    json_decref(labels);
    return ok;
}

bool parse_label_names(struct document *document, yaml_node_t *node, const struct key *key, void *field,
                       struct error *err)
{
    return parse_list(document, node, key, field, err) && labels_check_keys(*(struct string_list *)field, err);
}
