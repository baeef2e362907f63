/* sources/pprof/scrapes.h: turns the replies of one HTTP target into profiles, gaps and a state. Calls block. */
#pragma once

#include "config/config.h"
#include "core/files.h"
#include "ingest/delta.h"
#include "ingest/recording.h"
#include "ingest/target_symbolizer.h"
#include "remote/http_client.h"

/* What came of one request. */
struct reply {
    bool is_present;
    struct http_request request;
    struct spool body;
    int64_t asked_ms, answered_ms;
    int64_t skipped_before; /* Requests that were not made because the previous reply was still waiting its turn. */
};

/* What is remembered of one URL. */
struct endpoint {
    int failures; /* In a row. */
    const char *failure_reason;
    struct error failure;
    int64_t last_answered_ms;
    struct baseline baseline;
};

/* A reply on its way to the store. */
struct scrape {
    struct arena arena;
    struct snapshot snapshot;
    struct baseline baseline;
    struct wanted_symbols wanted;
};

/* Start with the first two members set, and `names` made ready. Arrays are indexed by enum pprof_profile; a JFR URL
 * uses the first place. */
struct scrapes {
    const struct target_config *target;
    struct feed *feed;
    struct endpoint endpoints[PROFILE_COUNT];
    struct recording recording;
    struct target_symbolizer names;
    struct scrape *round[PROFILE_COUNT]; /* Those that are decoded and not yet stored. */
};

/* Takes the replies that are present among those from `first` up to `end`. They were asked for together. Returns
 * whether the resolving job has work, which it can only if `may_ask`. */
bool scrapes_decode(struct scrapes *scrapes, struct reply *replies, size_t first, size_t end, bool may_ask);
/* Follows each scrapes_decode(), with the names that are known by then. It needs no reply's body. */
void scrapes_store(struct scrapes *scrapes, struct reply *replies);
void scrapes_release(struct scrapes *scrapes);
