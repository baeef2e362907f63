/* core/jobs.h: blocking work, on libuv's pool. Loop thread only. */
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
#define JOBS_MAX_FORWARDS 4 /* One for each destination. */
#define JOBS_MAX_PUSHES 2
#define JOBS_MAX_CONTROL 2 /* Reloads, discovery and what they bring about. */

/* Start with the first three members set. */
struct job_queue {
    uv_loop_t *loop;
    int limit;
    enum memory_priority priority; /* Of its jobs. */
    int running;
    size_t waiting;
    struct job *first_waiting, *last_waiting;
};

/* The owner sets the first three members, and keeps the job alive until `done`, which may start it again. */
struct job {
    void (*run)(struct job *job);  /* On a worker. */
    void (*done)(struct job *job); /* On the loop thread. */
    struct job_queue *queue;

    bool is_busy;
    uv_work_t work;
    struct job *next;
};

/* Call it before anything uses libuv's pool. */
void jobs_size_pool(void);
/* `job` is not busy. The jobs of a queue start in order. */
void jobs_start(struct job *job);
