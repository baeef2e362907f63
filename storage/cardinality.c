/* storage/cardinality.c: the first values that an instance uses for a key in an hour are admitted, up to a quota, and
 * later ones are replaced.
 *
 * Admitted values are rows of _admitted_value, so the limits hold across restarts and imports. Those of a key and hour
 * are loaded when the profile first uses that key in that hour. */
#include "storage/cardinality.h"

#include "core/attributes.h"
#include "core/text.h"
#include "storage/internal.h"

/* Thread names are counted under the empty string, whose id is 0. No label has that key. */
#define THREAD_KEY 0
/* An attribute's values are counted under its key with this before it, and the keys themselves under this alone. */
#define ATTRIBUTE_PREFIX "[attribute]"

/* How many values one key has in one hour. Keys and values are ids in the profile's string table. */
struct quota {
    struct quota_key {
        int64_t hour_end;
        uint32_t key, value; /* The value is 0 in a quota. Only `admitted` uses it. */
    } key;
    size_t used;
};

struct limiter {
    struct database *db;
    struct profile *profile;
    TABLE(struct quota) quotas;
    TABLE(struct quota_key) admitted;
    bool renamed_any;
};

/* Adds the stored values of a key and hour to `admitted`, and returns their number. */
static size_t load_admitted(struct limiter *limiter, struct quota_key key)
{
    struct profile *profile = limiter->profile;
    sqlite3_stmt *row =
        DB_QUERY(limiter->db,
                 "SELECT value FROM _admitted_value "
                 "WHERE hour_end = :hour_end AND service = :service AND instance = :instance AND key = :key",
                 INTEGER(":hour_end", key.hour_end), TEXT(":service", profile->origin.service),
                 TEXT(":instance", profile->origin.instance), TEXT(":key", profile_string(profile, key.key)));
    size_t count = 0;

    for (; db_step(limiter->db, row); count++) {
        key.value = string_table_add(&profile->tree.strings, db_text(row, 0));
        (void)table_intern(profile->arena, &limiter->admitted, &key);
    }
    return count;
}

static void add_admitted(struct limiter *limiter, struct quota_key key)
{
    struct profile *profile = limiter->profile;

    DB_RUN(limiter->db,
           "INSERT INTO _admitted_value (hour_end, service, instance, key, value) "
           "VALUES (:hour_end, :service, :instance, :key, :value)",
           INTEGER(":hour_end", key.hour_end), TEXT(":service", profile->origin.service),
           TEXT(":instance", profile->origin.instance), TEXT(":key", profile_string(profile, key.key)),
           TEXT(":value", profile_string(profile, key.value)));
    (void)table_intern(profile->arena, &limiter->admitted, &key);
}

/* Returns `value` if it is admitted already or the quota allows one more. Otherwise returns the id of LABEL_OTHER. */
static uint32_t admit(struct limiter *limiter, int64_t end_ms, uint32_t key, uint32_t value, size_t limit)
{
    struct quota_key wanted = {hour_end_of(end_ms), key, value}, quota_key = {wanted.hour_end, key, 0};
    struct arena *arena = limiter->profile->arena;
    size_t known = limiter->quotas.count;
    uint32_t id = table_intern(arena, &limiter->quotas, &quota_key);

    if (id == NO_ID)
        return value;
    size_t *used = &limiter->quotas.items[id].used;
    if (id == known)
        *used = load_admitted(limiter, quota_key);
    if (table_find(&limiter->admitted, &wanted) != NO_ID)
        return value;
    if (*used >= limit) {
        limiter->renamed_any = true;
        return string_table_add(&limiter->profile->tree.strings, LABEL_OTHER);
    }
    add_admitted(limiter, wanted);
    ++*used;
    return value;
}

/* Virtual threads come and go by the thousand, so they have a quota of their own. */
static uint32_t admit_thread(struct limiter *limiter, int64_t end_ms, uint32_t name)
{
    struct string_table *strings = &limiter->profile->tree.strings;

    if (!text_ends_with(string_table_get(strings, name), THREAD_VIRTUAL))
        return admit(limiter, end_ms, THREAD_KEY, name, STORE_MAX_THREAD_NAMES);

    uint32_t key = string_table_add(strings, THREAD_VIRTUAL);
    return admit(limiter, end_ms, key, name, STORE_MAX_VIRTUAL_THREAD_NAMES) == name ? name : key;
}

static void limit_threads(struct limiter *limiter)
{
    struct profile *profile = limiter->profile;

    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample *sample = &profile->samples.items[i];
        if (sample->thread)
            sample->thread = admit_thread(limiter, profile->windows.items[sample->window].end_ms, sample->thread);
    }
}

/* A set of attributes in one hour, and what it becomes. */
struct limited_set {
    struct set_key {
        int64_t hour_end, set;
    } key;
    uint32_t limited;
};

struct set_limiter {
    struct limiter *limiter;
    int64_t end_ms;
};

static const char *limit_attribute(void *context, const char *key, const char *value)
{
    const struct set_limiter *set = context;
    struct string_table *strings = &set->limiter->profile->tree.strings;
    char quota_key[sizeof ATTRIBUTE_PREFIX + ATTRIBUTE_KEY_MAX_BYTES];

    if (attribute_is_id(key))
        return value;
    uint32_t key_id = string_table_add(strings, key);
    if (admit(set->limiter, set->end_ms, string_table_add(strings, ATTRIBUTE_PREFIX), key_id,
              STORE_MAX_ATTRIBUTE_KEYS) != key_id)
        return NULL;
    snprintf(quota_key, sizeof quota_key, ATTRIBUTE_PREFIX "%s", key);
    uint32_t quota_id = string_table_add(strings, quota_key), value_id = string_table_add(strings, value);
    return profile_string(set->limiter->profile,
                          admit(set->limiter, set->end_ms, quota_id, value_id, STORE_MAX_ATTRIBUTE_VALUES));
}

static void limit_attributes(struct limiter *limiter)
{
    struct profile *profile = limiter->profile;
    TABLE(struct limited_set) sets = {0};

    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample *sample = &profile->samples.items[i];
        if (!sample->attributes)
            continue;
        struct set_limiter set = {limiter, profile->windows.items[sample->window].end_ms};
        struct set_key key = {hour_end_of(set.end_ms), sample->attributes};
        size_t known = sets.count;
        uint32_t id = table_intern(profile->arena, &sets, &key);
        if (id == NO_ID)
            return;
        if (id == known)
            sets.items[id].limited = attributes_rewrite(
                &profile->tree.strings, profile_string(profile, sample->attributes), limit_attribute, &set);
        sample->attributes = sets.items[id].limited;
    }
}

/* Moves `window` to the series that has its labels after limiting. A label that the target itself sets is not
 * limited. */
static void limit_window_labels(struct limiter *limiter, struct window *window, struct string_list keys,
                                const json_t *target_labels)
{
    struct profile *profile = limiter->profile;
    struct string_table *strings = &profile->tree.strings;
    struct series series = profile->series.items[window->series];
    json_t *labels = labels_parse(profile_string(profile, series.labels));

    for (size_t i = 0; i < keys.count; i++) {
        uint32_t value = string_table_add(strings, labels_get(labels, keys.items[i]));
        if (!value || json_object_get(target_labels, keys.items[i]))
            continue;
        value = admit(limiter, window->end_ms, string_table_add(strings, keys.items[i]), value, STORE_MAX_LABEL_VALUES);
        json_object_set_new(labels, keys.items[i], json_string(profile_string(profile, value)));
    }
    series.labels = string_table_add(strings, labels_format(profile->arena, labels));
    json_decref(labels);
    uint32_t id = profile_intern_series(profile, &series);
    if (id != NO_ID)
        window->series = id;
}

struct merged_window {
    struct window_key {
        int64_t series, start_ms, end_ms;
    } key;
    uint32_t first;
};

/* Merges the windows that limiting has moved into the same series, and that have the same times. */
static void merge_windows_of_each_series(struct profile *profile)
{
    uint32_t *merged = arena_array(profile->arena, profile->windows.count, sizeof *merged);
    bool *drop = arena_array(profile->arena, profile->windows.count, sizeof *drop);
    TABLE(struct merged_window) windows = {0};

    if (!merged || !drop)
        return;
    for (uint32_t i = 0; i < profile->windows.count; i++) {
        const struct window *window = &profile->windows.items[i];
        struct window_key key = {window->series, window->start_ms, window->end_ms};
        size_t known = windows.count;
        uint32_t id = table_intern(profile->arena, &windows, &key);
        if (id == NO_ID)
            return;
        if (id == known)
            windows.items[id].first = i;
        merged[i] = windows.items[id].first;
        drop[i] = merged[i] != i;
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample *sample = &profile->samples.items[i];
        sample->window = merged[sample->window];
    }
    profile_drop_windows(profile, drop);
}

bool cardinality_limit(struct database *db, struct profile *profile, struct string_list sample_labels,
                       struct error *err)
{
    struct limiter limiter = {.db = db, .profile = profile};

    if (sample_labels.count) {
        json_t *target_labels = labels_parse(profile->origin.labels);
        for (size_t i = 0; i < profile->windows.count; i++)
            limit_window_labels(&limiter, &profile->windows.items[i], sample_labels, target_labels);
        json_decref(target_labels);
        if (limiter.renamed_any)
            merge_windows_of_each_series(profile);
    }
    limit_threads(&limiter);
    limit_attributes(&limiter);
    return limiter.renamed_any ? profile_normalize(profile, err) : arena_check(profile->arena, err);
}
