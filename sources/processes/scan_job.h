/* sources/processes/scan_job.h: the part of following processes that blocks: it asks the helper for them, and has each
 * judged by the configuration. A worker runs it, and the loop thread owns it in between. */
#pragma once

#include "host/client.h"
#include "sources/processes/candidate.h"

/* Start with all zeros. */
struct scan_job {
    /* The owner sets these before each run. */
    const struct discover_settings *settings;
    struct configured_targets configured;
    bool must_judge_all; /* Those two have changed since the last run. */
    const atomic_bool *cancelled;

    /* A run sets these. A run that fails sets only the first two. */
    bool ok;
    struct error error;
    struct scan scan;
    struct verdict *verdicts; /* There is one for each process. */
    struct arena arena;
    int64_t reviewed_ms; /* This is by the monotonic clock. */
};

void scan_job_run(struct scan_job *job);
void scan_job_release(struct scan_job *job);
