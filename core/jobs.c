#include "core/jobs.h"

#include <stdlib.h>

#include "core/threads.h"

void jobs_size_pool(void)
{
    char size[16];

    snprintf(size, sizeof size, "%d",
             JOBS_MAX_DECODINGS + JOBS_MAX_LISTINGS + JOBS_MAX_QUERIES + JOBS_MAX_RESOLUTIONS + JOBS_MAX_BACKGROUND +
                 JOBS_MAX_CONTROL + JOBS_MAX_FORWARDS + JOBS_MAX_PUSHES);
    setenv("UV_THREADPOOL_SIZE", size, true);
}

static void run_job(uv_work_t *work)
{
    struct job *job = work->data;
    enum thread_role former_role = thread_role;

    thread_role = THREAD_WORKER;
    memory_set_priority(job->queue->priority);
    job->run(job);
    thread_role = former_role;
}

static void end_job(uv_work_t *work, int status);

static void launch_next(struct job_queue *queue)
{
    struct job *job = queue->first_waiting;

    if (!job || queue->running == queue->limit)
        return;
    queue->first_waiting = job->next;
    queue->waiting--;
    queue->running++;
    job->work.data = job;
    uv_queue_work(queue->loop, &job->work, run_job, end_job);
}

static void end_job(uv_work_t *work, int status)
{
    struct job *job = work->data;

    job->queue->running--;
    launch_next(job->queue);
    job->is_busy = false;
    job->done(job);
}

void jobs_start(struct job *job)
{
    struct job_queue *queue = job->queue;

    ASSERT_LOOP_THREAD();
    assert(!job->is_busy);
    job->is_busy = true;
    job->next = NULL;
    if (queue->first_waiting)
        queue->last_waiting->next = job;
    else
        queue->first_waiting = job;
    queue->last_waiting = job;
    queue->waiting++;
    launch_next(queue);
}
