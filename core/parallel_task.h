/* core/parallel_task.h: work on a thread of its own, for a command that a person waits for. The daemon has its pool
 * instead. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* More would mostly wait for the one thread that adds up what they decode. */
#define SIDE_WORK_MAX 4

/* All zeros is work that is done. */
struct side_work {
    void (*run)(struct side_work *work);
    pthread_t thread;
    bool has_thread;
};

/* How many are worth running at once, given the processors that this process may use. 0 if there is only one. */
size_t side_work_width(void);
/* If no thread can be had, it is done when this returns. */
void side_work_start(struct side_work *work, void (*run)(struct side_work *work));
void side_work_finish(struct side_work *work);
