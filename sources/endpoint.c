/* sources/endpoint.c: turns the outcomes of a URL's requests into gaps and into backoff.
 *
 * A failure makes a gap from the previous answer to this one, so a run of failures makes one gap that keeps growing.
 * The first success after it stretches the gap up to its own request, which covers the wait for the retry. */
#include "sources/endpoint.h"

#include <stdlib.h>

#include "core/threads.h"

/* A body that is larger goes to a temporary file. */
#define BODY_MEMORY_BYTES (256 * KIB)
/* A URL that keeps failing is retried after at most four intervals, or after 30 seconds if that is sooner. It is never
 * asked more often than once in each interval. */
#define BACKOFF_MAX_TICKS 4
#define BACKOFF_MAX_MS (30 * SECOND_MS)
/* A request is not cut short until the target's interval divided by this has passed, within the two bounds below. So
 * all targets can be tried in one interval, even if dozens of times as many requests hang as there are slots. */
#define PATIENCE_DIVISOR 60
#define LEAST_PATIENCE_MS 100
#define MOST_PATIENCE_MS SECOND_MS

struct http_request endpoint_request(const struct target_config *target, const char *url, int64_t duration_ms)
{
    return (struct http_request){
        .url = url,
        .settings = &target->http,
        .timeout_ms = target->timeout_ms + duration_ms,
        .max_bytes = target->max_response_bytes,
        .limit_name = "max_response_size",
    };
}

int64_t endpoint_patience_ms(const struct target_config *target, int64_t duration_ms)
{
    return duration_ms + MIN(MAX(target->interval_ms / PATIENCE_DIVISOR, LEAST_PATIENCE_MS), MOST_PATIENCE_MS);
}

/* `message` may be NULL. The copy is only as long as it must be, because thousands of targets may be down. */
static void set_failure_message(struct endpoint *endpoint, const char *message)
{
    if (endpoint->failure_message)
        memory_count(-(ptrdiff_t)strlen(endpoint->failure_message));
    free(endpoint->failure_message);
    endpoint->failure_message = message ? strdup(message) : NULL;
    if (endpoint->failure_message)
        memory_count((ptrdiff_t)strlen(endpoint->failure_message));
}

const char *endpoint_failure(const struct endpoint *endpoint)
{
    return endpoint->failure_message ? endpoint->failure_message : "out of memory";
}

static void free_reply(struct endpoint *endpoint)
{
    if (endpoint->reply)
        spool_release(&endpoint->reply->body);
    free(endpoint->reply);
    endpoint->reply = NULL;
}

void endpoint_release(struct endpoint *endpoint)
{
    free_reply(endpoint);
    set_failure_message(endpoint, NULL);
}

bool endpoint_is_due(struct endpoint *endpoint)
{
    ASSERT_LOOP_THREAD();
    if (!endpoint->ticks_to_skip)
        return true;
    endpoint->ticks_to_skip--;
    return false;
}

struct reply *endpoint_begin_reply(struct endpoint *endpoint, struct http_request request)
{
    struct reply *reply = malloc(sizeof *reply);

    assert(!endpoint->reply);
    if (!reply)
        return NULL;
    *reply = (struct reply){endpoint, request, .asked_ms = time_now_ms(), .asked_boot_ms = time_since_boot_ms()};
    spool_init(&reply->body, BODY_MEMORY_BYTES);
    reply->request.body = &reply->body.sink;
    endpoint->reply = reply;
    return reply;
}

void reply_note_ended(struct reply *reply)
{
    reply->has_ended = true;
    reply->body_bytes = reply->body.source.size;
    reply->answered_ms = time_now_ms();
}

bool reply_start_request(struct reply *reply, struct http_client *client)
{
    if (http_start(client, &reply->request))
        return true;
    reply_note_ended(reply);
    return false;
}

void reply_cut_short(struct reply *reply)
{
    assert(!reply->has_ended);
    http_cancel(&reply->request);
    reply->request.outcome = HTTP_TIMEOUT;
    error_format(&reply->request.error, ERROR_SYSTEM,
                 "timed out early: no prompt answer came, and other requests were waiting for a slot");
    reply_note_ended(reply);
}

void endpoint_drop_reply(struct endpoint *endpoint)
{
    ASSERT_LOOP_THREAD();
    if (endpoint->reply && !endpoint->reply->has_ended)
        http_cancel(&endpoint->reply->request);
    free_reply(endpoint);
}

void endpoint_end_reply(struct endpoint *endpoint, int64_t interval_ms)
{
    endpoint_drop_reply(endpoint);
    endpoint->ticks_to_skip = MAX(endpoint->backoff.wait_ms / interval_ms - 1, 0);
}

/* A process that cannot be reached loses all of its events, not only those of this URL. */
static const char *event_of_gap(const struct endpoint *endpoint, const char *reason)
{
    return strcmp(reason, GAP_UNREACHABLE) == 0 ? NULL : endpoint->event;
}

static void record_failure(struct endpoint *endpoint, struct feed *feed, int64_t interval_ms, const char *reason)
{
    const char *event = event_of_gap(endpoint, reason);
    const struct reply *reply = endpoint->reply;
    struct error failure = reply->request.error;

    if (event)
        error_wrap(&failure, "%s", endpoint->name);
    endpoint->failure_reason = reason;
    set_failure_message(endpoint, failure.message);
    health_buffer_add_gap(&feed->health,
                          (struct gap){.start_ms = endpoint->last_answered_ms ? endpoint->last_answered_ms
                                                                              : reply->asked_ms - reply->late_ms,
                                       .end_ms = reply->answered_ms,
                                       .event = event,
                                       .reason = reason,
                                       .count = 1,
                                       .detail = endpoint_failure(endpoint)});
    feed->failures++;
    backoff_fail(&endpoint->backoff, interval_ms, MIN(BACKOFF_MAX_TICKS * interval_ms, BACKOFF_MAX_MS));
    endpoint->last_answered_ms = reply->answered_ms;
}

void endpoint_extend_failure(const struct endpoint *endpoint, struct feed *feed, int64_t until_ms)
{
    if (endpoint->failure_reason)
        health_buffer_add_gap(&feed->health, (struct gap){.start_ms = endpoint->last_answered_ms,
                                                          .end_ms = until_ms,
                                                          .event = event_of_gap(endpoint, endpoint->failure_reason),
                                                          .reason = endpoint->failure_reason,
                                                          .detail = endpoint_failure(endpoint)});
}

static void record_success(struct endpoint *endpoint, struct feed *feed)
{
    const struct reply *reply = endpoint->reply;

    endpoint_extend_failure(endpoint, feed, reply->asked_ms);
    endpoint->failure_reason = NULL;
    set_failure_message(endpoint, NULL);
    endpoint->backoff = (struct backoff){0};
    endpoint->last_answered_ms = reply->answered_ms;
    health_buffer_set_success(&feed->health, reply->answered_ms);
}

bool endpoint_check_transfer(struct endpoint *endpoint, struct feed *feed, int64_t interval_ms)
{
    static const char *const reasons[] = {
        [HTTP_UNREACHABLE] = GAP_UNREACHABLE,   [HTTP_TIMEOUT] = GAP_TIMEOUT,
        [HTTP_BAD_STATUS] = GAP_HTTP_ERROR,     [HTTP_TOO_LARGE] = GAP_TOO_LARGE,
        [HTTP_SINK_FAILED] = GAP_STORAGE_ERROR, [HTTP_NO_SECRET] = GAP_UNREADABLE,
    };
    const char *reason = reasons[endpoint->reply->request.outcome];

    assert(endpoint->reply->has_ended);
    feed->tries++;
    if (reason)
        record_failure(endpoint, feed, interval_ms, reason);
    return !reason;
}

void endpoint_record_outcome(struct endpoint *endpoint, struct feed *feed, int64_t interval_ms, bool ok)
{
    const struct error *err = &endpoint->reply->request.error;

    if (ok)
        record_success(endpoint, feed);
    else if (error_is_about_input(err))
        record_failure(endpoint, feed, interval_ms, GAP_BAD_INPUT);
    else
        record_failure(endpoint, feed, interval_ms, err->kind == ERROR_MEMORY ? GAP_OVERLOAD : GAP_STORAGE_ERROR);
}
