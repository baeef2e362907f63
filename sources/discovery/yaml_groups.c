/* sources/discovery/yaml_groups.c: turns libyaml's events into one Jansson value for each group. Only the values that
 * have an anchor outlive their group. An alias counts towards the limits as the value that it stands for, so a short
 * text cannot make much work. */
#include <yaml.h>

#include "core/text.h"
#include "sources/discovery/groups.h"

#define MAX_NESTING 16
/* libyaml reads this far beyond the event that it returns, at most. */
#define READ_AHEAD_BYTES (128 * KIB)

struct extent {
    size_t bytes, values;
};

struct composer {
    struct group_reader *reader;
    yaml_parser_t parser;
    yaml_event_t event; /* This is the latest one. */
    uint64_t offset;    /* The next read starts here. */
    uint64_t group_offset;
    struct error read_error;
    json_t *anchors; /* For each name, this has an array of the value and the two numbers of its extent. */
    struct extent group, anchored;
    size_t list_bytes;
    struct arena arena;
    byte_array scalar;
};

/* libyaml holds a scalar whole before it returns it, so the limit on a group is also applied here. */
static int read_block(void *context, unsigned char *out, size_t capacity, size_t *size)
{
    struct composer *in = context;
    const struct byte_source *source = in->reader->source;
    size_t group_bytes = in->offset - in->group_offset;

    *size = MIN(capacity, source->size - in->offset);
    in->offset += *size;
    return group_check_size(group_bytes - MIN(group_bytes, READ_AHEAD_BYTES), 0, &in->read_error) &&
           (!*size || source->read(source, in->offset - *size, out, *size, &in->read_error));
}

static bool out_of_memory(struct error *err)
{
    return error_set(err, ERROR_SYSTEM, "out of memory");
}

static bool advance(struct composer *in, struct error *err)
{
    const yaml_parser_t *parser = &in->parser;

    yaml_event_delete(&in->event);
    if (yaml_parser_parse(&in->parser, &in->event))
        return true;
    if (in->read_error.kind) {
        *err = in->read_error;
        return false;
    }
    if (!parser->problem)
        return out_of_memory(err);
    if (parser->error == YAML_READER_ERROR)
        return error_set(err, ERROR_INPUT, "not valid YAML: %s at byte %zu", parser->problem, parser->problem_offset);
    in->reader->line = parser->problem_mark.line + 1;
    return error_set(err, ERROR_INPUT, "not valid YAML: %s%s%s", parser->problem, parser->context ? " " : "",
                     parser->context ? parser->context : "");
}

static bool is_null(const yaml_event_t *event)
{
    static const char *words[] = {"", "~", "null", "Null", "NULL"};

    if (event->type != YAML_SCALAR_EVENT)
        return false;
    if (event->data.scalar.tag)
        return strcmp((const char *)event->data.scalar.tag, YAML_NULL_TAG) == 0;
    return event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           string_list_has((struct string_list){words, COUNT_OF(words)}, (const char *)event->data.scalar.value);
}

static bool count(struct composer *in, size_t bytes, size_t values, struct error *err)
{
    in->group.bytes += bytes;
    in->group.values += values;
    in->list_bytes += bytes;
    if (in->list_bytes > LIST_MAX_BYTES)
        return error_set(err, ERROR_LIMIT, "its aliases make it larger than the limit of %zu MiB",
                         LIST_MAX_BYTES / MIB);
    return group_check_size(in->group.bytes, in->group.values, err);
}

static bool compose(struct composer *in, int depth, json_t **value, struct error *err);

static bool compose_scalar(struct composer *in, json_t **value, struct error *err)
{
    struct bytes text = {in->event.data.scalar.value, in->event.data.scalar.length};

    if (memchr(text.data, '\0', text.size)) {
        in->scalar.count = 0;
        text_append_valid(&in->arena, &in->scalar, text);
        text = byte_array_view(&in->scalar);
    }
    *value = is_null(&in->event) ? json_null() : json_stringn_nocheck((const char *)text.data, text.size);
    return ((*value && !in->arena.failure) || out_of_memory(err)) && count(in, text.size, 0, err);
}

static bool compose_alias(struct composer *in, json_t **value, struct error *err)
{
    const char *name = (const char *)in->event.data.alias.anchor;
    const json_t *anchor = json_object_get(in->anchors, name);

    if (!anchor)
        return error_set(err, ERROR_INPUT, "not valid YAML: the alias *%.64s has no anchor", name);
    *value = json_incref(json_array_get(anchor, 0));
    return count(in, (size_t)json_integer_value(json_array_get(anchor, 1)),
                 (size_t)json_integer_value(json_array_get(anchor, 2)), err);
}

static bool compose_sequence(struct composer *in, int depth, json_t *array, struct error *err)
{
    while (advance(in, err)) {
        json_t *item;
        if (in->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (!compose(in, depth + 1, &item, err))
            return false;
        if (json_array_append_new(array, item) != 0)
            return out_of_memory(err);
    }
    return false;
}

/* The key "<<" takes in the pairs of a mapping, or of a list of them, but overrides none. */
static bool add_pair(json_t *object, const char *key, json_t *value, struct error *err)
{
    if (!key)
        return error_set(err, ERROR_INPUT, "a key must be a name");
    if (strcmp(key, "<<") != 0)
        return json_object_set_nocheck(object, key, value) == 0 || out_of_memory(err);
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        json_t *merged = json_is_array(value) ? json_array_get(value, i) : value;
        if (!json_is_object(merged))
            return error_set(err, ERROR_INPUT, "not valid YAML: only a mapping can be merged with <<");
        if (json_object_update_missing(object, merged) != 0)
            return out_of_memory(err);
    }
    return true;
}

static bool compose_mapping(struct composer *in, int depth, json_t *object, struct error *err)
{
    while (advance(in, err)) {
        json_t *key = NULL, *value = NULL;
        if (in->event.type == YAML_MAPPING_END_EVENT)
            return true;
        bool ok = compose(in, depth + 1, &key, err) && advance(in, err) && compose(in, depth + 1, &value, err) &&
                  add_pair(object, json_is_null(key) ? "" : json_string_value(key), value, err);
        json_decref(key);
        json_decref(value);
        if (!ok)
            return false;
    }
    return false;
}

/* `before` is the extent that the group had before `value`. */
static bool keep_anchor(struct composer *in, const json_t *name, json_t *value, struct extent before, struct error *err)
{
    struct extent own = {in->group.bytes - before.bytes, in->group.values - before.values};

    in->anchored.bytes += own.bytes + json_string_length(name);
    in->anchored.values += own.values + 3; /* The entry takes three values itself. */
    if (in->anchored.bytes > GROUP_MAX_BYTES || in->anchored.values > GROUP_MAX_VALUES)
        return error_set(err, ERROR_LIMIT, "its anchors hold more than the limit of %zu MiB and %d values",
                         GROUP_MAX_BYTES / MIB, GROUP_MAX_VALUES);
    return json_object_set_new_nocheck(in->anchors, json_string_value(name),
                                       json_pack("[OII]", value, (json_int_t)own.bytes, (json_int_t)own.values)) == 0 ||
           out_of_memory(err);
}

static const char *anchor_of(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return (const char *)event->data.scalar.anchor;
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return (const char *)event->data.sequence_start.anchor;
    return event->type == YAML_MAPPING_START_EVENT ? (const char *)event->data.mapping_start.anchor : NULL;
}

static bool compose_by_type(struct composer *in, int depth, json_t **value, struct error *err)
{
    if (in->event.type == YAML_ALIAS_EVENT)
        return compose_alias(in, value, err);
    if (in->event.type == YAML_SCALAR_EVENT)
        return compose_scalar(in, value, err);
    /* libyaml takes quadratic time over deep nesting. */
    if (depth > MAX_NESTING)
        return error_set(err, ERROR_INPUT, "it nests more than %d deep", MAX_NESTING);

    bool is_sequence = in->event.type == YAML_SEQUENCE_START_EVENT;
    *value = is_sequence ? json_array() : json_object();
    if (!*value)
        return out_of_memory(err);
    return is_sequence ? compose_sequence(in, depth, *value, err) : compose_mapping(in, depth, *value, err);
}

/* Reads the value that the latest event starts. The caller owns `*value`, which is NULL after a failure. */
static bool compose(struct composer *in, int depth, json_t **value, struct error *err)
{
    bool has_anchor = anchor_of(&in->event);
    json_t *anchor = has_anchor ? json_string_nocheck(anchor_of(&in->event)) : NULL;
    struct extent before = in->group;

    *value = NULL;
    bool ok = count(in, 1, 1, err) && compose_by_type(in, depth, value, err) &&
              (!has_anchor || keep_anchor(in, anchor, *value, before, err));
    json_decref(anchor);
    if (!ok) {
        json_decref(*value);
        *value = NULL;
    }
    return ok;
}

static bool read_sequence(struct composer *in, struct error *err)
{
    while (advance(in, err)) {
        json_t *group;
        if (in->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        in->reader->line = in->event.start_mark.line + 1;
        in->group = (struct extent){0};
        in->group_offset = in->offset;
        bool ok = compose(in, 1, &group, err) && in->reader->on_group(in->reader, group, err);
        json_decref(group);
        if (!ok)
            return false;
    }
    return false;
}

/* Moves to the next event that starts a value, or to the end of the text. */
static bool advance_to_value(struct composer *in, struct error *err)
{
    while (advance(in, err))
        if (in->event.type != YAML_STREAM_START_EVENT && in->event.type != YAML_DOCUMENT_START_EVENT &&
            in->event.type != YAML_DOCUMENT_END_EVENT)
            return true;
    return false;
}

static bool read_stream(struct composer *in, struct error *err)
{
    if (!advance_to_value(in, err))
        return false;
    if (in->event.type == YAML_STREAM_END_EVENT)
        return true;
    if (in->event.type != YAML_SEQUENCE_START_EVENT && !is_null(&in->event))
        return error_set(err, ERROR_INPUT, "expected a list, such as [{\"targets\": [\"host:6060\"]}], or [] for none");
    if (!is_null(&in->event) && !read_sequence(in, err))
        return false;
    if (!advance(in, err))
        return false;

    /* The first document has ended. As in Prometheus, nothing after it can spoil it. */
    struct error later = {0};
    while (advance_to_value(in, &later) && is_null(&in->event))
        continue;
    in->reader->has_more_documents = in->event.type != YAML_STREAM_END_EVENT;
    in->reader->line = in->parser.mark.line + 1;
    return true;
}

bool groups_read_yaml(struct group_reader *reader, struct error *err)
{
    struct composer in = {reader};

    reader->line = 1;
    if (!yaml_parser_initialize(&in.parser))
        return out_of_memory(err);
    yaml_parser_set_input(&in.parser, read_block, &in);
    in.anchors = json_object();
    bool ok = in.anchors ? read_stream(&in, err) : out_of_memory(err);
    yaml_event_delete(&in.event);
    yaml_parser_delete(&in.parser);
    json_decref(in.anchors);
    arena_release(&in.arena);
    return ok;
}
