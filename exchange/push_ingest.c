#include "exchange/push_ingest.h"

#include <inttypes.h>
#include <xxhash.h>

#include "core/labels.h"
#include "ingest/ingest.h"

/* In the place of a path. As there is no such file, a watermark goes when its samples do. */
#define PUSHED_PATH "the pushed data"

struct pushed_input {
    struct input input;
    struct push_ingest *push_ingest;
    struct pushed_profile *profile;
};

bool push_ingest_take_label(struct origin *origin, json_t *labels, const char *name, const char *value,
                            struct error *err)
{
    if (!*value || bytes_start_with(bytes_of(name), "__"))
        return true;
    if (strcmp(name, "service_name") == 0)
        return labels_check_name(origin->service = value, err);
    if (strcmp(name, "instance") == 0)
        return labels_check_name(origin->instance = value, err);
    name = strcmp(name, "service") == 0 ? "exported_service" : name;
    json_object_del(labels, name);
    return labels_add(labels, name, value, err);
}

static uint64_t hash_texts(uint64_t hash, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hash = XXH3_64bits_withSeed(texts[i], strlen(texts[i]) + 1, hash);
    return hash;
}

static bool admit(struct push_ingest *push_ingest, struct pushed_profile *pushed_profile, const char *labels,
                  const char *event, struct error *err)
{
    const char *const texts[] = {pushed_profile->origin.service, pushed_profile->origin.instance, labels, event};
    uint64_t key = hash_texts(0, texts, COUNT_OF(texts));
    int64_t hour = time_monotonic_ms() / HOUR_MS;

    pthread_mutex_lock(&push_ingest->mutex);
    if (hour != push_ingest->hour) {
        arena_release(&push_ingest->arena);
        memset(&push_ingest->series, 0, sizeof push_ingest->series);
        push_ingest->hour = hour;
    }
    bool has_room = push_ingest->series.count < (size_t)push_ingest->config->max_series;
    bool ok = (has_room ? table_intern(&push_ingest->arena, &push_ingest->series, &key)
                        : table_find(&push_ingest->series, &key)) != NO_ID;
    bool has_memory = arena_check(&push_ingest->arena, err);
    push_ingest->arena.failure = 0; /* The table is as it was, and the sender will try again. */
    pthread_mutex_unlock(&push_ingest->mutex);
    if (!has_memory)
        return false;
    pushed_profile->is_over_series_limit = !ok;
    return ok || error_set(err, ERROR_INPUT, "it is a new series, and this hour has had push.max_series, %" PRId64,
                           push_ingest->config->max_series);
}

static bool admit_event(struct input *input, const char *event, struct error *err)
{
    struct pushed_input *pushed = CONTAINER_OF(input, struct pushed_input, input);

    /* The values of sample labels have a limit of their own, so only the sender's labels count here. */
    return admit(pushed->push_ingest, pushed->profile, pushed->profile->origin.labels, event, err);
}

bool push_ingest_store(struct push_ingest *push_ingest, struct pushed_profile *pushed_profile, struct error *err)
{
    struct pushed_input pushed = {
        .input = {.source = pushed_profile->source,
                  .name = PUSHED_PATH,
                  .received_ms = time_now_ms(),
                  .err = err,
                  .assumed_format = pushed_profile->is_folded ? FORMAT_FOLDED : FORMAT_UNKNOWN,
                  .stated_start_ms = pushed_profile->from_ms,
                  .stated_end_ms = pushed_profile->until_ms,
                  .admit = admit_event},
        .push_ingest = push_ingest,
        .profile = pushed_profile,
    };
    struct feed feed;

    pushed_profile->options.sample_labels = push_ingest->config->sample_labels;
    pushed_profile->options.split_threads = push_ingest->config->threads;
    feed_init(&feed, push_ingest->pipeline, &pushed_profile->origin, &pushed_profile->options, NULL);
    feed.kind = FEED_PUSH;
    ingest(&feed, &pushed.input, 1);
    feed_release(&feed);
    return pushed.input.ok;
}

bool push_ingest_sync(struct push_ingest *push_ingest, struct error *err)
{
    return writer_sync(&push_ingest->pipeline->writer, err);
}

void push_ingest_release(struct push_ingest *push_ingest)
{
    arena_release(&push_ingest->arena);
}
