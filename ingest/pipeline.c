#include "ingest/pipeline.h"

#include "core/times.h"

void feed_init(struct feed *feed, struct pipeline *pipeline, const struct origin *origin,
               const struct decode_options *options, const char *source)
{
    *feed = (struct feed){
        .pipeline = pipeline, .origin = *origin, .options = *options, .first_ms = TIME_MAX_MS, .last_ms = TIME_MIN_MS};
    health_buffer_init(&feed->health, &feed->origin, source);
}

void feed_release(struct feed *feed)
{
    health_buffer_release(&feed->health);
}

static bool deliver(struct store *store, struct batch *batch, struct error *err)
{
    struct consumer *consumer = batch->feed->pipeline->consumer;
    struct store_options options = {batch->feed->options.sample_labels, batch->may_overlap};

    return consumer ? consumer->take(consumer, batch->profile, err)
                    : store_add_profile(store, batch->profile, &options, err);
}

static bool write_batch(struct store *store, void *context, struct error *err)
{
    struct batch *batch = context;

    if ((batch->prepare && !batch->prepare(store, batch, err)) || (batch->profile && !deliver(store, batch, err)))
        return false;
    health_buffer_write(&batch->feed->health, store);
    return true;
}

bool feed_commit(struct feed *feed, struct batch *batch, struct error *err)
{
    const struct profile *profile = batch->profile;

    batch->feed = feed;
    bool ok = writer_run(&feed->pipeline->writer, write_batch, batch, err);
    health_buffer_settle(&feed->health, ok ? NULL : err);
    if (!ok || !profile)
        return ok;
    for (size_t i = 0; i < profile->windows.count; i++) {
        const struct window *window = &profile->windows.items[i];
        feed->first_ms = window->idle ? feed->first_ms : MIN(feed->first_ms, window->start_ms);
        feed->last_ms = window->idle ? feed->last_ms : MAX(feed->last_ms, window->end_ms);
    }

    return true;
}

void feed_flush(struct feed *feed)
{
    struct error err;

    if (!health_buffer_is_empty(&feed->health))
        feed_commit(feed, &(struct batch){0}, &err);
}
