/* core/background_job.h: recurring work that blocks, such as maintenance or forwarding. It is done in short runs on a
 * worker, one run at a time, with a wait between them. The functions here are for the loop thread only. */
#pragma once

#include "core/jobs.h"

struct background_job {
    /* Does one part of the work, on a worker. Returns the milliseconds to wait before the next run. */
    int64_t (*run)(struct background_job *background_job);
    struct job job;
    uv_timer_t timer;
    int64_t wait_ms; /* What the latest run returned. */
    bool is_woken;   /* A wake-up came during the current run, so the next run follows at once. */
    bool is_stopping;
};

/* Queues the first run at once. The caller owns the struct, which must stay alive until the loop has ended. */
void background_job_start(struct background_job *background_job, struct job_queue *queue,
                          int64_t (*run)(struct background_job *background_job));
/* Starts the next run without waiting or, if a run is under way, as soon as that has ended. */
void background_job_wake(struct background_job *background_job);
/* Prevents further runs. One that is queued or under way still finishes. Call it only once. It accepts a struct that is
 * all zeros. */
void background_job_stop(struct background_job *background_job);
