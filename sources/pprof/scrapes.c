/* sources/pprof/scrapes.c: the worker's half of a pprof source. Replies that have a body become inputs, and go to
 * ingest() together. Afterwards each URL's outcome is recorded, and the target's state follows from all of them. */
#include "sources/pprof/scrapes.h"

#include <assert.h>
#include <stdlib.h>

/* A gap in a profile is recorded under this event. */
static const char *const events[PROFILE_COUNT] = {
    [PROFILE_CPU] = EVENT_CPU,         [PROFILE_HEAP] = EVENT_HEAP,   [PROFILE_GOROUTINE] = EVENT_GOROUTINE,
    [PROFILE_MUTEX] = EVENT_LOCK,      [PROFILE_BLOCK] = EVENT_BLOCK, [PROFILE_GROWTH] = EVENT_GROWTH,
    [PROFILE_CONTENTION] = EVENT_LOCK,
};

void scrapes_init(struct scrapes *scrapes, const struct target_config *target, struct feed *feed,
                  struct symbolizer *symbolizer)
{
    *scrapes = (struct scrapes){.target = target, .feed = feed};
    target_symbolizer_init(&scrapes->symbolizer, feed, symbolizer, &target->pprof.symbol_endpoint, &target->http);
    feed->kind = FEED_SCRAPE;
    feed->subtracts_counters = true;
    feed->target_symbolizer = &scrapes->symbolizer;
    for (size_t profile = 0; profile < PROFILE_COUNT; profile++)
        scrapes->endpoints[profile] = (struct endpoint){pprof_profile_names[profile], events[profile]};
}

void scrapes_release(struct scrapes *scrapes)
{
    for (size_t profile = 0; profile < PROFILE_COUNT; profile++)
        endpoint_release(&scrapes->endpoints[profile]);
    target_symbolizer_release(&scrapes->symbolizer);
}

/* Adds the reply to the inputs, unless its transfer has failed. `options` must last through the next ingest(). */
static void add_input(struct scrapes *scrapes, enum pprof_profile profile, struct decode_options *options)
{
    const struct target_config *target = scrapes->target;
    struct endpoint *endpoint = &scrapes->endpoints[profile];
    struct reply *reply = endpoint->reply;
    int64_t due_ms = reply->asked_ms - reply->late_ms;

    scrapes->feed->read_bytes += reply->body_bytes;
    /* A target's first scrape comes up to an interval after the daemon starts. With a count of 0, this only stretches
     * the gap for the time that the daemon was not running, if there is one. */
    if (!endpoint->last_answered_ms)
        health_buffer_add_gap(&scrapes->feed->health,
                              (struct gap){due_ms, due_ms, .reason = GAP_NOT_RUNNING, .detail = "",
                                           .slack_ms = target->interval_ms + SECOND_MS});
    if (!endpoint_check_transfer(endpoint, scrapes->feed, target->interval_ms)) {
        if (reply->request.outcome == HTTP_UNREACHABLE)
            target_symbolizer_note_absence(&scrapes->symbolizer);
        return;
    }
    if (!scrapes->inputs)
        scrapes->inputs = calloc(PROFILE_COUNT, sizeof *scrapes->inputs);
    if (!scrapes->inputs) {
        error_format(&reply->request.error, ERROR_SYSTEM, "out of memory");
        endpoint_record_outcome(endpoint, scrapes->feed, target->interval_ms, false);
        return;
    }
    *options = scrapes->feed->options;
    options->contention_is_block = profile == PROFILE_BLOCK;
    options->contention_duration_ms = target->pprof.durations_ms[profile];
    scrapes->input_profiles[scrapes->input_count] = profile;
    scrapes->inputs[scrapes->input_count++] = (struct input){
        .source = &reply->body.source,
        .name = target->source,
        .received_ms = reply->answered_ms,
        .err = &reply->request.error,
        .options = options,
        .claims = {target->pprof.serves_deltas[profile] ? COUNTERS_SINCE_LAST_REQUEST : COUNTERS_UNSTATED},
        .counters = profile == PROFILE_CPU ? NULL : endpoint->name,
        .counters_event = profile == PROFILE_HEAP ? EVENT_ALLOC : endpoint->event, /* The heap itself is a gauge. */
        .interval_ms = target->interval_ms,
        .default_duration_ms = profile == PROFILE_CPU ? target->pprof.cpu_duration_ms : 0,
        .follows_gap = endpoint->failure_reason || reply->follows_gap,
    };
}

void scrapes_record_pause(struct scrapes *scrapes, const struct missed_scrapes *missed)
{
    int64_t start_ms = missed->span.from_ms, last_tick_ms = start_ms - scrapes->target->interval_ms;

    /* The data ends with the answers to the last tick. */
    for (size_t profile = 0; profile < PROFILE_COUNT; profile++)
        if (scrapes->endpoints[profile].last_answered_ms >= last_tick_ms)
            start_ms = MIN(start_ms, scrapes->endpoints[profile].last_answered_ms);
    health_buffer_add_gap(&scrapes->feed->health,
                          (struct gap){start_ms, missed->span.to_ms, .reason = GAP_NOT_RUNNING,
                                       .count = MAX(missed->count, 1), .detail = missed->detail});
    scrapes->feed->health.has_news = true; /* Each pause is an incident of its own, even in a long outage. */
}

void scrapes_record_overload(struct scrapes *scrapes, size_t first, size_t end, const struct missed_scrapes *missed)
{
    bool is_untried = strcmp(scrapes->feed->health.state, TARGET_STARTING) == 0;

    for (size_t profile = first; profile < end; profile++) {
        const struct endpoint *endpoint = &scrapes->endpoints[profile];
        /* The gap of a failure covers the time until the next answer. */
        if (!scrapes->target->pprof.urls[profile] || endpoint->failure_reason)
            continue;
        health_buffer_add_gap(
            &scrapes->feed->health,
            (struct gap){.start_ms = endpoint->last_answered_ms ? endpoint->last_answered_ms : missed->span.from_ms,
                         .end_ms = missed->span.to_ms,
                         .event = is_untried ? NULL : endpoint->event,
                         .reason = GAP_OVERLOAD,
                         .count = missed->count,
                         .detail = missed->detail,
                         .slack_ms = scrapes->target->interval_ms + OVERLOAD_SLACK_MS});
    }
}

/* The target is up if no URL fails, down if none works, and otherwise degraded. */
static void update_state(struct scrapes *scrapes)
{
    const struct endpoint *latest_failing = NULL;
    bool any_works = false;

    for (size_t profile = 0; profile < PROFILE_COUNT; profile++) {
        const struct endpoint *endpoint = &scrapes->endpoints[profile];
        if (!endpoint->failure_reason)
            any_works |= endpoint->last_answered_ms != 0;
        else if (!latest_failing || endpoint->last_answered_ms > latest_failing->last_answered_ms)
            latest_failing = endpoint;
    }
    if (latest_failing)
        health_buffer_set_state(&scrapes->feed->health, any_works ? TARGET_DEGRADED : TARGET_DOWN,
                                endpoint_failure(latest_failing));
    else
        health_buffer_set_state(&scrapes->feed->health, TARGET_UP, NULL);
}

enum ingest_status scrapes_store(struct scrapes *scrapes, size_t first, size_t end)
{
    struct decode_options options[PROFILE_COUNT];
    bool is_second_call = scrapes->input_count > 0, has_stored = false;

    assert(first <= end && end <= PROFILE_COUNT);
    for (size_t profile = first; profile < end && !is_second_call; profile++)
        if (scrapes->endpoints[profile].reply)
            add_input(scrapes, profile, &options[profile]);
    enum ingest_status status =
        scrapes->input_count ? ingest(scrapes->feed, scrapes->inputs, scrapes->input_count) : INGEST_DONE;
    for (size_t profile = first; profile < end; profile++)
        if (scrapes->endpoints[profile].reply)
            spool_release(&scrapes->endpoints[profile].reply->body);
    for (size_t i = 0; i < scrapes->input_count; i++)
        scrapes->inputs[i].options = NULL; /* They are on this stack, and only decoding needs them. */
    if (status != INGEST_DONE)
        return status;

    for (size_t i = 0; i < scrapes->input_count; i++) {
        enum pprof_profile profile = scrapes->input_profiles[i];
        const struct reply *reply = scrapes->endpoints[profile].reply;
        has_stored |= scrapes->inputs[i].ok;
        if (scrapes->inputs[i].ok && reply->late_ms) /* Otherwise the gap of its failure covers the wait. */
            scrapes_record_overload(scrapes, profile, profile + 1,
                                    &(struct missed_scrapes){{reply->asked_ms - reply->late_ms, reply->asked_ms},
                                                             reply->delayed_count,
                                                             NO_SLOT_DETAIL});
        endpoint_record_outcome(&scrapes->endpoints[profile], scrapes->feed, scrapes->target->interval_ms,
                                scrapes->inputs[i].ok);
    }
    free(scrapes->inputs);
    scrapes->inputs = NULL;
    scrapes->input_count = 0;
    update_state(scrapes);
    if (has_stored)
        feed_flush(scrapes->feed);
    return INGEST_DONE;
}
