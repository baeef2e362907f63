/* query/sample_keys.h: the keys by which samples are selected and grouped. A key names a label of the sample's series
 * if it has that label. Otherwise it is one of the keys below, or names an attribute. A span's or a trace's id is
 * the exception: there the attribute comes first. */
#pragma once

#include "core/profile.h"

#define KEY_EVENT "event"
#define KEY_THREAD "thread"
/* Its value is the thread's name, with a "*" in place of the number at its end. */
#define KEY_THREAD_POOL "thread_pool"

/* The values of one sample, parsed so that several can be looked up. */
struct sample_keys {
    struct series_labels labels;
    const char *event, *thread, *thread_pool;
    json_t *attributes;
};

/* With a NULL `sample`, only the series has values. It borrows from `part`, and a failure shows in `arena`. */
void sample_keys_open(struct sample_keys *keys, const struct profile *part, const struct series *series,
                      const struct sample *sample, struct arena *arena);
/* `context` is a struct sample_keys. Returns "" for a key that has no value. */
const char *sample_keys_get(const void *context, const char *key);
/* Whether the key has one value for all samples of the series. */
bool sample_keys_series_has(const struct sample_keys *keys, const char *key);
/* Adds each key that has a value to `found`. */
void sample_keys_list(const struct sample_keys *keys, struct string_table *found);
void sample_keys_close(struct sample_keys *keys);
/* Adds the keys of all samples of the series that `filter` includes to `found`. */
bool sample_keys_list_part(const struct profile *part, const struct series_filter *filter, struct string_table *found,
                           struct error *err);

/* Returns the value of KEY_THREAD_POOL for a thread. It is `thread` itself, or lives in `arena`. */
const char *thread_pool_of(const char *thread, struct arena *arena);
bool key_is_about_threads(const char *key);
/* Whether every series has the key. */
bool key_is_built_in(const char *key);
/* Whether `key` is in a list that sample_keys_list() has made. */
bool key_was_found(const struct string_table *found, const char *key);
/* Returns a warning that `key` is not in such a list, in the list's arena. */
const char *key_warning(const struct string_table *found, const char *key);
