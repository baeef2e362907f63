/* exchange/forwarder.h: sends what is stored to one destination, in the wire protocol of that destination's exporter.
 *
 * It works on a worker and a read-only connection of its own, so nothing that the destination does can slow collection.
 * The database is its queue, so it loses nothing while the destination is down or the daemon restarts. */
#pragma once

#include "core/background_job.h"
#include "core/backoff.h"
#include "exchange/settings.h"
#include "ingest/pipeline.h"
#include "storage/outbox.h"

struct forwarder {
    struct background_job background_job;
    const struct forward_config *config;
    const char *database;
    struct pipeline *pipeline;

    /* Any thread may use these. */
    atomic_bool cancelled, is_failing;
    _Atomic int64_t backlog;     /* This many windows are still to be sent. */
    _Atomic uint64_t sent_bytes; /* This counts the requests that were accepted. */

    /* Only the background job uses the rest. These three hold the outcome of a request until it is committed. */
    struct outbox_cursor reached; /* Its id is 0 if no progress waits to be committed. */
    struct gap loss;              /* Its reason is NULL if nothing was lost. */
    struct arena loss_arena;      /* It holds the strings of `loss`. */

    struct backoff backoff;
    int64_t too_old_ms;   /* The destination has refused, as too old, a window that ended at this time. */
    int64_t single_count; /* This many of the next requests hold one profile each, to find those that are refused. */
};

/* These two are for the loop thread. The forwarder borrows the arguments, and must outlive the loop. */
void forwarder_start(struct forwarder *forwarder, const struct forward_config *config, const char *database,
                     struct pipeline *pipeline, struct job_queue *queue);
/* Cancels the request that is under way. Accepts a forwarder that is all zeros. */
void forwarder_stop(struct forwarder *forwarder);
/* Call it after the loop has ended. Accepts a forwarder that is all zeros. */
void forwarder_release(struct forwarder *forwarder);
