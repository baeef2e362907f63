/* exchange/forwarder.h: sends what is stored to one destination, in the wire protocol of that destination's exporter.
 *
 * It works on a worker and a read-only connection of its own, so nothing that the destination does can slow collection.
 * The database is its queue, so it loses nothing while the destination is down or the daemon restarts. */
#pragma once

#include "core/background_job.h"
#include "core/backoff.h"
#include "exchange/pace.h"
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

    /* Only the background job uses the rest. These three hold the outcome of a round until it is committed. */
    struct outbox_cursor reached; /* Its id is 0 if no progress waits to be committed. */
    gap_array losses;
    struct arena loss_arena; /* It holds `losses` and their strings. */

    struct backoff backoff;
    struct pace pace;
    size_t round_size; /* The next round makes at most this many requests. */

    /* These are what the destination's replies have shown. */
    bool ignores_repeats; /* It counts a profile once, however often it is sent. */
    bool is_answering;    /* It has answered all of the latest requests. */
    int64_t too_old_ms;   /* It refuses windows that end before this time. */
    struct error too_old_cause;
    int64_t asked_wait_ms; /* It has asked for this pause, during the current step. */
};

/* These two are for the loop thread. The forwarder borrows the arguments, and must outlive the loop. */
void forwarder_start(struct forwarder *forwarder, const struct forward_config *config, const char *database,
                     struct pipeline *pipeline, struct job_queue *queue);
/* Requests that are under way get a moment to finish. Accepts a forwarder that is all zeros. */
void forwarder_stop(struct forwarder *forwarder);
/* Call it after the loop has ended. Accepts a forwarder that is all zeros. */
void forwarder_release(struct forwarder *forwarder);
