/* config/fingerprint.c: walks a table of keys and hashes each field by its type. Two values are taken to be equal if
 * their hashes are. Lengths are hashed too, so that text cannot move from one key to the next unnoticed. */
#include "config/fingerprint.h"

#include <assert.h>
#include <stdio.h>
#include <xxhash.h>

#include "core/text.h"

/* The layout that every ARRAY has, whatever its items are. */
typedef ARRAY(char) any_array;

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return text ? XXH3_64bits_withSeed(text, strlen(text) + 1, seed) : XXH3_64bits_withSeed("", 0, seed);
}

static uint64_t hash_list(const struct string_list *list, uint64_t hash)
{
    for (size_t i = 0; i < list->count; i++)
        hash = hash_text(list->items[i], hash);
    return XXH3_64bits_withSeed(&list->count, sizeof list->count, hash);
}

static uint64_t hash_items(const struct key *key, const void *field, uint64_t hash)
{
    any_array array;

    memcpy(&array, field, sizeof array);
    for (size_t i = 0; i < array.count; i++)
        hash = settings_fingerprint(key->keys, array.items + i * key->items->size, hash);
    return XXH3_64bits_withSeed(&array.count, sizeof array.count, hash);
}

/* The switch has no default, so that the compiler reports a new type of key that it lacks. */
static uint64_t hash_key_value(const struct key *key, const void *object, uint64_t hash)
{
    const void *field = (const char *)object + key->offset;

    switch (key->type) {
    case KEY_TEXT:
    case KEY_LINE:
    case KEY_NAME:
    case KEY_SELECTOR:
    case KEY_LABELS:
        return hash_text(*(const char *const *)field, hash);
    case KEY_BOOLEAN:
        return XXH3_64bits_withSeed(field, sizeof(bool), hash);
    case KEY_INTEGER:
    case KEY_DURATION:
    case KEY_SIZE:
        return XXH3_64bits_withSeed(field, sizeof(int64_t), hash);
    case KEY_LIST:
    case KEY_LABEL_NAMES:
    case KEY_ATTRIBUTE_KEYS:
    case KEY_HEADERS:
        return hash_list(field, hash);
    case KEY_SECTION:
    case KEY_GROUP:
        for (size_t i = 0; key_table(key, i); i++)
            hash = settings_fingerprint(key_table(key, i), field, hash);
        return hash;
    case KEY_ITEMS:
        return hash_items(key, field, hash);
    }
    assert(!"the switch covers every type of key");
    return hash;
}

uint64_t settings_fingerprint(const struct key *keys, const void *object, uint64_t seed)
{
    for (const struct key *key = keys; key->name; key++)
        seed = hash_key_value(key, object, seed);
    return seed;
}

bool settings_has_value(const struct key *key, const void *object)
{
    const void *field = (const char *)object + key->offset;
    any_array array;

    switch (key->type) {
    case KEY_TEXT:
    case KEY_LINE:
    case KEY_NAME:
    case KEY_SELECTOR:
    case KEY_LABELS:
        return *(const char *const *)field != NULL;
    case KEY_BOOLEAN:
        return *(const bool *)field;
    case KEY_INTEGER:
    case KEY_DURATION:
    case KEY_SIZE:
        return *(const int64_t *)field != 0;
    case KEY_LIST:
    case KEY_LABEL_NAMES:
    case KEY_ATTRIBUTE_KEYS:
    case KEY_HEADERS:
        return ((const struct string_list *)field)->count > 0;
    case KEY_ITEMS:
        memcpy(&array, field, sizeof array);
        return array.count > 0;
    case KEY_SECTION:
    case KEY_GROUP:
        break;
    }
    for (size_t i = 0; key_table(key, i); i++)
        for (const struct key *inner = key_table(key, i); inner->name; inner++)
            if (settings_has_value(inner, field))
                return true;
    return false;
}

/* `prefix` is the path of the section that `keys` describes, with its final dot, or "" at the top. */
static void list_changes(const struct key *keys, const char *prefix, const char *before, const char *after, char *names,
                         size_t names_size)
{
    for (const struct key *key = keys; key->name; key++) {
        char path[128];
        if (key->needs_restart) {
            snprintf(path, sizeof path, "%s%s", prefix, key->name);
            if (hash_key_value(key, before, 0) != hash_key_value(key, after, 0))
                text_join(names, names_size, ", ", path);
        } else if (key->type == KEY_SECTION || key->type == KEY_GROUP) {
            snprintf(path, sizeof path, "%s%s.", prefix, key->name);
            for (size_t i = 0; key_table(key, i); i++)
                list_changes(key_table(key, i), key->type == KEY_GROUP ? prefix : path, before + key->offset,
                             after + key->offset, names, names_size);
        }
    }
}

void settings_list_restart_changes(const struct key *keys, const void *before, const void *after, char *names,
                                   size_t names_size)
{
    *names = '\0';
    list_changes(keys, "", before, after, names, names_size);
}
