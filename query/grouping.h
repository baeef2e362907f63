/* query/grouping.h: sorts samples into groups by the values of some keys (query/sample_keys.h), and numbers the rows of
 * a report, which are the functions of each group. Groups are numbered from 1. Without keys, all is in group 0.
 *
 * A report on thousands of groups could take any amount of memory. So a grouping can become "crowded", after which only
 * the weights of its groups are added up. The report then starts again with the largest, and one more for the rest. */
#pragma once

#include "query/sample_keys.h"

#define GROUP_MAX_KEYS 8

/* Options that are all zeros make no groups. */
struct grouping_options {
    const char *keys[GROUP_MAX_KEYS];
    size_t key_count;
    /* In place of keys, a group's first value is a whole set of attributes. Its second may be the thread. */
    enum { BY_KEYS, BY_ATTRIBUTES, BY_ATTRIBUTES_BUT_IDS, BY_THREAD_AND_ATTRIBUTES } method;
    size_t crowded_above; /* Unless this is 0, a grouping with more groups than this can become crowded. */
    /* Unless there are none, only the groups with these values are kept apart. Each has `key_count` of them. */
    const char **kept_values;
    size_t kept_count;
};

struct group {
    struct group_key {
        uint32_t values[GROUP_MAX_KEYS]; /* These are ids in the grouping's `strings`. */
    } key;
    uint64_t process; /* It is the grouping_process() of its samples. */
    double weight;    /* This is the sum of the magnitudes of its samples. */
    const char *name;
};

struct row_key {
    uint32_t group, frame;
};

struct grouping {
    const struct grouping_options *options;
    struct string_table *strings;
    TABLE(struct group) groups; /* Group n is item n - 1. */
    TABLE(struct row_key) rows;
    struct string_table found_keys; /* These are the keys that the grouped samples had. */
    bool is_crowded;
};

/* Borrows its arguments, and lives in the arena of `strings`, where a failure shows. */
void grouping_init(struct grouping *grouping, const struct grouping_options *options, struct string_table *strings);

static inline bool grouping_has_groups(const struct grouping *grouping)
{
    return grouping->options->key_count || grouping->options->method != BY_KEYS;
}

/* Whether the samples of a series can fall into different groups. */
bool grouping_splits_series(const struct grouping_options *options, const struct sample_keys *series);
/* Returns the group of a sample, whose set of attributes is `attributes`. */
uint32_t grouping_find(struct grouping *grouping, const struct sample_keys *sample, const char *attributes);
/* Returns a hash of the service and the instance, as far as they are among the keys. It is 0 if neither is. */
uint64_t grouping_process(const struct grouping *grouping, const struct sample_keys *series);

/* Returns the number of the row for a frame in a group, or NO_ID if the grouping is crowded or the arena fails. */
uint32_t grouping_add_row(struct grouping *grouping, struct row_key key);

static inline uint32_t grouping_row(struct grouping *grouping, uint32_t group, uint32_t frame)
{
    return grouping->options->key_count ? grouping_add_row(grouping, (struct row_key){group, frame}) : frame;
}

static inline struct row_key grouping_row_key(const struct grouping *grouping, uint32_t row)
{
    return grouping->options->key_count ? grouping->rows.items[row] : (struct row_key){0, row};
}

/* Makes the grouping crowded if a report keeps too many rows or points for it. */
void grouping_note_size(struct grouping *grouping, size_t item_count);
/* Changes `options` to keep only the largest groups of a crowded grouping. Their values are copied to `arena`. */
void grouping_narrow(const struct grouping *grouping, struct grouping_options *options, struct arena *arena);

/* Returns the value of the key at `index`, which is empty if the group lacks it. */
const char *group_value(const struct grouping *grouping, uint32_t group, size_t index);
/* Returns the group's values with commas between them, and "[none]" for each that it lacks. Group 0 has no name. */
const char *group_name(const struct grouping *grouping, uint32_t group);

/* The indexes of the rows of each group, as lists that NO_ID ends. */
struct rows_by_group {
    uint32_t *first; /* It is indexed by group. */
    uint32_t *next;  /* It is indexed by row. */
};

/* Each row starts with a struct row_key, and the lists keep their order. Returns false if the arena fails. */
bool rows_by_group_init(struct rows_by_group *lists, const struct grouping *grouping, const void *rows, size_t count,
                        size_t row_size);
