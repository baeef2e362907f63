#include "daemon/jobs.h"

#include <stdlib.h>

void jobs_init(struct jobs *jobs, uv_loop_t *loop)
{
    *jobs = (struct jobs){.loop = loop};
    setenv("UV_THREADPOOL_SIZE", "8", true);
}

static void run_job(uv_work_t *work)
{
    struct job *job = work->data;

    job->run(job);
}

static void end_job(uv_work_t *work, int status);

static void launch(struct job *job)
{
    job->jobs->decoding += job->decodes;
    job->work.data = job;
    uv_queue_work(job->jobs->loop, &job->work, run_job, end_job);
}

static void end_job(uv_work_t *work, int status)
{
    struct job *job = work->data;
    struct jobs *jobs = job->jobs;
    struct job *next = jobs->first_waiting;

    jobs->decoding -= job->decodes;
    if (job->decodes && next) {
        jobs->first_waiting = next->next;
        launch(next);
    }
    job->is_busy = false;
    job->done(job);
}

void jobs_start(struct jobs *jobs, struct job *job)
{
    job->jobs = jobs;
    job->is_busy = true;
    job->next = NULL;
    if (!job->decodes || jobs->decoding < JOBS_MAX_DECODING) {
        launch(job);
        return;
    }
    if (jobs->first_waiting)
        jobs->last_waiting->next = job;
    else
        jobs->first_waiting = job;
    jobs->last_waiting = job;
}
