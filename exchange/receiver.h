/* exchange/receiver.h: accepts pushed profiles over HTTP, within the limits of the `push` settings, and stores them.
 *
 * It knows no wire protocol: a row of exchange/protocols.h decodes each request. The receiver_* functions are for the
 * loop thread. The push_* functions are for a protocol's `decode`, which runs on a worker, and they block. */
#pragma once

#include <pthread.h>

#include "core/background_job.h"
#include "core/labels.h"
#include "decoders/format.h"
#include "exchange/settings.h"
#include "ingest/kinds.h"
#include "ingest/pipeline.h"

#define RECEIVER_MAX_HELD_REFUSALS 16
/* Pyroscope and OpenTelemetry both give this name to a service that has none. */
#define UNKNOWN_SERVICE "unknown_service"

struct server;

/* The refused pushes of one service that have not been stored as a gap yet. */
struct refusal {
    char service[LABEL_VALUE_MAX_BYTES + 1];
    struct error cause; /* This is the cause of the latest one. */
    struct time_range range;
    int64_t count;
};

struct held_refusals {
    struct refusal items[RECEIVER_MAX_HELD_REFUSALS];
    size_t count;
};

struct receiver {
    const struct push_config *config;
    struct pipeline *pipeline;

    /* Only the loop thread uses these. */
    struct job_queue queue;
    struct background_job refusal_writer;
    double allowance_bytes; /* This is the token bucket for push.max_rate. */
    int64_t allowance_ms;   /* The bucket was last filled at this time, by the monotonic clock. */
    uint64_t accepted_count, accepted_bytes, refused_count;

    /* The mutex guards all members after it. */
    pthread_mutex_t mutex;
    struct held_refusals refusals;
    struct arena series_arena;
    TABLE(uint64_t) series; /* It has a hash of each series that was pushed to in `series_hour`. */
    int64_t series_hour;
};

/* Borrows its arguments. After this, the push_* functions work even without a loop. */
void receiver_init(struct receiver *receiver, const struct push_config *config, struct pipeline *pipeline);
/* The receiver must outlive the loop of `background_jobs`. */
void receiver_start(struct receiver *receiver, struct job_queue *background_jobs);
/* Adds a route for each push protocol. If `receiver` is NULL, the routes answer that pushes are not enabled. Otherwise
 * it must be started before the loop runs. */
void receiver_add_routes(struct server *server, struct receiver *receiver);
/* These two accept a receiver that is all zeros. The second blocks, and is for after the loop has ended. */
void receiver_stop(struct receiver *receiver);
void receiver_release(struct receiver *receiver);

/* One profile, and what its sender says about it. */
struct pushed_profile {
    const struct byte_source *source;
    struct origin origin;
    struct decode_options options;
    struct claims claims;
    const char *session;       /* It is the id that the SDK has given its process, or NULL. */
    int64_t from_ms, until_ms; /* Each is 0 if the sender did not give it. */
    bool has_relative_time;    /* One of those two was counted back from now. */
    const char *id;            /* It is the id that the sender has given this one profile, or NULL. */
    uint64_t description_hash; /* push_describe() adds to this. */
    enum format format;        /* If this is set, the bytes are read as that, whatever they look like. */
    size_t max_profiles;       /* Unless this is 0, it limits the number of profiles in an OTLP request. */
    bool is_over_series_limit; /* push_store() sets this if push.max_series is why it failed. */
};

/* The work on the profiles of one request. Start with the first three members set. */
struct push {
    struct receiver *receiver;
    struct arena *arena; /* It lasts until the reply has been sent. */
    const char *peer;    /* The sender's address is the instance of a profile that names none. */
    /* The protocol fills this in for each profile. After a failure it describes the profile that failed, and its
     * service is NULL if the request did not get as far as naming one. */
    struct pushed_profile profile;
    bool is_synced; /* push_sync() has succeeded since the last push_store(). */

    /* An OTLP request has many profiles, and some may be refused while others are stored. push_store() then succeeds,
     * and sets these. */
    size_t refused_count;
    struct held_refusals *refusals; /* It lives in `arena`, and is NULL if none was refused. */
    const char *warning;            /* Unless it is NULL, it says what was left out of a stored profile. */
};

/* Notes a label or a parameter that is not stored. Two profiles that differ in one are not repeats of each other. The
 * order of the calls does not matter, and a `value` of NULL is ignored. */
void push_describe(struct pushed_profile *profile, const char *name, const char *value);
/* Stores `push->profile`, unless it is a repeat, and returns when that is committed. */
bool push_store(struct push *push, struct error *err);
/* Returns when all that is committed would outlast a power cut. A sender forgets what is acknowledged, so no push may
 * succeed without this. */
bool push_sync(struct push *push, struct error *err);
