/* sources/endpoint.h: what the sources that poll over HTTP share: a URL with its latest reply and its failures.
 *
 * An endpoint passes back and forth between two threads. The loop thread makes the request. A worker then stores the
 * reply and records the outcome, and only after that may the loop thread make the next request. */
#pragma once

#include "core/backoff.h"
#include "core/files.h"
#include "sources/source.h"

/* One request and what came of it. It is large, so it exists only from the request until its outcome is recorded. */
struct reply {
    struct endpoint *endpoint;
    struct http_request request;
    struct spool body;
    bool has_ended; /* The request has ended, well or badly. */
    uint64_t body_bytes;
    int64_t asked_ms, answered_ms;
    int64_t asked_boot_ms; /* This is by time_since_boot_ms(). */

    /* The owner may set these. */
    bool follows_gap;      /* An earlier request was skipped, or this one was late. */
    int64_t late_ms;       /* This is its wait for a slot, or 0 if that was too short to be a gap. */
    int64_t delayed_count; /* This counts the scrapes that the wait has cost and that are in no gap yet. */
};

/* Start with all zeros, apart from the first two members. It must not move until endpoint_release(). */
struct endpoint {
    const char *name;    /* It starts the messages of failures that concern only `event`. */
    const char *event;   /* Its gaps are for this event, or for all if it is NULL. */
    struct reply *reply; /* It is NULL between requests. */

    /* These describe the requests whose outcomes are recorded. */
    int64_t last_answered_ms;   /* It is 0 until one has ended. */
    const char *failure_reason; /* This is the reason of its gap if the last one failed, and otherwise NULL. */
    char *failure_message;      /* Read it through endpoint_failure(). */
    struct backoff backoff;
    int64_t ticks_to_skip; /* This is the backoff in intervals. Only the loop thread uses it. */
};

/* The request for `url` with the target's settings. It lets the server take `duration_ms` on top of the timeout. */
struct http_request endpoint_request(const struct target_config *target, const char *url, int64_t duration_ms);
/* Returns the `patience_ms` for the target's slot claims. `duration_ms` is the shortest time for which any of its URLs
 * asks it to profile. */
int64_t endpoint_patience_ms(const struct target_config *target, int64_t duration_ms);
/* No request may be under way. */
void endpoint_release(struct endpoint *endpoint);
/* Says why the last request failed. */
const char *endpoint_failure(const struct endpoint *endpoint);

/* These are for the loop thread. */

/* Call this once for each tick. It returns false while the endpoint is backing off. */
bool endpoint_is_due(struct endpoint *endpoint);
/* Gives the endpoint an empty reply to `request`, and returns it. Returns NULL if memory runs out. */
struct reply *endpoint_begin_reply(struct endpoint *endpoint, struct http_request request);
/* Makes the request. Returns whether its `on_done` will be called. If not, it has failed at once, and has ended. */
bool reply_start_request(struct reply *reply, struct http_client *client);
/* Records that the request has ended. Call it from the request's `on_done`. */
void reply_note_ended(struct reply *reply);
/* Ends a request that is under way as a timeout, because its slot is needed. */
void reply_cut_short(struct reply *reply);
/* Frees the reply, if there is one, and cancels its request if that is under way. */
void endpoint_drop_reply(struct endpoint *endpoint);
/* Once the outcome is recorded: frees the reply, and makes the endpoint ready for the next tick. */
void endpoint_end_reply(struct endpoint *endpoint, int64_t interval_ms);

/* The remaining functions are for whichever thread is using the feed, and do not block. This one returns false, with
 * the failure recorded, if the request got no body. */
bool endpoint_check_transfer(struct endpoint *endpoint, struct feed *feed, int64_t interval_ms);
/* Records the outcome of ingest() for a reply that had a body. The reason for a failure is in the request's `error`. */
void endpoint_record_outcome(struct endpoint *endpoint, struct feed *feed, int64_t interval_ms, bool ok);
/* If the last request failed, lengthens its gap up to `until_ms`, which covers the wait for the retry. */
void endpoint_extend_failure(const struct endpoint *endpoint, struct feed *feed, int64_t until_ms);
