/* core/jobs.h: runs the daemon's blocking work on libuv's thread pool. Each kind of work has a queue, which limits how
 * many of its jobs run at once. Queues and jobs are for the loop thread only, apart from a job's `run` callback. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "core/memory.h"

/* How many jobs of each kind run at once. The pool has a thread for each, so no kind can hold up another. */
#define JOBS_MAX_DECODINGS 4
#define JOBS_MAX_LISTINGS 2
#define JOBS_MAX_QUERIES 2
#define JOBS_MAX_RESOLUTIONS 8 /* These mostly wait for a server. */
#define JOBS_MAX_BACKGROUND 3
#define JOBS_MAX_FORWARDS 4 /* Each destination needs one. */
#define JOBS_MAX_PUSHES 2
#define JOBS_MAX_CONNECTS 4 /* Connects and attaches wait for the helper (host/client.h). */
#define JOBS_MAX_ATTACHES 2
#define JOBS_MAX_CONTROL 3 /* These serve reloads, discovery, and the changes that follow from those. */

/* The owner sets the first three members, and leaves the rest zero. */
struct job_queue {
    uv_loop_t *loop;
    int limit;                     /* One of the JOBS_MAX_ constants. */
    enum memory_priority priority; /* The queue's jobs allocate memory with this priority. */
    int running;
    size_t waiting;
    struct job *first_waiting, *last_waiting;
};

/* The owner sets the first three members, and keeps the job alive until `done`, which may start it again. */
struct job {
    void (*run)(struct job *job);  /* Does the work, on a worker. */
    void (*done)(struct job *job); /* Is called afterwards, on the loop thread. */
    struct job_queue *queue;

    bool is_busy; /* The job is waiting or running. This is false again when `done` is called. */
    uv_work_t work;
    struct job *next;
};

/* Gives the pool a thread for each job that may run. Call it before anything uses libuv's pool. */
void jobs_size_pool(void);
/* Queues `job`, which must not be busy. The jobs of one queue start in the order in which they were queued. */
void jobs_start(struct job *job);
