/* core/background_job.h: blocking work that recurs in small steps, one at a time. Loop thread only, but for `step`. */
#pragma once

#include "core/jobs.h"

struct chore {
    int64_t (*step)(struct chore *chore); /* On a worker. Returns the milliseconds until the next. */
    struct job job;
    uv_timer_t timer;
    int64_t wait_ms;
    bool is_woken, is_stopping;
};

/* The first step is at once. The chore must outlive the loop. */
void chore_start(struct chore *chore, struct job_queue *queue, int64_t (*step)(struct chore *chore));
/* Cuts the wait short. */
void chore_wake(struct chore *chore);
/* A step under way ends first. Accepts one that is all zeros. */
void chore_stop(struct chore *chore);
