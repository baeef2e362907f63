/* core/attributes.c: builds sets of attributes with Jansson. That is slow beside the rest of a sample's work, so
 * callers do it once for each distinct set. */
#include "core/attributes.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "core/scanner.h"
#include "core/text.h"

/* The labels in which tracers put ids. Unless the label is named "span_id" or "trace_id", its value must look like an
 * id to count as one. */
static const struct id_label {
    const char *name, *key;
    size_t hex_digits; /* It is 0 if the id is a decimal number. */
} id_labels[] = {
    {ATTRIBUTE_SPAN_ID, ATTRIBUTE_SPAN_ID, SPAN_ID_DIGITS},
    {ATTRIBUTE_TRACE_ID, ATTRIBUTE_TRACE_ID, TRACE_ID_DIGITS},
    {"profile_id", ATTRIBUTE_SPAN_ID, SPAN_ID_DIGITS}, /* The first of Pyroscope's integrations use this. */
    {"span id", ATTRIBUTE_SPAN_ID},                    /* Datadog's tracer for Go uses this. */
};

bool attributes_check_keys(struct string_list keys, struct error *err)
{
    if (keys.count > ATTRIBUTES_MAX_REQUESTED)
        return error_set(err, ERROR_INPUT, "there can be at most %d", ATTRIBUTES_MAX_REQUESTED);
    for (size_t i = 0; i < keys.count; i++) {
        if (strcmp(keys.items[i], "thread") == 0)
            return error_set(err, ERROR_INPUT, "\"thread\" cannot be an attribute; it has a setting of its own");
        if (strlen(keys.items[i]) > ATTRIBUTE_KEY_MAX_BYTES)
            return error_set(err, ERROR_INPUT, "\"%.32s...\" is longer than %d bytes", keys.items[i],
                             ATTRIBUTE_KEY_MAX_BYTES);
    }
    return labels_check_keys(keys, err);
}

bool attribute_is_id(const char *key)
{
    return strcmp(key, ATTRIBUTE_SPAN_ID) == 0 || strcmp(key, ATTRIBUTE_TRACE_ID) == 0;
}

static const struct id_label *find_id_label(struct bytes name)
{
    for (size_t i = 0; i < COUNT_OF(id_labels); i++)
        if (bytes_equal(name, bytes_of(id_labels[i].name)))
            return &id_labels[i];
    return NULL;
}

bool request_id_may_have_key(struct bytes key)
{
    return find_id_label(key);
}

bool request_id_read(struct bytes key, struct bytes value, struct request_id *id)
{
    const struct id_label *label = find_id_label(key);

    if (!label)
        return false;
    bool is_well_formed = label->hex_digits ? value.size == label->hex_digits && scan_is_made_of(value, HEX_DIGITS)
                                            : scan_is_made_of(value, DECIMAL_DIGITS);
    id->key = label->key;
    text_printable(id->value, sizeof id->value, value);
    if (!is_well_formed)
        return strcmp(label->name, label->key) == 0;
    if (!label->hex_digits)
        snprintf(id->value, sizeof id->value, "%016" PRIx64, (uint64_t)strtoull(id->value, NULL, 10));
    for (char *digit = id->value; *digit; digit++)
        *digit = (char)tolower((unsigned char)*digit);
    if (!id->value[strspn(id->value, "0")])
        *id->value = '\0';
    return true;
}

/* This searches for `"KEY":"` after a brace or a comma. That cannot match inside another key or a value, because JSON
 * escapes every quote there. */
struct bytes attributes_find_id(const char *set, const char *key)
{
    size_t length = strlen(key);

    for (const char *at = set; *set == '{' && (at = strstr(at + 1, key));) {
        if (at - set < 2 || at[-1] != '"' || !strchr("{,", at[-2]) || strncmp(at + length, "\":\"", 3) != 0)
            continue;
        const char *value = at + length + 3;
        return (struct bytes){(const uint8_t *)value, strcspn(value, "\"")};
    }
    return bytes_of("");
}

bool wanted_ids_include(const struct wanted_ids *ids, const char *set)
{
    struct bytes id = attributes_find_id(set, ids->key);

    for (size_t i = 0; id.size && i < ids->values.count; i++)
        if (strncmp(ids->values.items[i], (const char *)id.data, id.size) == 0 && !ids->values.items[i][id.size])
            return true;
    return false;
}

uint32_t attributes_intern(struct string_table *strings, const json_t *set)
{
    struct arena scratch = {0};
    uint32_t id = !set || json_object_size(set) ? string_table_add(strings, labels_format(&scratch, set)) : 0;

    if (scratch.failure)
        strings->arena->failure = scratch.failure;
    arena_release(&scratch);
    return id;
}

bool attributes_add(json_t *set, const char *key, struct bytes value)
{
    char text[LABEL_MAX_BYTES + 1];

    if (!value.size || json_object_size(set) >= ATTRIBUTES_MAX_COUNT || json_object_get(set, key))
        return true;
    text_printable(text, sizeof text, value);
    return json_object_set_new(set, key, json_string(text)) == 0;
}

uint32_t attributes_rewrite(struct string_table *strings, const char *text, attribute_map *map, void *context)
{
    json_t *old = labels_parse(text), *new = json_object();

    for (void *at = json_object_iter(old); at; at = json_object_iter_next(old, at)) {
        const char *key = json_object_iter_key(at), *value = map(context, key, labels_get(old, key));
        if (value && json_object_set_new(new, key, json_string(value)) != 0)
            strings->arena->failure = ARENA_OUT_OF_MEMORY;
    }
    uint32_t id = attributes_intern(strings, new);
    json_decref(old);
    json_decref(new);
    return id;
}
