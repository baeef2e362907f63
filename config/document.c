/* config/document.c: libyaml loads the whole text as a tree of nodes, and this file walks that tree beside the tables
 * of keys. There is one reader for each type of key. When a reader fails, the line of the innermost node is recorded on
 * the way out, so that the message can point at it. */
#include "config/document.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <strings.h>
#include <yaml.h>

#include "core/attributes.h"
#include "core/nearest_name.h"
#include "core/scanner.h"
#include "core/selector.h"
#include "core/text.h"
#include "core/times.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define MAX_NESTING 16
/* The most keys that one mapping can have, counting the members of its groups. */
#define MAX_KEYS 64

struct document {
    yaml_document_t yaml;
    struct arena *arena;
    size_t error_line; /* The line of the innermost node that failed, from 1. It is 0 while none has. */
};

/* Reads the mapping `node` into `object`. It refuses a key that is unknown or repeated. */
static bool read_keys(struct document *document, yaml_node_t *node, const struct key *keys, void *object,
                      struct error *err);

/* The keys that one mapping may have, with its groups replaced by their members. */
struct flat_keys {
    struct flat_key {
        const struct key *key;
        size_t offset; /* This counts from the start of the mapping's struct, even for a member of a group. */
        bool is_seen;
    } items[MAX_KEYS];
    size_t count;
};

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

/* Returns the number of the line that has the byte at `offset`. */
static size_t line_at(struct bytes text, size_t offset)
{
    struct bytes before = {text.data, MIN(offset + 1, text.size)}, line;
    size_t number = 0;

    while (scan_line(&before, &line))
        number++;
    return number;
}

/* For an encoding error, libyaml gives a byte offset and no line. */
static bool load(yaml_parser_t *parser, struct bytes text, struct document *document, struct error *err)
{
    if (yaml_parser_load(parser, &document->yaml))
        return true;
    if (parser->error == YAML_READER_ERROR) {
        document->error_line = line_at(text, parser->problem_offset);
        return error_set(err, ERROR_INPUT, "not valid YAML: %s; save it as plain text in UTF-8", parser->problem);
    }
    document->error_line = parser->problem_mark.line + 1;
    return error_set(err, ERROR_INPUT, "not valid YAML: %s%s%s", parser->problem ? parser->problem : "out of memory",
                     parser->context ? " " : "", parser->context ? parser->context : "");
}

static bool is_c_style_comment(struct bytes line)
{
    return scan_literal(&line, "//") || scan_literal(&line, "/*");
}

/* Returns what is wrong with a line if it has a mistake that editors or pasting often cause, and otherwise NULL. */
static const char *describe_common_mistake(struct bytes line)
{
    struct bytes trimmed = scan_trimmed(line), indent = {line.data, (size_t)(trimmed.data - line.data)};

    if (bytes_start_with(trimmed, "#") || !trimmed.size)
        return NULL;
    if (bytes_start_with(trimmed, "```"))
        return "is a Markdown fence; remove it";
    if (is_c_style_comment(line))
        return "looks like a comment, which must start with \"#\"";
    if (scan_contains(indent, "\t"))
        return "is indented with a tab; YAML needs spaces";
    if (bytes_start_with(trimmed, NO_BREAK_SPACE) || scan_contains(line, ":" NO_BREAK_SPACE) ||
        bytes_start_with(trimmed, "-" NO_BREAK_SPACE))
        return "has a no-break space (U+00A0); type an ordinary one";
    return NULL;
}

/* Adds a hint to `err` if a nearby line has such a mistake. These are hard to see, and the error names only a
 * consequence, often on the line before or after. YAML reads a C-style comment as the start of a value, so in that case
 * the error can come many lines later. */
static void append_mistake_hint(struct bytes text, size_t error_line, struct error *err)
{
    scan_byte_order_mark(&text);
    for (size_t number = 1; text.size && number <= error_line + 1; number++) {
        struct bytes line = scan_until(&text, '\n');
        const char *mistake =
            number + 1 >= error_line || is_c_style_comment(line) ? describe_common_mistake(line) : NULL;
        if (mistake) {
            size_t length = strlen(err->message);
            snprintf(err->message + length, sizeof err->message - length, "; line %zu %s", number, mistake);
            return;
        }
    }
}

/* The text is parsed twice: once to check its shape, and once to build the tree. */
static bool load_document(struct document *document, struct bytes text, struct error *err)
{
    bool ok = true;

    for (int pass = 0; ok && pass < 2; pass++) {
        yaml_parser_t parser;
        if (!yaml_parser_initialize(&parser))
            return error_set(err, ERROR_SYSTEM, "out of memory");
        yaml_parser_set_input_string(&parser, text.data, text.size);
        ok = pass == 0 ? check_shape(&parser, &document->error_line, err) : load(&parser, text, document, err);
        yaml_parser_delete(&parser);
    }
    if (ok)
        document->error_line = 0;
    return ok;
}

/* Records that the error is at `node`, unless a node inside it has been recorded already. Returns false. */
static bool mark_error(struct document *document, const yaml_node_t *node)
{
    if (!document->error_line)
        document->error_line = node->start_mark.line + 1;
    return false;
}

/* True for an empty value, as after "key:", and for null or ~ without quotes. */
static bool is_null(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return false;
    const char *text = (const char *)node->data.scalar.value;
    bool is_plain = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    return !*text || (is_plain && (strcasecmp(text, "null") == 0 || strcmp(text, "~") == 0));
}

static bool scalar(const yaml_node_t *node, const char **text, struct error *err)
{
    if (node->type != YAML_SCALAR_NODE)
        return error_set(err, ERROR_INPUT, "expected one value, not a list or more keys");
    *text = (const char *)node->data.scalar.value;
    return true;
}

static yaml_node_t *node_at(struct document *document, int index)
{
    return yaml_document_get_node(&document->yaml, index);
}

/* Reads a scalar that is not empty. */
static bool read_text(struct document *document, const yaml_node_t *node, const char **text, struct error *err)
{
    const char *value;

    if (!scalar(node, &value, err))
        return false;
    *text = arena_printf(document->arena, "%s", value);
    return *value || error_set(err, ERROR_INPUT, "the value is missing");
}

/* No message shows the value, as it may be a secret. */
static bool read_line(struct document *document, const yaml_node_t *node, const char **text, struct error *err)
{
    if (!read_text(document, node, text, err))
        return false;
    for (const char *at = *text; *at; at++)
        if (iscntrl((unsigned char)*at))
            return error_set(err, ERROR_INPUT, "it must be one line, with no control character");
    return true;
}

static bool read_selector(struct document *document, const yaml_node_t *node, const char **text, struct error *err)
{
    /* Without quotes, YAML takes a selector's braces for a mapping. */
    if (node->type == YAML_MAPPING_NODE)
        return error_set(err, ERROR_INPUT, "put it in quotes, as in '{env=\"prod\"}'");
    if (!read_text(document, node, text, err))
        return false;

    struct selector *selector = selector_parse(*text, err);
    bool is_valid = selector != NULL;
    selector_free(selector);
    return is_valid;
}

static bool read_boolean(const yaml_node_t *node, bool *value, struct error *err)
{
    static const char *const words[][2] = {{"false", "true"}, {"no", "yes"}, {"off", "on"}};
    const char *text;

    if (!scalar(node, &text, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *value = strcasecmp(text, words[i][1]) == 0;
        if (*value || strcasecmp(text, words[i][0]) == 0)
            return true;
    }
    return error_set(err, ERROR_INPUT, "\"%s\" is neither true nor false", text);
}

/* Reads an integer, a duration or a size. */
static bool read_number(const yaml_node_t *node, const struct key *key, int64_t *value, struct error *err)
{
    const char *text;

    if (!scalar(node, &text, err))
        return false;
    if (key->type == KEY_INTEGER)
        return text_parse_integer(text, key->least, key->most, value, err);
    if (key->type == KEY_DURATION)
        return duration_parse(text, value, err) &&
               (*value > 0 || error_set(err, ERROR_INPUT, "it must be more than 0"));
    return unit_parse_size(text, value, err) &&
           (*value >= key->least ||
            error_set(err, ERROR_INPUT, "it must be at least %" PRId64 "KiB", key->least / (int64_t)KIB));
}

static bool read_list(struct document *document, yaml_node_t *node, const struct key *key, struct string_list *list,
                      struct error *err)
{
    bool is_sequence = node->type == YAML_SEQUENCE_NODE;
    const yaml_node_item_t *items = is_sequence ? node->data.sequence.items.start : NULL;

    list->count = is_sequence ? (size_t)(node->data.sequence.items.top - items) : !is_null(node);
    if ((int64_t)list->count < key->least || (int64_t)list->count > key->most)
        return error_set(err, ERROR_INPUT, "the list must have from %" PRId64 " to %" PRId64 " items", key->least,
                         key->most);
    list->items = arena_array(document->arena, list->count, sizeof *list->items);
    if (!list->items)
        return arena_error(document->arena, err);
    for (size_t i = 0; i < list->count; i++)
        if (!read_text(document, items ? node_at(document, items[i]) : node, &list->items[i], err))
            return false;
    return true;
}

static bool read_labels(struct document *document, yaml_node_t *node, const char **text, struct error *err)
{
    if (is_null(node))
        return true;
    if (node->type != YAML_MAPPING_NODE)
        return error_set(err, ERROR_INPUT, "expected names with values, such as {env: prod}");

    json_t *labels = json_object();
    bool ok = true;
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start; ok && pair < node->data.mapping.pairs.top; pair++) {
        const char *name, *value;
        ok = scalar(node_at(document, pair->key), &name, err) && scalar(node_at(document, pair->value), &value, err) &&
             labels_add(labels, name, value, err);
    }
    *text = labels_format(document->arena, labels);
    json_decref(labels);
    return ok;
}

/* A header is written "Name: value", or as Prometheus has it, "Name: {values: [a, b]}". */
static bool read_header(struct document *document, const yaml_node_pair_t *pair, int64_t most_values,
                        const char **header, struct error *err)
{
    const struct key keys[] = {{"values", KEY_LIST, 0, 1, most_values},
                               {"secrets", KEY_LIST, sizeof(struct string_list), 1, most_values},
                               {0}};
    yaml_node_t *value = node_at(document, pair->value);
    struct string_list lists[2] = {{0}};
    const char *name, *separator = "";

    if (!read_line(document, node_at(document, pair->key), &name, err))
        return false;
    if (value->type == YAML_MAPPING_NODE ? !read_keys(document, value, keys, lists, err)
                                         : !read_list(document, value, keys, lists, err))
        return false;
    *header = arena_printf(document->arena, "%s:", name);
    for (const struct string_list *list = lists; list < lists + COUNT_OF(lists); list++)
        for (size_t i = 0; i < list->count; i++, separator = ",")
            *header = arena_printf(document->arena, "%s%s %s", *header, separator, list->items[i]);
    return (!strpbrk(name, ": ") && !strpbrk(*header, "\r\n")) ||
           error_set(err, ERROR_INPUT, "a header is a name with no colon or space, and a value of one line");
}

static bool read_headers(struct document *document, yaml_node_t *node, const struct key *key,
                         struct string_list *headers, struct error *err)
{
    if (node->type != YAML_MAPPING_NODE || node->data.mapping.pairs.top - node->data.mapping.pairs.start > key->most)
        return error_set(err, ERROR_INPUT, "expected up to %" PRId64 " names with values, such as {X-Team: shop}",
                         key->most);
    headers->items = arena_array(document->arena, (size_t)key->most, sizeof *headers->items);
    if (!headers->items)
        return arena_error(document->arena, err);
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++)
        if (!read_header(document, pair, key->most, &headers->items[headers->count++], err))
            return false;
    return true;
}

static bool read_items(struct document *document, yaml_node_t *node, const struct key *key, void *field,
                       struct error *err)
{
    const struct item_type *type = key->items;
    bool is_list = node->type == YAML_SEQUENCE_NODE;

    if (type->may_be_null && is_null(node))
        return true;
    if (key->most && (!is_list || node->data.sequence.items.top - node->data.sequence.items.start > key->most))
        return error_set(err, ERROR_INPUT, "expected a list of up to %" PRId64 "; start each item with \"- %s\"",
                         key->most, type->example);
    if (!is_list)
        return error_set(err, ERROR_INPUT, "expected a list; start each item with \"- %s\"", type->example);

    void *item = arena_array(document->arena, 1, type->size); /* add() copies what it keeps, so one serves for all. */
    if (!item)
        return arena_error(document->arena, err);
    for (yaml_node_item_t *index = node->data.sequence.items.start; index < node->data.sequence.items.top; index++) {
        yaml_node_t *item_node = node_at(document, *index);
        memset(item, 0, type->size);
        if (type->defaults)
            memcpy(item, type->defaults, type->size);
        if (!read_keys(document, item_node, key->keys, item, err) || !type->add(field, item, document->arena, err))
            return mark_error(document, item_node);
    }
    return true;
}

static bool read_value(struct document *document, yaml_node_t *node, const struct key *key, void *field,
                       struct error *err)
{
    switch (key->type) {
    case KEY_TEXT:
        return read_text(document, node, field, err);
    case KEY_LINE:
        return read_line(document, node, field, err);
    case KEY_NAME:
        return read_text(document, node, field, err) && labels_check_name(*(const char **)field, err);
    case KEY_SELECTOR:
        return read_selector(document, node, field, err);
    case KEY_LABELS:
        return read_labels(document, node, field, err);
    case KEY_BOOLEAN:
        return read_boolean(node, field, err);
    case KEY_INTEGER:
    case KEY_DURATION:
    case KEY_SIZE:
        return read_number(node, key, field, err);
    case KEY_LIST:
        return read_list(document, node, key, field, err);
    case KEY_LABEL_NAMES:
        return read_list(document, node, key, field, err) && labels_check_keys(*(struct string_list *)field, err);
    case KEY_ATTRIBUTE_KEYS:
        return read_list(document, node, key, field, err) && attributes_check_keys(*(struct string_list *)field, err);
    case KEY_HEADERS:
        return read_headers(document, node, key, field, err);
    case KEY_SECTION:
        return read_keys(document, node, key->keys, field, err);
    case KEY_ITEMS:
        return read_items(document, node, key, field, err);
    case KEY_GROUP:
        break;
    }
    assert(!"groups are flattened before any value is read");
    return false;
}

static struct flat_key *find_key(struct flat_keys *flat, const char *name)
{
    for (size_t i = 0; i < flat->count; i++)
        if (strcmp(flat->items[i].key->name, name) == 0)
            return &flat->items[i];
    return NULL;
}

/* A table may come up twice, as when two types of source share their keys. Its keys are then added once. */
static void flatten(struct flat_keys *flat, const struct key *keys, size_t offset)
{
    for (const struct key *key = keys; key->name; key++) {
        if (key->type == KEY_GROUP) {
            for (size_t i = 0; key_table(key, i); i++)
                flatten(flat, key_table(key, i), offset + key->offset);
            continue;
        }
        const struct flat_key *same = find_key(flat, key->name);
        assert(same ? same->key == key : flat->count < MAX_KEYS);
        if (!same)
            flat->items[flat->count++] = (struct flat_key){key, offset + key->offset};
    }
}

/* Suggests the nearest key if one is near enough to be a typing mistake, and otherwise lists them all. */
static bool refuse_key(const struct flat_keys *flat, const char *name, struct error *err)
{
    char known[400] = "";
    struct nearest_name nearest = {name};

    for (size_t i = 0; i < flat->count; i++) {
        nearest_name_offer(&nearest, flat->items[i].key->name);
        text_join(known, sizeof known, ", ", flat->items[i].key->name);
    }
    if (nearest_name_is_likely(&nearest))
        return error_set(err, ERROR_INPUT, "unknown key \"%.64s\"; did you mean \"%s\"?", name, nearest.name);
    return error_set(err, ERROR_INPUT, "unknown key \"%.64s\"; the keys here are %s", name, known);
}

static bool read_pair(struct document *document, const yaml_node_pair_t *pair, struct flat_keys *flat, void *object,
                      struct error *err)
{
    const char *name;

    if (!scalar(node_at(document, pair->key), &name, err))
        return false;
    struct flat_key *found = find_key(flat, name);
    if (!found)
        return refuse_key(flat, name, err);
    if (found->is_seen)
        return error_set(err, ERROR_INPUT, "%s is given twice", name);
    found->is_seen = true;

    const struct key *key = found->key;
    void *field = (char *)object + found->offset;
    if (read_value(document, node_at(document, pair->value), key, field, err) &&
        (!key->check || key->check(field, err)))
        return true;
    /* Only the innermost key is named. Together with its line, that says enough. */
    return !document->error_line && error_wrap(err, "%s", name);
}

static bool read_keys(struct document *document, yaml_node_t *node, const struct key *keys, void *object,
                      struct error *err)
{
    struct flat_keys flat = {0};

    if (is_null(node))
        return true;
    if (node->type != YAML_MAPPING_NODE)
        return error_set(err, ERROR_INPUT, "expected keys with values, such as \"%s: ...\"", keys->name);
    flatten(&flat, keys, 0);
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++)
        if (!read_pair(document, pair, &flat, object, err))
            return mark_error(document, node_at(document, pair->key));
    return true;
}

bool document_parse(const char *name, struct bytes text, const struct key *keys, void *object, struct arena *arena,
                    struct error *err)
{
    struct document document = {.arena = arena};
    bool ok = load_document(&document, text, err);

    if (ok) {
        yaml_node_t *root = yaml_document_get_root_node(&document.yaml); /* It is NULL if the text is empty. */
        ok = (!root || read_keys(&document, root, keys, object, err)) && arena_check(arena, err);
        yaml_document_delete(&document.yaml);
    }
    if (!ok && err->kind == ERROR_INPUT)
        append_mistake_hint(text, document.error_line, err);
    return ok || error_wrap(err, "%s:%zu", name, MAX(document.error_line, 1));
}
