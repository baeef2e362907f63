/* core/jobs.c: libuv has one pool with one queue, in which slow work of one kind could hold up all other kinds. So each
 * job_queue keeps its own list of waiting jobs, and passes at most `limit` of them to libuv at a time. The pool has as
 * many threads as all the limits together, so a job that is passed on never waits. */
#include "core/jobs.h"

#include <stdlib.h>

#include "core/threads.h"

void jobs_size_pool(void)
{
    char size[16];

    snprintf(size, sizeof size, "%d",
             JOBS_MAX_DECODINGS + JOBS_MAX_LISTINGS + JOBS_MAX_QUERIES + JOBS_MAX_RESOLUTIONS + JOBS_MAX_BACKGROUND +
                 JOBS_MAX_CONTROL + JOBS_MAX_FORWARDS + JOBS_MAX_PUSHES + JOBS_MAX_CONNECTS + JOBS_MAX_ATTACHES);
    setenv("UV_THREADPOOL_SIZE", size, true);
}

/* Runs on a thread of the pool. The role is restored, because the tests' fake loop runs jobs on its own thread. */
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

/* Passes the first waiting job to libuv, if the queue is below its limit. */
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

    ASSERT_LOOP_THREAD();
    assert(job->is_busy && job->queue->running > 0);
    job->queue->running--;
    launch_next(job->queue);
    job->is_busy = false;
    job->done(job); /* This may free the job or start it again, so it comes last. */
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
