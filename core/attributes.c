/* core/attributes.c: builds sets of attributes with Jansson. That is slow beside the rest of a sample's work, so
 * callers do it once for each distinct set. */
#include "core/attributes.h"

#include "core/text.h"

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
