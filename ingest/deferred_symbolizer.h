/* ingest/deferred_symbolizer.h: gives stored frames the names that were not to be had when they came. */
#pragma once

#include "core/background_job.h"
#include "ingest/pipeline.h"
#include "remote/symbols/symbolizer.h"

struct late_names {
    struct chore chore;
    struct pipeline *pipeline;
    struct symbolizer *symbolizer;
    bool has_begun;
};

/* Loop thread. Borrows its arguments. Wake and stop it as a chore. */
void late_names_start(struct late_names *late, struct job_queue *queue, struct pipeline *pipeline,
                      struct symbolizer *symbolizer);
