#include "exchange/push_ingest.h"

#include <inttypes.h>
#include <xxhash.h>

#include "core/labels.h"
#include "ingest/content.h"
#include "ingest/recording.h"
#include "storage/watermarks.h"

/* In the place of a path. As there is no such file, a watermark goes when its samples do. */
#define PUSHED_PATH "the pushed data"

struct pushed_snapshot {
    struct batch batch;
    struct snapshot snapshot;
    char hash[CONTENT_HASH_BYTES];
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

static bool store_recording(struct feed *feed, const struct content *content, struct error *err)
{
    struct recording_view view = {PUSHED_PATH, content->source, time_now_ms()};
    struct recording recording = {0};
    bool ok = true;

    while (ok && recording.state == RECORDING_HAS_MORE)
        ok = recording_read_chunk(&recording, feed, &view, err);
    if (ok && recording.has_refused) {
        *err = recording.refusal;
        ok = false;
    }
    if (ok && (recording.state == RECORDING_PENDING || content->cut_short))
        ok = error_set(err, ERROR_INPUT, "the recording is cut short, or its last chunk has not ended");
    recording_release(&recording);
    return ok;
}

static bool drop_repeat(struct store *store, struct batch *batch, struct error *err)
{
    struct pushed_snapshot *pushed = (struct pushed_snapshot *)batch;
    struct content_watermark mark = {pushed->hash, KIND_DELTA, pushed->snapshot.end_ms, PUSHED_PATH};

    if (!store_claim_content(store, batch->feed->origin.service, &mark))
        batch->profile = NULL;
    return true;
}

/* Equal text from two senders, or for two times, is two profiles. */
static void identify(struct pushed_snapshot *pushed, const struct pushed_profile *pushed_profile)
{
    const struct profile *profile = &pushed->snapshot.profile;
    const int64_t times[] = {pushed_profile->from_ms, pushed_profile->until_ms};
    const char *const texts[] = {pushed_profile->origin.instance, pushed_profile->origin.labels,
                                 profile_string(profile, profile->series.count ? profile->series.items[0].event : 0)};
    uint64_t seed = hash_texts(XXH3_64bits(times, sizeof times), texts, COUNT_OF(texts));
    XXH128_hash_t sum = XXH3_128bits_withSeed(pushed->hash, strlen(pushed->hash), seed);

    snprintf(pushed->hash, sizeof pushed->hash, "%016" PRIx64 "%016" PRIx64, sum.high64, sum.low64);
}

/* The times in the request come first: SDKs disagree on whether a profile's own is its start or its end. */
static bool place(struct pushed_snapshot *pushed, const struct pushed_profile *pushed_profile, struct error *err)
{
    struct snapshot *snapshot = &pushed->snapshot;
    int64_t now_ms = time_now_ms();
    int64_t end_ms = snapshot->is_placed                           ? snapshot->end_ms
                     : pushed_profile->until_ms                    ? pushed_profile->until_ms
                     : time_is_plausible(snapshot->end_ms, now_ms) ? snapshot->end_ms
                     : pushed_profile->from_ms                     ? pushed_profile->from_ms + snapshot->duration_ms
                                                                   : now_ms;
    bool has_start =
        pushed_profile->from_ms && pushed_profile->from_ms < end_ms && end_ms - pushed_profile->from_ms <= DAY_MS;

    if (!time_is_plausible(end_ms, now_ms))
        return error_set(err, ERROR_INPUT, "its time is before the year 2000, or more than a day ahead");
    if (has_start)
        snapshot->duration_ms = end_ms - pushed_profile->from_ms;
    pushed->batch.may_overlap = !has_start && !snapshot->is_placed;
    snapshot_place(snapshot, end_ms, has_start ? pushed_profile->from_ms : end_ms - DEFAULT_INTERVAL_MS);
    return true;
}

static bool store_snapshot(struct push_ingest *push_ingest, struct pushed_profile *pushed_profile, struct feed *feed,
                           const struct content *content, struct error *err)
{
    struct arena arena = {.limit_bytes = push_ingest->pipeline->job_bytes};
    struct pushed_snapshot pushed = {{&pushed.snapshot.profile, .prepare = drop_repeat}};
    const struct profile *profile = &pushed.snapshot.profile;
    bool ok =
        content_read_snapshot(content, &feed->options, &feed->origin, &arena, &pushed.snapshot, pushed.hash, err) &&
        place(&pushed, pushed_profile, err);

    /* The values of sample labels have a limit of their own. */
    for (size_t i = 0; ok && i < profile->series.count; i++)
        ok = admit(push_ingest, pushed_profile, pushed_profile->origin.labels,
                   profile_string(profile, profile->series.items[i].event), err);
    if (ok)
        identify(&pushed, pushed_profile);
    ok = ok && feed_commit(feed, &pushed.batch, err);
    arena_release(&arena);
    return ok;
}

bool push_ingest_store(struct push_ingest *push_ingest, struct pushed_profile *pushed_profile, struct error *err)
{
    struct content content = {pushed_profile->source, FORMAT_FOLDED, .limit_bytes = push_ingest->pipeline->job_bytes};
    struct feed feed;

    pushed_profile->options.sample_labels = push_ingest->config->sample_labels;
    pushed_profile->options.split_threads = push_ingest->config->threads;
    feed_init(&feed, push_ingest->pipeline, &pushed_profile->origin, &pushed_profile->options, NULL);
    feed.is_pushed = true;
    bool ok = pushed_profile->is_folded ||
              content_open(&content, pushed_profile->source, push_ingest->pipeline->job_bytes, err);
    if (ok && content.format == FORMAT_JFR)
        ok = admit(push_ingest, pushed_profile, pushed_profile->origin.labels, "", err) &&
             store_recording(&feed, &content, err);
    else if (ok)
        ok = store_snapshot(push_ingest, pushed_profile, &feed, &content, err);
    feed_release(&feed);
    content_close(&content);
    return ok;
}

bool push_ingest_sync(struct push_ingest *push_ingest, struct error *err)
{
    return writer_sync(&push_ingest->pipeline->writer, err);
}

void push_ingest_release(struct push_ingest *push_ingest)
{
    arena_release(&push_ingest->arena);
}
