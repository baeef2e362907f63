/* core/parallel_task.c: each task gets a new POSIX thread, which is joined when the task is finished. */
#include "core/parallel_task.h"

#include <sched.h>

#include "core/bytes.h"
#include "core/threads.h"

size_t parallel_task_limit(void)
{
    cpu_set_t processors;
    int count = sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;

    return count < 2 ? 0 : (size_t)MIN(count, PARALLEL_TASKS_MAX);
}

static void *run_thread(void *context)
{
    struct parallel_task *work = context;

    thread_role = THREAD_WORKER;
    work->run(work);
    return NULL;
}

void parallel_task_start(struct parallel_task *work, void (*run)(struct parallel_task *work))
{
    work->run = run;
    work->has_thread = pthread_create(&work->thread, NULL, run_thread, work) == 0;
    if (!work->has_thread)
        run(work);
}

void parallel_task_finish(struct parallel_task *work)
{
    if (work->has_thread) {
        ASSERT_MAY_BLOCK();
        pthread_join(work->thread, NULL);
    }
    work->has_thread = false;
}
