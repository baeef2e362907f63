/* sources/source.h: one target, as the event loop runs it. Loop thread only. */
#pragma once

#include "config/config.h"
#include "core/jobs.h"
#include "ingest/deferred_symbolizer.h"
#include "ingest/pipeline.h"
#include "remote/http_client.h"

/* What all sources share. It outlives them. */
struct source_context {
    uv_loop_t *loop;
    struct job_queue decodings, listings, resolutions, background_jobs, control_jobs;
    struct http_client *http;
    struct pipeline pipeline;
    struct symbolizer symbolizer;
    struct deferred_symbolizer deferred_symbolizer;
};

struct source {
    /* Starts nothing new, commits what is in hand, and closes its handles, so that the loop can end. */
    void (*stop)(struct source *source);
    /* Whether one that was stopped has no job left. */
    bool (*is_idle)(const struct source *source);
    /* From any thread, once it is idle and the loop has had a turn, or has ended. */
    void (*destroy)(struct source *source);
    struct feed feed; /* Its jobs use this, one at a time. */
};

/* These borrow `target`, and return NULL if memory runs out. The first collection comes after `delay_ms`. */
struct source *poller_start(struct source_context *context, const struct target_config *target, int64_t delay_ms);
struct source *jfr_watcher_start(struct source_context *context, const struct target_config *target);

static inline void source_init_feed(struct source *source, struct source_context *context,
                                    const struct target_config *target)
{
    struct decode_options options = {
        .max_stack_depth = (size_t)target->max_stack_depth,
        .split_threads = target->threads,
        .extra_events = target->extra_events,
        .sample_labels = target->sample_labels,
    };

    feed_init(&source->feed, &context->pipeline, &target->origin, &options, target->source);
}
