/* storage/cardinality.c: the first values that an instance uses for a key in an hour are admitted, up to a quota, and
 * later ones are replaced.
 *
 * Admitted values are rows of _admitted_value, so the limits hold across restarts and imports. Those of a key and hour
 * are loaded when the profile first uses that key in that hour. */
#include "storage/cardinality.h"

#include "core/labels.h"
#include "storage/internal.h"

/* Thread names are counted under the empty string, whose id is 0. No label has that key. */
#define THREAD_KEY 0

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

static void limit_threads(struct limiter *limiter)
{
    struct profile *profile = limiter->profile;

    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample *sample = &profile->samples.items[i];
        if (sample->thread)
            sample->thread = admit(limiter, profile->windows.items[sample->window].end_ms, THREAD_KEY, sample->thread,
                                   STORE_MAX_THREAD_NAMES);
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

/* Merges the windows that limiting has moved into the same series. Only snapshots have sample labels, so those windows
 * all have the same times. */
static void merge_windows_of_each_series(struct profile *profile)
{
    uint32_t *first_plus_one = arena_array(profile->arena, profile->series.count, sizeof *first_plus_one);
    bool *drop = arena_array(profile->arena, profile->windows.count, sizeof *drop);

    if (!first_plus_one || !drop)
        return;
    for (uint32_t i = 0; i < profile->windows.count; i++) {
        uint32_t *first = &first_plus_one[profile->windows.items[i].series];
        drop[i] = *first;
        if (!*first)
            *first = i + 1;
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample *sample = &profile->samples.items[i];
        sample->window = first_plus_one[profile->windows.items[sample->window].series] - 1;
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
    return limiter.renamed_any ? profile_normalize(profile, err) : arena_check(profile->arena, err);
}
