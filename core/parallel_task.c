#include "core/parallel_task.h"

#include <sched.h>

size_t side_work_width(void)
{
    cpu_set_t processors;
    int count = sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;

    return count < 2 ? 0 : count < SIDE_WORK_MAX ? (size_t)count : SIDE_WORK_MAX;
}

static void *run_thread(void *context)
{
    struct side_work *work = context;

    work->run(work);
    return NULL;
}

void side_work_start(struct side_work *work, void (*run)(struct side_work *work))
{
    work->run = run;
    work->has_thread = pthread_create(&work->thread, NULL, run_thread, work) == 0;
    if (!work->has_thread)
        run(work);
}

void side_work_finish(struct side_work *work)
{
    if (work->has_thread)
        pthread_join(work->thread, NULL);
    work->has_thread = false;
}
