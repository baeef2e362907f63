/* query/sample_keys.c: parses labels and attributes with Jansson. That is slow beside the rest of a sample's work, so
 * callers do it once for each distinct combination. */
#include "query/sample_keys.h"

#include <ctype.h>
#include <stdlib.h>

#include "core/attributes.h"
#include "core/text.h"

const char *thread_pool_of(const char *thread, struct arena *arena)
{
    size_t length = strlen(thread);

    while (length && isdigit((unsigned char)thread[length - 1]))
        length--;
    return thread[length] ? arena_printf(arena, "%.*s*", (int)length, thread) : thread;
}

void sample_keys_open(struct sample_keys *keys, const struct profile *part, const struct series *series,
                      const struct sample *sample, struct arena *arena)
{
    struct origin origin = profile_origin_of(part, series);

    *keys = (struct sample_keys){.event = profile_string(part, series->event),
                                 .thread = profile_string(part, sample ? sample->thread : 0)};
    keys->thread_pool = thread_pool_of(keys->thread, arena);
    series_labels_open(&keys->labels, &origin); /* Labels that cannot be parsed count as missing. */
    if (sample && sample->attributes)
        keys->attributes = labels_parse(profile_string(part, sample->attributes));
}

const char *sample_keys_get(const void *context, const char *key)
{
    const struct sample_keys *keys = context;
    const char *label = series_labels_get(&keys->labels, key);

    if (*label && !(attribute_is_id(key) && json_object_get(keys->attributes, key)))
        return label;
    if (strcmp(key, KEY_EVENT) == 0)
        return keys->event;
    if (key_is_about_threads(key))
        return strcmp(key, KEY_THREAD) == 0 ? keys->thread : keys->thread_pool;
    return labels_get(keys->attributes, key);
}

bool sample_keys_series_has(const struct sample_keys *keys, const char *key)
{
    return key_is_built_in(key) || (*series_labels_get(&keys->labels, key) && !attribute_is_id(key));
}

void sample_keys_list(const struct sample_keys *keys, struct string_table *found)
{
    json_t *const objects[] = {keys->labels.others, keys->attributes};

    string_table_add(found, "service");
    string_table_add(found, "instance");
    if (*keys->thread) {
        string_table_add(found, KEY_THREAD);
        string_table_add(found, KEY_THREAD_POOL);
    }
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        for (void *at = json_object_iter(objects[i]); at; at = json_object_iter_next(objects[i], at))
            string_table_add(found, json_object_iter_key(at));
}

void sample_keys_close(struct sample_keys *keys)
{
    series_labels_close(&keys->labels);
    json_decref(keys->attributes);
}

bool sample_keys_list_part(const struct profile *part, const struct series_filter *filter, struct string_table *found,
                           struct error *err)
{
    struct arena scratch = {0};
    const bool *is_included = profile_filter_windows(part, filter, &scratch);
    TABLE(uint64_t) seen = {0};

    for (size_t i = 0; is_included && i < part->samples.count; i++) {
        const struct sample *sample = &part->samples.items[i];
        uint64_t kind = (uint64_t)part->windows.items[sample->window].series << 33 | (uint64_t)sample->attributes << 1 |
                        (sample->thread != 0);
        size_t known = seen.count;
        struct sample_keys keys;
        if (!is_included[sample->window] || table_intern(&scratch, &seen, &kind) != known)
            continue;
        sample_keys_open(&keys, part, profile_window_series(part, sample->window), sample, &scratch);
        sample_keys_list(&keys, found);
        sample_keys_close(&keys);
    }

    bool ok = arena_check(&scratch, err) && arena_check(found->arena, err);
    arena_release(&scratch);
    return ok;
}

bool key_is_about_threads(const char *key)
{
    return strcmp(key, KEY_THREAD) == 0 || strcmp(key, KEY_THREAD_POOL) == 0;
}

bool key_is_built_in(const char *key)
{
    return strcmp(key, "service") == 0 || strcmp(key, "instance") == 0 || strcmp(key, KEY_EVENT) == 0;
}

bool key_was_found(const struct string_table *found, const char *key)
{
    for (uint32_t id = 1; id < found->strings.count; id++)
        if (strcmp(string_table_get(found, id), key) == 0)
            return true;
    return key_is_built_in(key);
}

const char *key_warning(const struct string_table *found, const char *key)
{
    const char **names = arena_array(found->arena, found->strings.count, sizeof *names);
    char list[200] = "";

    if (!names)
        return "";
    for (uint32_t id = 0; id < found->strings.count; id++)
        names[id] = string_table_get(found, id);
    qsort(names, found->strings.count, sizeof *names, text_compare_pointers);
    for (size_t i = 1; i < found->strings.count; i++) /* The first is the empty string. */
        text_join(list, sizeof list, ", ", names[i]);
    if (key_is_about_threads(key))
        return arena_printf(found->arena,
                            "this data has no threads: only a jfr target with `threads: true` or --threads keeps them. "
                            "It has %s",
                            list);
    return arena_printf(found->arena, "this data has no label or attribute \"%.64s\"; it has %s", key, list);
}
