/* exchange/push_ingest.h: stores the profiles that are pushed, each once. Calls block, and may come from any worker.
 */
#pragma once

#include <jansson.h>
#include <pthread.h>

#include "exchange/settings.h"
#include "ingest/pipeline.h"

/* Start with the first three members set. */
struct push_ingest {
    const struct push_config *config;
    struct pipeline *pipeline;
    pthread_mutex_t mutex;
    /* The series that have been pushed to in this hour. */
    struct arena arena;
    TABLE(uint64_t) series;
    int64_t hour;
};

/* One profile, and what its sender says of it. */
struct pushed_profile {
    const struct byte_source *source;
    struct origin origin;
    struct decode_options options;
    int64_t from_ms, until_ms; /* 0 if not given. */
    bool is_folded;            /* Whatever it looks like. */
    bool is_over_series_limit; /* Set if that is why it failed. */
};

void push_ingest_release(struct push_ingest *push_ingest);
/* Returns when it is committed. */
bool push_ingest_store(struct push_ingest *push_ingest, struct pushed_profile *pushed_profile, struct error *err);
/* Returns when all that is committed would outlast a power cut. */
bool push_ingest_sync(struct push_ingest *push_ingest, struct error *err);

/* Adds one of a sender's labels to `origin` or to `labels`, or drops it. Borrows `value`. */
bool push_ingest_take_label(struct origin *origin, json_t *labels, const char *name, const char *value,
                            struct error *err);
