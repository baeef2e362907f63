/* exchange/forwarder.h: sends what is stored to one destination. It has a thread and a read-only connection of
 * its own, so nothing that the destination does can slow collection. */
#pragma once

#include "core/background_job.h"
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
    _Atomic int64_t backlog; /* In windows. */
    _Atomic uint64_t sent_bytes;

    /* What a request came to, until that is committed. Nothing more is sent meanwhile. */
    struct outbox_cursor reached; /* Its id is 0 if there is none. */
    struct gap loss;              /* Its reason is NULL if there is none. */
    struct arena loss_arena;

    int64_t retry_ms;
    int64_t too_old_ms;  /* The destination has refused a window that ended then, for its age. */
    int64_t alone_count; /* So many profiles go one to a request, to find those that are refused. */
};

/* Loop thread. Borrows its arguments, and must outlive the loop. */
void forwarder_start(struct forwarder *forwarder, const struct forward_config *config, const char *database,
                     struct pipeline *pipeline, struct job_queue *queue);
void forwarder_stop(struct forwarder *forwarder);
/* After the loop has ended. Accepts one that is all zeros. */
void forwarder_release(struct forwarder *forwarder);
