/* core/background_job.h: blocking work that recurs in small steps, one at a time. Loop thread only, but for `step`. */
#pragma once

#include "core/jobs.h"

struct background_job {
    int64_t (*step)(struct background_job *background_job); /* On a worker. Returns the milliseconds until the next. */
    struct job job;
    uv_timer_t timer;
    int64_t wait_ms;
    bool is_woken, is_stopping;
};

/* The first step is at once. The chore must outlive the loop. */
void background_job_start(struct background_job *background_job, struct job_queue *queue,
                          int64_t (*step)(struct background_job *background_job));
/* Cuts the wait short. */
void background_job_wake(struct background_job *background_job);
/* A step under way ends first. Accepts one that is all zeros. */
void background_job_stop(struct background_job *background_job);
