/* daemon/scrapes.h: turns the replies of one HTTP target into profiles, gaps and a state. Calls block. */
#pragma once

#include "config/config.h"
#include "daemon/files.h"
#include "daemon/recording.h"
#include "decoders/delta.h"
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

/* Start with the first two members set. Arrays are indexed by enum pprof_profile; a JFR URL uses the first place. */
struct scrapes {
    const struct target_config *target;
    struct feed *feed;
    struct endpoint endpoints[PROFILE_COUNT];
    struct recording recording;
};

/* Takes the replies that are present among those from `first` up to `end`. They were asked for together. */
void scrapes_take(struct scrapes *scrapes, struct reply *replies, size_t first, size_t end);
void scrapes_release(struct scrapes *scrapes);
