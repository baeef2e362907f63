/* query/grouping.c: a group is interned by its values, and a row by its group and frame. */
#include "query/grouping.h"

#include <stdlib.h>
#include <xxhash.h>

#include "core/attributes.h"

#define NO_VALUE "[none]"
/* A row or a point takes at most so much memory, with all that a report makes of it. */
#define ITEM_BYTES 300
/* This stands in for the memory limit of a command, which has none. */
#define USUAL_LIMIT_BYTES (128 * MIB)

static uint32_t add_group(struct grouping *grouping, struct group_key key, uint64_t process)
{
    struct arena *arena = grouping->strings->arena;
    uint32_t id = table_intern(arena, &grouping->groups, &key);

    if (id == NO_ID)
        return 0;

    struct group *group = &grouping->groups.items[id];
    group->process = process;
    if (group->name)
        return id + 1;
    group->name = string_table_get(grouping->strings, key.values[0]);
    for (size_t i = 0; i < grouping->options->key_count; i++) {
        const char *value = key.values[i] ? string_table_get(grouping->strings, key.values[i]) : NO_VALUE;
        group->name = i ? arena_printf(arena, "%s, %s", group->name, value) : value;
    }
    return id + 1;
}

void grouping_init(struct grouping *grouping, const struct grouping_options *options, struct string_table *strings)
{
    *grouping = (struct grouping){options, strings};
    string_table_init(&grouping->found_keys, strings->arena);
    for (size_t i = 0; i < options->kept_count; i++) {
        struct group_key key = {0};
        for (size_t j = 0; j < options->key_count; j++)
            key.values[j] = string_table_add(strings, options->kept_values[i * options->key_count + j]);
        add_group(grouping, key, 0);
    }
}

bool grouping_splits_series(const struct grouping_options *options, const struct sample_keys *series)
{
    for (size_t i = 0; i < options->key_count; i++)
        if (!sample_keys_series_has(series, options->keys[i]))
            return true;
    return options->method != BY_KEYS;
}

static const char *unless_id(void *context, const char *key, const char *value)
{
    return attribute_is_id(key) ? NULL : value;
}

uint32_t grouping_find(struct grouping *grouping, const struct sample_keys *sample, const char *attributes)
{
    const struct grouping_options *options = grouping->options;
    struct group_key key = {0};

    if (!grouping_has_groups(grouping))
        return 0;
    if (options->method == BY_THREAD_AND_ATTRIBUTES)
        key.values[1] = string_table_add(grouping->strings, sample->thread);
    if (options->method == BY_ATTRIBUTES || options->method == BY_THREAD_AND_ATTRIBUTES)
        key.values[0] = string_table_add(grouping->strings, attributes);
    else if (options->method == BY_ATTRIBUTES_BUT_IDS && *attributes)
        key.values[0] = attributes_rewrite(grouping->strings, attributes, unless_id, NULL);
    for (size_t i = 0; i < options->key_count; i++)
        key.values[i] = string_table_add(grouping->strings, sample_keys_get(sample, options->keys[i]));
    sample_keys_list(sample, &grouping->found_keys);
    if (!options->kept_count || table_find(&grouping->groups, &key) < options->kept_count)
        return add_group(grouping, key, grouping_process(grouping, sample));
    for (size_t i = 0; i < options->key_count; i++)
        key.values[i] = string_table_add(grouping->strings, LABEL_OTHER);
    return add_group(grouping, key, 0);
}

uint64_t grouping_process(const struct grouping *grouping, const struct sample_keys *series)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < grouping->options->key_count; i++) {
        const char *key = grouping->options->keys[i], *value = sample_keys_get(series, key);
        if (strcmp(key, "service") == 0 || strcmp(key, "instance") == 0)
            hash = XXH3_64bits_withSeed(value, strlen(value), hash);
    }
    return hash;
}

uint32_t grouping_add_row(struct grouping *grouping, struct row_key key)
{
    size_t known = grouping->rows.count;
    uint32_t row = grouping->is_crowded ? NO_ID : table_intern(grouping->strings->arena, &grouping->rows, &key);

    if (row == known)
        grouping_note_size(grouping, known);
    return row;
}

void grouping_note_size(struct grouping *grouping, size_t item_count)
{
    size_t most_groups = grouping->options->crowded_above, limit_bytes = grouping->strings->arena->limit_bytes;

    if (!limit_bytes)
        limit_bytes = USUAL_LIMIT_BYTES;
    grouping->is_crowded |=
        item_count > limit_bytes / ITEM_BYTES && most_groups && grouping->groups.count > most_groups;
}

static int compare_weights(const void *left, const void *right)
{
    const struct group *a = *(const struct group *const *)left, *b = *(const struct group *const *)right;

    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->name, b->name);
}

void grouping_narrow(const struct grouping *grouping, struct grouping_options *options, struct arena *arena)
{
    const struct group **order = arena_array(arena, grouping->groups.count, sizeof(const struct group *));

    options->kept_count = options->crowded_above;
    options->crowded_above = 0;
    options->kept_values = arena_array(arena, options->kept_count * options->key_count, sizeof *options->kept_values);
    if (!order || !options->kept_values)
        return;
    for (size_t i = 0; i < grouping->groups.count; i++)
        order[i] = &grouping->groups.items[i];
    qsort(order, grouping->groups.count, sizeof(const struct group *), compare_weights);
    for (size_t i = 0; i < options->kept_count; i++)
        for (size_t j = 0; j < options->key_count; j++)
            options->kept_values[i * options->key_count + j] =
                arena_printf(arena, "%s", string_table_get(grouping->strings, order[i]->key.values[j]));
}

const char *group_value(const struct grouping *grouping, uint32_t group, size_t index)
{
    return group ? string_table_get(grouping->strings, grouping->groups.items[group - 1].key.values[index]) : "";
}

const char *group_name(const struct grouping *grouping, uint32_t group)
{
    return group ? grouping->groups.items[group - 1].name : "";
}

bool rows_by_group_init(struct rows_by_group *lists, const struct grouping *grouping, const void *rows, size_t count,
                        size_t row_size)
{
    lists->first = arena_array(grouping->strings->arena, grouping->groups.count + 1, sizeof *lists->first);
    lists->next = arena_array(grouping->strings->arena, count, sizeof *lists->next);
    if (!lists->first || !lists->next)
        return false;
    memset(lists->first, 0xff, (grouping->groups.count + 1) * sizeof *lists->first); /* This sets each to NO_ID. */
    for (size_t i = count; i-- > 0;) {
        const struct row_key *key = (const void *)((const char *)rows + i * row_size);
        lists->next[i] = lists->first[key->group];
        lists->first[key->group] = (uint32_t)i;
    }
    return true;
}
