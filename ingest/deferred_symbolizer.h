/* ingest/deferred_symbolizer.h: a background job that symbolizes frames which were stored without symbols, once a
 * resolver has them. */
#pragma once

#include "core/background_job.h"
#include "ingest/pipeline.h"
#include "remote/symbols/symbolizer.h"

struct deferred_symbolizer {
    struct background_job background_job;
    struct pipeline *pipeline;
    struct symbolizer *symbolizer;
    bool has_begun; /* Its first look at the database has succeeded. */
};

/* Call this on the loop thread. It borrows its arguments. Wake and stop it through its `background_job`. */
void deferred_symbolizer_start(struct deferred_symbolizer *deferred, struct job_queue *queue, struct pipeline *pipeline,
                               struct symbolizer *symbolizer);

/* Records a gap for each resolver that failed in `resolution`, and so left frames to this job. A gap that is new is
 * also logged. Call it in a store task. */
void deferred_symbolizer_record_failures(const struct symbolizer *symbolizer, const struct resolution *resolution,
                                         const struct origin *origin, struct store *store);
