/* exchange/pyroscope/pushes.h: reads the two kinds of push, and hands their profiles to the intake. Calls block.
 *
 * A sender forgets what is acknowledged, so a push succeeds only once it would outlast a power cut. */
#pragma once

#include "exchange/push_ingest.h"
#include "exchange/pyroscope/codec.h"

/* The parameters of /ingest. Any may be NULL. */
struct ingest_parameters {
    const char *name, *from, *until, *format, *sample_rate, *units;
};

struct push {
    struct push_ingest *push_ingest;
    struct arena *arena;
    const char *peer; /* The instance of what names none. */
    struct pushed_profile
        pushed_profile; /* The latest, or after a failure the one that failed. Its service may be NULL. */
};

/* `type_config` is the JSON of that part, or empty. */
bool pyroscope_ingest(struct push *push, const struct ingest_parameters *parameters, const struct byte_source *body,
                 struct bytes type_config, struct error *err);
/* A profile that is refused does not stop the others. */
bool push_series(struct push *push, const Pyro__PushRequest *request, struct error *err);
