/* exchange/receiver.h: what all pushes share: their threads, their rate, and the record of those that are
 * refused. Loop thread only, but for its intake. */
#pragma once

#include "core/background_job.h"
#include "core/labels.h"
#include "exchange/push_ingest.h"

#define RECEIVER_MAX_HELD_GAPS 16

/* Refusals wait here for a second, so that a flood of them costs one commit. */
struct refusal {
    char service[LABEL_MAX_BYTES + 1];
    struct error cause;
    struct time_range range;
    int64_t count;
};

struct receiver {
    struct push_ingest push_ingest;
    struct job_queue queue;
    double allowance_bytes;
    int64_t allowance_ms; /* Monotonic. */
    uint64_t taken_count, refused_count, taken_bytes;
    struct background_job background_job;
    struct refusal refusals[RECEIVER_MAX_HELD_GAPS]; /* Under the intake's mutex, as is their count. */
    size_t refusal_count;
};

/* Borrows its arguments, and must outlive the loop. */
void receiver_start(struct receiver *receiver, const struct push_config *config, struct pipeline *pipeline,
                    struct job_queue *background_jobs);
/* Whether a request is within push.max_rate. If so it is counted. */
bool receiver_allows(struct receiver *receiver, uint64_t bytes);
/* For a push that its sender is not likely to repeat with success. `service` may be NULL. */
void receiver_note_refusal(struct receiver *receiver, const char *service, const struct error *cause);
/* These accept one that is all zeros. The second is for after the loop has ended. */
void receiver_stop(struct receiver *receiver);
void receiver_release(struct receiver *receiver);
