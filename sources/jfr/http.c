/* sources/jfr/http.c: the source type for a JFR recording behind a URL.
 *
 * At each interval it downloads the whole recording, unless the server's ETag says that it is unchanged, and passes it
 * to ingest(). The watermarks ensure that only what is new is stored. It makes no request while a reply is being
 * stored. A request that is late loses nothing, as the next one gets the same recording, so that is no gap. */
#include <stdlib.h>

#include "core/threads.h"
#include "ingest/content.h"
#include "ingest/extra_events.h"
#include "ingest/ingest.h"
#include "sources/check.h"
#include "sources/endpoint.h"
#include "sources/jfr/check_chunk.h"
#include "sources/ticker.h"

struct downloader {
    struct source source;
    struct ticker ticker;
    struct endpoint endpoint;
    struct recording recording;
    struct slot_claim claim;
    struct health_offer offer;
    struct job store_job;
    char etag[sizeof((struct http_request *)0)->etag]; /* It is that of the reply that was stored last, or empty. */
    enum standing standing;
    bool is_stopping;
    bool is_due; /* A tick came while it was busy. */
};

static struct request_slots *slots_of(const struct downloader *downloader)
{
    return &downloader->source.context->request_slots;
}

/* If the feed is free, gives it to the store job for a reply that waits, or else offers it to the health flusher. */
static void use_feed(struct health_offer *offer)
{
    struct downloader *downloader = CONTAINER_OF(offer, struct downloader, offer);
    const struct reply *reply = downloader->endpoint.reply;

    if (downloader->store_job.is_busy || !health_offer_withdraw(offer))
        return;
    if (reply && reply->has_ended)
        jobs_start(&downloader->store_job);
    else if (!downloader->is_stopping)
        health_flusher_offer(&downloader->source.context->health_flusher, offer);
}

static void end_fetching(struct downloader *downloader)
{
    struct reply *reply = downloader->endpoint.reply;
    enum http_outcome outcome = reply->request.outcome;

    downloader->standing = outcome == HTTP_OK || outcome == HTTP_NOT_MODIFIED ? STANDING_WORKING : STANDING_FAILING;
    request_slots_note_ended(&downloader->claim);
    if (outcome != HTTP_OK) { /* There is nothing to store, so others need not wait until the feed is free. */
        spool_release(&reply->body);
        request_slots_release(slots_of(downloader), &downloader->claim);
    }
    use_feed(&downloader->offer);
}

static void on_reply(struct http_request *request)
{
    reply_note_ended(CONTAINER_OF(request, struct reply, request));
    end_fetching(request->context);
}

static void on_cut_short(struct slot_claim *claim)
{
    struct downloader *downloader = CONTAINER_OF(claim, struct downloader, claim);

    reply_cut_short(downloader->endpoint.reply);
    end_fetching(downloader);
}

static void on_slot_granted(struct slot_claim *claim)
{
    struct downloader *downloader = CONTAINER_OF(claim, struct downloader, claim);
    const struct target_config *target = downloader->source.target;
    struct reply *reply = endpoint_begin_reply(&downloader->endpoint, endpoint_request(target, target->jfr.address, 0));

    downloader->is_due = false;
    if (!reply) {
        request_slots_release(slots_of(downloader), claim);
        return;
    }
    reply->request.on_done = on_reply;
    reply->request.context = downloader;
    memcpy(reply->request.etag, downloader->etag, sizeof downloader->etag);
    if (!reply_start_request(reply, downloader->source.context->http))
        end_fetching(downloader);
}

static void start_queueing(struct downloader *downloader)
{
    downloader->is_due = false;
    if (endpoint_is_due(&downloader->endpoint))
        request_slots_claim(slots_of(downloader), &downloader->claim, 1, downloader->standing);
}

static void on_tick(struct ticker *ticker, int64_t late_ms)
{
    struct downloader *downloader = CONTAINER_OF(ticker, struct downloader, ticker);

    downloader->is_due = true;
    if (downloader->claim.state == CLAIM_IDLE && !downloader->endpoint.reply)
        start_queueing(downloader);
}

static bool ingest_reply(struct downloader *downloader)
{
    struct reply *reply = downloader->endpoint.reply;
    struct input input = {
        .source = &reply->body.source,
        .name = downloader->source.target->source,
        .received_ms = reply->answered_ms,
        .err = &reply->request.error,
        .must_be_recording = true,
        .recording = &downloader->recording,
    };

    ingest(&downloader->source.feed, &input, 1);
    return input.ok;
}

static void store_reply(struct job *job)
{
    struct downloader *downloader = CONTAINER_OF(job, struct downloader, store_job);
    struct endpoint *endpoint = &downloader->endpoint;
    struct reply *reply = endpoint->reply;
    struct feed *feed = &downloader->source.feed;
    int64_t interval_ms = downloader->source.target->interval_ms;

    if (endpoint_check_transfer(endpoint, feed, interval_ms))
        endpoint_record_outcome(endpoint, feed, interval_ms,
                                reply->request.outcome == HTTP_NOT_MODIFIED || ingest_reply(downloader));
    spool_release(&reply->body);
    /* What was not stored must be sent again. */
    snprintf(downloader->etag, sizeof downloader->etag, "%s", endpoint->failure_reason ? "" : reply->request.etag);

    if (endpoint->failure_reason)
        health_buffer_set_state(&feed->health, TARGET_DOWN, endpoint_failure(endpoint));
    else if (downloader->recording.has_refused)
        health_buffer_set_state(&feed->health, TARGET_DEGRADED, downloader->recording.refusal.message);
    else
        health_buffer_set_state(&feed->health, TARGET_UP, NULL);
    extra_events_warn(feed);
    if (!endpoint->failure_reason) /* The health flusher commits failures. */
        feed_flush(feed);
}

static void on_reply_stored(struct job *job)
{
    struct downloader *downloader = CONTAINER_OF(job, struct downloader, store_job);

    endpoint_end_reply(&downloader->endpoint, downloader->ticker.interval_ms);
    request_slots_release(slots_of(downloader), &downloader->claim);
    use_feed(&downloader->offer);
    if (downloader->is_due && !downloader->is_stopping)
        start_queueing(downloader);
}

static struct source *start(struct source_context *context, const struct target_config *target, int64_t delay_ms)
{
    struct downloader *downloader = malloc(sizeof *downloader);

    if (!downloader)
        return NULL;
    memory_count(sizeof *downloader);
    *downloader = (struct downloader){
        .claim = {on_slot_granted, on_cut_short, endpoint_patience_ms(target, 0)},
        .offer = {&downloader->source.feed, use_feed},
        .store_job = {store_reply, on_reply_stored, &context->decodings},
        .standing = STANDING_UNTRIED,
    };
    source_init(&downloader->source, context, target, jfr_decode_options(&target->jfr));
    downloader->source.feed.kind = FEED_TAIL;
    ticker_start(&downloader->ticker, context->loop, delay_ms, target->interval_ms, on_tick);
    return &downloader->source;
}

static void stop(struct source *source)
{
    struct downloader *downloader = CONTAINER_OF(source, struct downloader, source);

    ASSERT_LOOP_THREAD();
    downloader->is_stopping = true;
    uv_close((uv_handle_t *)&downloader->ticker.timer, NULL);
    if (!downloader->endpoint.reply || !downloader->endpoint.reply->has_ended) {
        endpoint_drop_reply(&downloader->endpoint);
        request_slots_release(slots_of(downloader), &downloader->claim);
    }
    use_feed(&downloader->offer);
}

static bool is_idle(const struct source *source)
{
    const struct downloader *downloader = CONTAINER_OF(source, const struct downloader, source);

    return !downloader->store_job.is_busy && !downloader->offer.is_borrowed;
}

static void destroy(struct source *source)
{
    struct downloader *downloader = CONTAINER_OF(source, struct downloader, source);

    assert(downloader->is_stopping && is_idle(source));
    endpoint_release(&downloader->endpoint);
    recording_release(&downloader->recording);
    feed_release(&source->feed);
    memory_count(-(ptrdiff_t)sizeof *downloader);
    free(downloader);
}

static bool validate(struct target_config *target, struct arena *arena, struct error *err)
{
    struct url url;

    if (!url_parse(target->jfr.address, arena, &url, err))
        return error_wrap(err, "jfr");
    target->jfr.address = url.whole;
    target_set_url(target, &url, arena);
    jfr_set_defaults(target);
    return true;
}

static bool describe_recording(const struct byte_source *body, void *unused, struct error *err)
{
    struct content content;
    bool ok = content_open(&content, body, INTERACTIVE_JOB_BYTES, err) &&
              (content.format == FORMAT_JFR || error_set(err, ERROR_INPUT, "it is not a JFR recording"));

    if (ok)
        check_say("recording: ok, %s", size_label((int64_t)content.source->size).text);
    if (ok && !jfr_check_first_chunk("its first chunk", content.source, &(struct jfr_finding){0}, err))
        check_say("%s", err->message);
    content_close(&content);
    return ok;
}

static bool check(const struct target_config *target)
{
    struct http_request request = endpoint_request(target, target->jfr.address, 0);
    bool ok = check_request("recording", &request, describe_recording, NULL);

    if (!ok)
        check_advise_on_request(&request);
    return ok;
}

const struct source_type jfr_http_source = {
    .keys = jfr_keys,
    .accepts = url_has_scheme,
    .validate = validate,
    .check = check,
    .start = start,
    .stop = stop,
    .is_idle = is_idle,
    .destroy = destroy,
    .is_staggered = true,
};
