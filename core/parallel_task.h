/* core/parallel_task.h: runs work on a thread of its own, to speed up a command that a person waits for. The daemon
 * uses core/jobs.h instead. The thread that starts a task also finishes it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* More tasks than this would mostly wait for the one thread that adds up what they decode. */
#define PARALLEL_TASKS_MAX 4

/* The caller embeds this in the task's own data. A struct that is all zeros is a task that has finished. */
struct parallel_task {
    void (*run)(struct parallel_task *work);
    pthread_t thread;
    bool has_thread;
};

/* How many tasks are worth running at once on the processors that this process may use. It is 0 on a single one. */
size_t parallel_task_limit(void);
/* Starts `run` on a new thread. If no thread can be created, it calls `run` itself before it returns. */
void parallel_task_start(struct parallel_task *work, void (*run)(struct parallel_task *work));
/* Waits until the task has ended. Only then may the caller touch the task's data. It may be called again. */
void parallel_task_finish(struct parallel_task *work);
