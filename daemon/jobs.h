/* daemon/jobs.h: blocking work, on libuv's pool. Loop thread only. */
#pragma once

#include <stdbool.h>
#include <uv.h>

/* How many jobs may decode at once. This bounds their memory, and leaves threads for the jobs that cannot wait. */
#define JOBS_MAX_DECODING 4

struct jobs {
    uv_loop_t *loop;
    int decoding;
    struct job *first_waiting, *last_waiting;
};

/* The owner sets the first three members, and keeps the job alive until `done`, which may start it again. */
struct job {
    void (*run)(struct job *job);  /* On a worker. */
    void (*done)(struct job *job); /* On the loop thread. */
    bool decodes;

    bool is_busy;
    uv_work_t work;
    struct jobs *jobs;
    struct job *next;
};

/* Call it before anything else uses libuv's pool. */
void jobs_init(struct jobs *jobs, uv_loop_t *loop);
/* `job` is not busy. Jobs that decode start in order. */
void jobs_start(struct jobs *jobs, struct job *job);
