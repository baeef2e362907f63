/* core/background_job.c: a job and a timer take turns. The job runs on a worker and returns a wait, and the timer
 * starts the job again when that wait is over. A wake-up during a run is remembered, and makes the next wait 0. */
#include "core/background_job.h"

#include "core/bytes.h"
#include "core/threads.h"

static void on_timer(uv_timer_t *timer)
{
    background_job_wake(CONTAINER_OF(timer, struct background_job, timer));
}

static void run_once(struct job *job)
{
    struct background_job *background_job = CONTAINER_OF(job, struct background_job, job);

    ASSERT_MAY_BLOCK();
    background_job->wait_ms = background_job->run(background_job);
}

static void on_run_done(struct job *job)
{
    struct background_job *background_job = CONTAINER_OF(job, struct background_job, job);

    if (!background_job->is_stopping)
        uv_timer_start(&background_job->timer, on_timer,
                       background_job->is_woken ? 0 : (uint64_t)background_job->wait_ms, 0);
}

void background_job_start(struct background_job *background_job, struct job_queue *queue,
                          int64_t (*run)(struct background_job *background_job))
{
    ASSERT_LOOP_THREAD();
    *background_job =
        (struct background_job){.run = run, .job = {.run = run_once, .done = on_run_done, .queue = queue}};
    uv_timer_init(queue->loop, &background_job->timer);
    background_job_wake(background_job);
}

void background_job_wake(struct background_job *background_job)
{
    ASSERT_LOOP_THREAD();
    background_job->is_woken = background_job->job.is_busy;
    if (background_job->job.is_busy || background_job->is_stopping)
        return;
    uv_timer_stop(&background_job->timer);
    jobs_start(&background_job->job);
}

void background_job_stop(struct background_job *background_job)
{
    ASSERT_LOOP_THREAD();
    background_job->is_stopping = true;
    if (background_job->run) /* A job that never started has no timer. */
        uv_close((uv_handle_t *)&background_job->timer, NULL);
}
