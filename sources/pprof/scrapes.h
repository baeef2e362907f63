/* sources/pprof/scrapes.h: passes the replies of one pprof target to ingest(), and turns the outcomes into gaps and
 * into the target's state. It knows nothing of the event loop. The calls block. */
#pragma once

#include "ingest/ingest.h"
#include "ingest/target_symbolizer.h"
#include "sources/endpoint.h"

/* Scrapes that were not made, or were made late, through no fault of the target's. All zeros means none. */
struct missed_scrapes {
    struct time_range span; /* It begins when the first of them was due. */
    int64_t count;
    const char *detail; /* It is a constant. */
};

#define NO_SLOT_DETAIL "scrapes were late or skipped, because too many requests were in flight"

/* Arrays are indexed by enum pprof_profile, unless they say otherwise. */
struct scrapes {
    const struct target_config *target;
    struct feed *feed;
    struct target_symbolizer symbolizer;
    struct endpoint endpoints[PROFILE_COUNT];

    /* These are the replies that ingest() is working on, and the profile that each is of. */
    struct input *inputs; /* It is NULL while there are none. */
    enum pprof_profile input_profiles[PROFILE_COUNT];
    size_t input_count;
};

/* Sets `feed` up for scraping. It borrows its arguments, and `scrapes` must not move until scrapes_release(). */
void scrapes_init(struct scrapes *scrapes, const struct target_config *target, struct feed *feed,
                  struct symbolizer *symbolizer);
/* Stores the replies of the profiles from `first` up to `end`, which were asked for together, and frees their bodies.
 * After INGEST_WANTS_SYMBOLS, which needs `symbolizer.may_ask`, it must be called again with the same range. If no
 * reply could be stored, the gaps and the target's state stay in the feed's health buffer, for the caller to commit. It
 * does not block if no reply has a body. */
enum ingest_status scrapes_store(struct scrapes *scrapes, size_t first, size_t end);
/* These two only add to the feed's health buffer, so they do not block. The first is for a time in which the daemon did
 * not run, and the second for one in which it was too busy for the profiles from `first` up to `end`. */
void scrapes_record_pause(struct scrapes *scrapes, const struct missed_scrapes *missed);
void scrapes_record_overload(struct scrapes *scrapes, size_t first, size_t end, const struct missed_scrapes *missed);
void scrapes_release(struct scrapes *scrapes);
