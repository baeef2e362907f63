/* sources/health_flusher.h: commits the health buffers of sources that have no profile to commit them with, many in one
 * transaction. A new gap or state is committed within a moment. An outage that merely continues is committed less and
 * less often, down to about twice a minute, so a target that stays down costs next to no writes. Use it on the loop
 * thread only.
 *
 * A source offers its feed whenever it has no job, and takes the offer back before it starts one. While the flusher has
 * borrowed the feed, the source must wait. */
#pragma once

#include "core/jobs.h"
#include "core/list.h"
#include "ingest/pipeline.h"

/* The source sets the first two members. */
struct health_offer {
    struct feed *feed;
    void (*on_returned)(struct health_offer *offer); /* The source has its feed back, and should offer it again. */

    bool is_borrowed;
    int64_t news_ms; /* The feed last had news at this time. This and the next are by the monotonic clock. */
    int64_t due_ms;  /* What the feed holds is to be committed at this time. It is 0 if there is nothing. */
    struct list_link link;
};

struct health_flusher {
    struct list offered, borrowed;
    uv_timer_t timer;
    int64_t timer_due_ms; /* It is 0 while the timer is not running. */
    bool is_stopping;

    /* While this job is busy, the members after it belong to it. */
    struct job job;
    struct feed *feeds;
    bool has_failed;
};

/* The flusher must outlive the loop. */
void health_flusher_init(struct health_flusher *flusher, struct job_queue *queue);
/* Starts no more commits. Whoever destroys a source commits what its feed still holds. */
void health_flusher_stop(struct health_flusher *flusher);
/* The feed must not be borrowed or on offer. This does nothing if its health buffer is empty. */
void health_flusher_offer(struct health_flusher *flusher, struct health_offer *offer);
/* Takes the offer back, if there is one. Returns false if the feed is borrowed: `on_returned` will then be called. */
bool health_offer_withdraw(struct health_offer *offer);
