#include "core/background_job.h"

#include "core/bytes.h"

static void on_timer(uv_timer_t *timer)
{
    chore_wake(CONTAINER_OF(timer, struct chore, timer));
}

static void run_step(struct job *job)
{
    struct chore *chore = CONTAINER_OF(job, struct chore, job);

    chore->wait_ms = chore->step(chore);
}

static void on_step_done(struct job *job)
{
    struct chore *chore = CONTAINER_OF(job, struct chore, job);

    if (!chore->is_stopping)
        uv_timer_start(&chore->timer, on_timer, chore->is_woken ? 0 : (uint64_t)chore->wait_ms, 0);
}

void chore_start(struct chore *chore, struct job_queue *queue, int64_t (*step)(struct chore *chore))
{
    *chore = (struct chore){step, {run_step, on_step_done, queue}};
    uv_timer_init(queue->loop, &chore->timer);
    chore_wake(chore);
}

void chore_wake(struct chore *chore)
{
    chore->is_woken = chore->job.is_busy;
    if (chore->job.is_busy || chore->is_stopping)
        return;
    uv_timer_stop(&chore->timer);
    jobs_start(&chore->job);
}

void chore_stop(struct chore *chore)
{
    chore->is_stopping = true;
    if (chore->step)
        uv_close((uv_handle_t *)&chore->timer, NULL);
}
