/* sources/pprof/scrapes.h: passes the replies of one pprof target to ingest(), and turns the outcomes into gaps and
 * into the target's state. It knows nothing of the event loop. The calls block. */
#pragma once

#include "ingest/ingest.h"
#include "ingest/target_symbolizer.h"
#include "sources/endpoint.h"

/* Arrays are indexed by enum pprof_profile, unless they say otherwise. */
struct scrapes {
    const struct target_config *target;
    struct feed *feed;
    struct target_symbolizer symbolizer;
    struct endpoint endpoints[PROFILE_COUNT];
    /* So many requests before the latest were not made, because an earlier reply was still waiting for a worker. */
    int64_t skipped_counts[PROFILE_COUNT];

    /* These are the replies that ingest() is working on, and the profile that each is of. */
    struct input inputs[PROFILE_COUNT];
    enum pprof_profile input_profiles[PROFILE_COUNT];
    size_t input_count;
};

/* Makes `feed` a scrape's. It borrows its arguments, and must not move until scrapes_release(). */
void scrapes_init(struct scrapes *scrapes, const struct target_config *target, struct feed *feed,
                  struct symbolizer *symbolizer);
/* Stores the replies of the profiles from `first` up to `end`, which were asked for together, and frees their bodies.
 * After INGEST_WANTS_SYMBOLS, which needs `symbolizer.may_ask`, it must be called again with the same range. */
enum ingest_status scrapes_store(struct scrapes *scrapes, size_t first, size_t end);
void scrapes_release(struct scrapes *scrapes);
