/* core/parallel_task.h: work on a thread of its own, for a command that a person waits for. The daemon has its pool
 * instead. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* More would mostly wait for the one thread that adds up what they decode. */
#define PARALLEL_TASKS_MAX 4

/* All zeros is work that is done. */
struct parallel_task {
    void (*run)(struct parallel_task *work);
    pthread_t thread;
    bool has_thread;
};

/* How many are worth running at once, given the processors that this process may use. 0 if there is only one. */
size_t parallel_task_limit(void);
/* If no thread can be had, it is done when this returns. */
void parallel_task_start(struct parallel_task *work, void (*run)(struct parallel_task *work));
void parallel_task_finish(struct parallel_task *work);
