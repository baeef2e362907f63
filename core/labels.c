/* core/labels.c: Jansson parses and writes the labels. The canonical text is compact JSON with sorted keys. */
#include "core/labels.h"

#include "core/text.h"

#define ESCAPE_MAX_BYTES 6 /* JSON writes a control character as \u0001. */

static bool check_text(const char *text, size_t max_bytes, struct error *err)
{
    if (strlen(text) > max_bytes)
        return error_set(err, ERROR_INPUT, "\"%.32s...\" is longer than %zu bytes", text, max_bytes);
    return text_is_valid(bytes_of(text)) || error_set(err, ERROR_INPUT, "\"%s\" is not valid UTF-8", text);
}

static bool check_name(const char *name, size_t max_bytes, struct error *err)
{
    return *name ? check_text(name, max_bytes, err) : error_set(err, ERROR_INPUT, "the name is empty");
}

bool labels_check_name(const char *name, struct error *err)
{
    return check_name(name, LABEL_VALUE_MAX_BYTES, err);
}

/* Most sets are far below the limit, and a sum of lengths shows that without writing them out. */
static bool check_size(json_t *labels, struct error *err)
{
    size_t most_bytes = strlen(LABELS_NONE);

    for (void *at = json_object_iter(labels); at; at = json_object_iter_next(labels, at))
        most_bytes += strlen("\"\":\"\",") + ESCAPE_MAX_BYTES * (strlen(json_object_iter_key(at)) +
                                                                 json_string_length(json_object_iter_value(at)));
    if (most_bytes <= TEXT_MAX_BYTES || json_dumpb(labels, NULL, 0, JSON_COMPACT) <= TEXT_MAX_BYTES)
        return true;
    return error_set(err, ERROR_INPUT, "the labels together are longer than %zu KiB", TEXT_MAX_BYTES / KIB);
}

bool labels_add(json_t *labels, const char *key, const char *value, struct error *err)
{
    if (!check_name(key, LABEL_KEY_MAX_BYTES, err) || !check_text(value, LABEL_VALUE_MAX_BYTES, err))
        return false;
    if (strcmp(key, "service") == 0 || strcmp(key, "instance") == 0)
        return error_set(err, ERROR_INPUT, "\"%s\" cannot be a label; it has a setting of its own", key);
    if (json_object_get(labels, key))
        return error_set(err, ERROR_INPUT, "label \"%s\" is given twice", key);
    if (json_object_size(labels) == LABELS_MAX_COUNT)
        return error_set(err, ERROR_INPUT, "there are more than %d labels", LABELS_MAX_COUNT);
    if (json_object_set_new(labels, key, json_string(value)) != 0)
        return error_set(err, ERROR_SYSTEM, "out of memory");
    if (check_size(labels, err))
        return true;
    json_object_del(labels, key);
    return false;
}

bool labels_check_keys(struct string_list keys, struct error *err)
{
    json_t *labels = json_object();
    bool ok = true;

    for (size_t i = 0; ok && i < keys.count; i++)
        ok = labels_add(labels, keys.items[i], "", err);
    json_decref(labels);
    return ok;
}

const char *labels_format(struct arena *arena, const json_t *labels)
{
    size_t flags = JSON_COMPACT | JSON_SORT_KEYS;
    size_t size = json_dumpb(labels, NULL, 0, flags);
    char *text = arena_array(arena, size + 1, 1);

    if (text && size && json_dumpb(labels, text, size, flags) == size) {
        if (size <= TEXT_MAX_BYTES)
            return text;
        arena->failure = ARENA_OVER_LIMIT; /* A string table would cut it, and leave broken JSON. */
    }
    /* Jansson allocates outside the arena, so its failure has to be recorded here. */
    if (!arena->failure)
        arena->failure = ARENA_OUT_OF_MEMORY;
    return LABELS_NONE;
}

json_t *labels_parse(const char *text)
{
    return json_loads(text, 0, NULL);
}

const char *labels_get(const json_t *labels, const char *key)
{
    const char *value = json_string_value(json_object_get(labels, key));

    return value ? value : "";
}

bool series_labels_open(struct series_labels *labels, const struct origin *origin)
{
    *labels = (struct series_labels){*origin, labels_parse(origin->labels ? origin->labels : LABELS_NONE)};
    return labels->others;
}

const char *series_labels_get(const struct series_labels *labels, const char *key)
{
    if (strcmp(key, "service") == 0)
        return labels->origin.service;
    if (strcmp(key, "instance") == 0)
        return labels->origin.instance;
    return labels->origin.labels ? labels_get(labels->others, key) : NULL;
}

void series_labels_close(struct series_labels *labels)
{
    json_decref(labels->others);
}
