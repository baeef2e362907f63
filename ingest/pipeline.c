/* ingest/pipeline.c: a feed's commits and its baselines.
 *
 * Every commit of a feed also takes its health buffer along, so gaps and the target's state cost no transaction of
 * their own. The baselines are a short list, with one entry for each URL or type of file that has counters. */
#include "ingest/pipeline.h"

#include <assert.h>
#include <stdlib.h>

#include "core/text.h"
#include "core/times.h"

struct named_baseline {
    struct named_baseline *next;
    struct baseline baseline;
    char name[];
};

void feed_init(struct feed *feed, struct pipeline *pipeline, const struct origin *origin,
               const struct decode_options *options, const char *source)
{
    *feed = (struct feed){
        .pipeline = pipeline, .origin = *origin, .options = *options, .first_ms = TIME_MAX_MS, .last_ms = TIME_MIN_MS};
    health_buffer_init(&feed->health, &feed->origin, source);
}

void feed_release(struct feed *feed)
{
    assert(!feed->is_waiting_for_symbols);
    feed_drop_baselines(feed);
    while (feed->baselines) {
        struct named_baseline *first = feed->baselines;
        feed->baselines = first->next;
        free(first);
    }
    free(feed->extra_events);
    health_buffer_release(&feed->health);
}

static bool deliver(struct store *store, struct batch *batch, struct error *err)
{
    struct consumer *consumer = batch->feed->pipeline->consumer;
    struct store_options options = {batch->feed->options.sample_labels, batch->may_overlap};

    return consumer ? consumer->consume(consumer, batch->profile, err)
                    : store_add_profile(store, batch->profile, &options, err);
}

static bool write_batches(struct store *store, void *context, struct error *err)
{
    struct batch *first = context;
    struct feed *feed = first->feed;

    for (struct batch *batch = first; batch; batch = batch->next) {
        batch->feed = feed;
        if ((batch->prepare && !batch->prepare(store, batch, err)) || (batch->profile && !deliver(store, batch, err)))
            return false;
    }
    health_buffer_write(&feed->health, store);
    return true;
}

static void note_stored(struct feed *feed, const struct profile *profile)
{
    char service[sizeof feed->stored_service];

    text_printable(service, sizeof service, bytes_of(profile->origin.service));
    for (size_t i = 0; i < profile->windows.count; i++) {
        const struct window *window = &profile->windows.items[i];
        if (window->idle || profile_window_series(profile, i)->kind == KIND_METRIC)
            continue;
        if (feed->first_ms > feed->last_ms)
            memcpy(feed->stored_service, service, sizeof service);
        feed->has_several_services |= strcmp(feed->stored_service, service) != 0;
        feed->first_ms = MIN(feed->first_ms, window->start_ms);
        feed->last_ms = MAX(feed->last_ms, window->end_ms);
    }
}

bool feed_commit(struct feed *feed, struct batch *batch, struct error *err)
{
    batch->feed = feed;
    bool ok = writer_run(&feed->pipeline->writer, write_batches, batch, err);

    health_buffer_end_commit(&feed->health, ok ? NULL : err);
    for (; ok && batch; batch = batch->next)
        if (batch->profile)
            note_stored(feed, batch->profile);
    return ok;
}

void feed_flush(struct feed *feed)
{
    struct error err;

    if (!health_buffer_is_empty(&feed->health))
        feed_commit(feed, &(struct batch){0}, &err);
}

static bool write_health_buffers(struct store *store, void *first, struct error *err)
{
    for (struct feed *feed = first; feed; feed = feed->next_to_flush)
        health_buffer_write(&feed->health, store);
    return true;
}

bool feed_flush_all(struct feed *first)
{
    struct error err;

    while (first && health_buffer_is_empty(&first->health))
        first = first->next_to_flush;
    bool ok = !first || writer_run(&first->pipeline->writer, write_health_buffers, first, &err);
    for (struct feed *feed = first; feed; feed = feed->next_to_flush)
        health_buffer_end_commit(&feed->health, ok ? NULL : &err);
    return ok;
}

struct baseline *feed_baseline(struct feed *feed, const char *name, struct error *err)
{
    size_t name_size = strlen(name) + 1;
    struct named_baseline *entry;

    for (entry = feed->baselines; entry; entry = entry->next)
        if (strcmp(entry->name, name) == 0)
            return &entry->baseline;
    entry = calloc(1, sizeof *entry + name_size);
    if (!entry) {
        error_set(err, ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    memcpy(entry->name, name, name_size);
    entry->next = feed->baselines;
    feed->baselines = entry;
    return &entry->baseline;
}

void feed_drop_baseline(struct feed *feed, struct baseline *baseline)
{
    feed->pipeline->baseline_bytes -= baseline->arena.used_bytes;
    baseline_release(baseline);
}

void feed_drop_baselines(struct feed *feed)
{
    for (struct named_baseline *entry = feed->baselines; entry; entry = entry->next)
        feed_drop_baseline(feed, &entry->baseline);
}

bool feed_replace_baseline(struct feed *feed, struct baseline *baseline, struct baseline *next)
{
    struct pipeline *pipeline = feed->pipeline;

    feed_drop_baseline(feed, baseline);
    *baseline = *next;
    *next = (struct baseline){0};

    size_t bytes = baseline->arena.used_bytes, total_bytes = atomic_fetch_add(&pipeline->baseline_bytes, bytes) + bytes;
    /* A baseline with no counters is tiny, and is kept for the time of its snapshot. */
    if (feed->kind != FEED_SCRAPE || !baseline->counters.count || total_bytes <= pipeline->baseline_limit_bytes)
        return true;
    feed_drop_baseline(feed, baseline);
    return false;
}
