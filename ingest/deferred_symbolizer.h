/* ingest/deferred_symbolizer.h: gives stored frames the names that were not to be had when they came. */
#pragma once

#include "core/background_job.h"
#include "ingest/pipeline.h"
#include "remote/symbols/symbolizer.h"

struct deferred_symbolizer {
    struct background_job background_job;
    struct pipeline *pipeline;
    struct symbolizer *symbolizer;
    bool has_begun;
};

/* Loop thread. Borrows its arguments. Wake and stop it as a chore. */
void deferred_symbolizer_start(struct deferred_symbolizer *late, struct job_queue *queue, struct pipeline *pipeline,
                               struct symbolizer *symbolizer);

/* In a store task. Also logs those that are news. */
void symbolizer_write_gaps(const struct symbolizer *symbolizer, const struct resolution *resolution,
                           const struct origin *origin, struct store *store);
