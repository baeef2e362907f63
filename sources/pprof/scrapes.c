#include "sources/pprof/scrapes.h"

#include <stdio.h>
#include <stdlib.h>

#include "ingest/content.h"

/* NULL where a failure concerns more than one event. */
static const char *event_of_failure(const struct scrapes *scrapes, size_t profile, const char *reason)
{
    static const char *const events[PROFILE_COUNT] = {EVENT_CPU,   EVENT_HEAP,   EVENT_GOROUTINE, EVENT_LOCK,
                                                      EVENT_BLOCK, EVENT_GROWTH, EVENT_LOCK};
    bool is_of_all = strcmp(reason, GAP_UNREACHABLE) == 0 || strcmp(reason, GAP_NOT_RUNNING) == 0;

    return scrapes->target->jfr_url || is_of_all ? NULL : events[profile];
}

static void note_failure(struct scrapes *scrapes, size_t profile, struct reply *reply, const char *reason,
                         struct error cause)
{
    struct endpoint *endpoint = &scrapes->endpoints[profile];
    const char *event = event_of_failure(scrapes, profile, reason);

    if (strcmp(reason, GAP_UNREACHABLE) == 0)
        target_symbolizer_note_absence(&scrapes->names);
    if (event)
        error_wrap(&cause, "%s", pprof_profile_names[profile]);
    health_buffer_add_gap(
        &scrapes->feed->health,
        (struct gap){.start_ms = endpoint->last_answered_ms ? endpoint->last_answered_ms : reply->asked_ms,
                     .end_ms = reply->answered_ms,
                     .event = event,
                     .reason = reason,
                     .count = 1,
                     .detail = cause.message});
    scrapes->feed->failures++;
    endpoint->failures += endpoint->failures < INT_MAX;
    endpoint->failure_reason = reason;
    endpoint->failure = cause;
    endpoint->last_answered_ms = reply->answered_ms;
    reply->request.etag[0] = '\0'; /* What was not stored must be sent again. */
}

/* Under overload scrapes are late, and yet it is one incident. */
static int64_t overload_slack_ms(const struct scrapes *scrapes)
{
    return scrapes->target->interval_ms + MINUTE_MS;
}

static void note_success(struct scrapes *scrapes, size_t profile, const struct reply *reply)
{
    struct endpoint *endpoint = &scrapes->endpoints[profile];
    struct gap until_now = {.start_ms = endpoint->last_answered_ms, .end_ms = reply->asked_ms};

    if (endpoint->failures) { /* The gap lasted through the wait for this try. */
        until_now.reason = endpoint->failure_reason;
        until_now.detail = endpoint->failure.message;
    } else if (reply->skipped_before && !scrapes->target->jfr_url) {
        until_now.reason = GAP_OVERLOAD;
        until_now.count = reply->skipped_before;
        until_now.slack_ms = overload_slack_ms(scrapes);
        until_now.detail = "scrapes were skipped while an earlier one waited to be decoded and stored";
    } else if (!endpoint->last_answered_ms && !scrapes->target->jfr_url) { /* Its turn came up to an interval late. */
        until_now = (struct gap){reply->asked_ms, reply->asked_ms, .reason = GAP_NOT_RUNNING, .detail = "",
                                 .slack_ms = scrapes->target->interval_ms + SECOND_MS};
    }
    if (until_now.reason) {
        until_now.event = event_of_failure(scrapes, profile, until_now.reason);
        health_buffer_add_gap(&scrapes->feed->health, until_now);
    }
    endpoint->failures = 0;
    endpoint->last_answered_ms = reply->answered_ms;
    health_buffer_set_success(&scrapes->feed->health, reply->answered_ms);
}

static const char *reason_of_error(const struct error *err)
{
    return error_is_about_input(err) ? GAP_BAD_INPUT : err->kind == ERROR_MEMORY ? GAP_OVERLOAD : GAP_STORAGE_ERROR;
}

/* False, with the failure noted, if the request got no body. */
static bool check_transfer(struct scrapes *scrapes, size_t profile, struct reply *reply)
{
    static const char *const reasons[] = {
        [HTTP_UNREACHABLE] = GAP_UNREACHABLE,   [HTTP_TIMEOUT] = GAP_TIMEOUT,
        [HTTP_BAD_STATUS] = GAP_HTTP_ERROR,     [HTTP_TOO_LARGE] = GAP_TOO_LARGE,
        [HTTP_SINK_FAILED] = GAP_STORAGE_ERROR, [HTTP_NO_SECRET] = GAP_UNREADABLE,
    };
    const char *reason = reasons[reply->request.outcome];

    scrapes->feed->tries++;
    scrapes->feed->read_bytes += scrapes->target->jfr_url ? 0 : reply->body.source.size;
    if (reason)
        note_failure(scrapes, profile, reply, reason, reply->request.error);
    return !reason;
}

static bool read_recording(struct scrapes *scrapes, const struct reply *reply, struct error *err)
{
    struct recording *recording = &scrapes->recording;
    struct content content;
    bool ok = content_open(&content, &reply->body.source, scrapes->feed->pipeline->job_bytes, err);
    struct recording_view view = {scrapes->target->source, content.source, reply->answered_ms, 0};

    if (ok && content.format != FORMAT_JFR)
        ok = error_set(err, ERROR_INPUT, "offset 0: not a JFR recording");
    ok = ok && recording_resume(recording, scrapes->feed, &view, err);
    while (ok && recording->state == RECORDING_HAS_MORE && !scrapes->feed->pipeline->cancelled)
        ok = recording_read_chunk(recording, scrapes->feed, &view, err);
    content_close(&content);
    return ok;
}

static void take_recording(struct scrapes *scrapes, struct reply *reply)
{
    struct error err;

    if (!check_transfer(scrapes, 0, reply))
        return;
    if (reply->request.outcome == HTTP_NOT_MODIFIED || read_recording(scrapes, reply, &err))
        note_success(scrapes, 0, reply);
    else
        note_failure(scrapes, 0, reply, reason_of_error(&err), err);
}

static bool decode(const struct scrapes *scrapes, size_t profile, const struct reply *reply, struct scrape *scrape,
                   struct error *err)
{
    struct decode_options options = scrapes->feed->options;
    struct content content;

    options.contention_is_block = profile == PROFILE_BLOCK;
    options.contention_duration_ms = scrapes->target->durations_ms[profile];
    scrape->arena.limit_bytes = scrapes->feed->pipeline->job_bytes;
    bool ok =
        content_open(&content, &reply->body.source, scrape->arena.limit_bytes, err) &&
        content_read_snapshot(&content, &options, &scrapes->feed->origin, &scrape->arena, &scrape->snapshot, NULL, err);
    content_close(&content);
    if (!ok)
        return false;
    if (profile == PROFILE_CPU && !scrape->snapshot.duration_ms)
        scrape->snapshot.duration_ms = scrapes->target->cpu_duration_ms;
    /* Times are by our clock. The target's may be wrong, and would set it apart from its neighbours. */
    scrape->snapshot.end_ms = reply->answered_ms;
    return profile == PROFILE_CPU || baseline_take(&scrape->baseline, &scrape->snapshot, err);
}

static void drop_baseline(struct scrapes *scrapes, size_t profile)
{
    struct baseline *baseline = &scrapes->endpoints[profile].baseline;

    scrapes->feed->pipeline->baseline_bytes -= baseline->arena.used_bytes;
    baseline_release(baseline);
}

/* With no room for it, the next scrape's counters have nothing to be compared with. Its gauges are stored all the same.
 */
static void keep_baseline(struct scrapes *scrapes, size_t profile, struct baseline *baseline)
{
    struct pipeline *pipeline = scrapes->feed->pipeline;
    bool has_room = !baseline->counters.count;

    drop_baseline(scrapes, profile);
    has_room |= atomic_fetch_add(&pipeline->baseline_bytes, baseline->arena.used_bytes) + baseline->arena.used_bytes <=
                pipeline->baseline_limit_bytes;
    scrapes->endpoints[profile].baseline = *baseline;
    if (!has_room) {
        drop_baseline(scrapes, profile);
        health_buffer_add_gap(
            &scrapes->feed->health,
            (struct gap){baseline->end_ms, baseline->end_ms + scrapes->target->interval_ms,
                         .event =
                             profile == PROFILE_HEAP ? EVENT_ALLOC : event_of_failure(scrapes, profile, GAP_OVERLOAD),
                         .reason = GAP_OVERLOAD, .count = 1, .slack_ms = overload_slack_ms(scrapes),
                         .detail = "memory_limit leaves no room to remember its counters until the next scrape"});
    }
    *baseline = (struct baseline){0};
}

/* A restart that shows in one profile has reset the counters of all. */
static void detect_restart(struct scrapes *scrapes)
{
    for (size_t profile = 0; profile < PROFILE_COUNT; profile++) {
        const struct baseline *previous = &scrapes->endpoints[profile].baseline;
        const struct baseline *current = scrapes->round[profile] ? &scrapes->round[profile]->baseline : NULL;
        const char *cause = current ? baseline_reset_cause(previous, current) : NULL;
        if (!cause)
            continue;
        char detail[160];
        snprintf(detail, sizeof detail, "the process restarted: %s", cause);
        health_buffer_add_gap(&scrapes->feed->health, (struct gap){.start_ms = previous->end_ms,
                                                                   .end_ms = current->end_ms,
                                                                   .reason = GAP_RESTART,
                                                                   .count = 1,
                                                                   .detail = detail});
        for (size_t i = 0; i < PROFILE_COUNT; i++)
            drop_baseline(scrapes, i);
        target_symbolizer_note_restart(&scrapes->names);
    }
}

static void commit(struct scrapes *scrapes, size_t profile, struct reply *reply, struct scrape *scrape)
{
    struct endpoint *endpoint = &scrapes->endpoints[profile];
    bool follows_gap = !endpoint->baseline.exists || endpoint->failures || reply->skipped_before;
    struct batch batch = {.may_overlap = follows_gap};
    struct profile named;
    struct error err;

    snapshot_place(&scrape->snapshot, reply->answered_ms,
                   follows_gap ? reply->answered_ms - scrapes->target->interval_ms : endpoint->baseline.end_ms);
    /* Names come last: counters are matched by address, as a stack's names can change between two scrapes. */
    if (delta_apply(&scrape->snapshot, &endpoint->baseline, &err))
        batch.profile = target_symbolizer_apply(&scrapes->names, &scrape->wanted, &scrape->snapshot.profile, &named);
    /* In the same commit: after a crash, the time of the last success is where the gap begins. */
    int64_t last_success_ms = scrapes->feed->health.last_success_ms;
    health_buffer_set_success(&scrapes->feed->health, reply->answered_ms);
    if (!batch.profile || !feed_commit(scrapes->feed, &batch, &err)) {
        health_buffer_set_success(&scrapes->feed->health, last_success_ms);
        /* The old baseline stays, so the next difference makes up for this one. */
        note_failure(scrapes, profile, reply, reason_of_error(&err), err);
        return;
    }
    note_success(scrapes, profile, reply);
    keep_baseline(scrapes, profile, &scrape->baseline);
}

static void free_scrape(struct scrape *scrape)
{
    if (!scrape)
        return;
    baseline_release(&scrape->baseline);
    arena_release(&scrape->arena);
    arena_release(&scrape->wanted.arena);
    free(scrape);
}

static void take_profile(struct scrapes *scrapes, size_t profile, struct reply *reply)
{
    struct scrape *scrape = calloc(1, sizeof *scrape);
    struct error err;

    if ((scrape || error_errno(&err, "decode")) && decode(scrapes, profile, reply, scrape, &err)) {
        scrapes->round[profile] = scrape;
        return;
    }
    note_failure(scrapes, profile, reply, reason_of_error(&err), err);
    free_scrape(scrape);
}

bool scrapes_decode(struct scrapes *scrapes, struct reply *replies, size_t first, size_t end, bool may_ask)
{
    bool has_asked = false;

    if (scrapes->target->jfr_url) {
        take_recording(scrapes, replies);
        return false;
    }
    for (size_t profile = first; profile < MIN(end, PROFILE_COUNT); profile++)
        if (replies[profile].is_present && check_transfer(scrapes, profile, &replies[profile]))
            take_profile(scrapes, profile, &replies[profile]);
    detect_restart(scrapes);
    for (size_t profile = 0; profile < PROFILE_COUNT; profile++) {
        struct scrape *scrape = scrapes->round[profile];
        if (scrape)
            target_symbolizer_want(&scrapes->names, &scrape->snapshot, may_ask, &scrape->wanted);
        has_asked |= scrape && scrape->wanted.was_asked_for;
    }
    return has_asked;
}

static void update_state(struct scrapes *scrapes)
{
    const struct endpoint *latest_failing = NULL;
    bool any_works = false;

    for (const struct endpoint *endpoint = scrapes->endpoints; endpoint < scrapes->endpoints + PROFILE_COUNT;
         endpoint++) {
        any_works |= endpoint->last_answered_ms && !endpoint->failures;
        if (endpoint->failures && (!latest_failing || endpoint->last_answered_ms > latest_failing->last_answered_ms))
            latest_failing = endpoint;
    }
    if (latest_failing)
        health_buffer_set_state(&scrapes->feed->health, any_works ? TARGET_DEGRADED : TARGET_DOWN,
                                latest_failing->failure.message);
    else if (scrapes->recording.has_refused)
        health_buffer_set_state(&scrapes->feed->health, TARGET_DEGRADED, scrapes->recording.refusal.message);
    else
        health_buffer_set_state(&scrapes->feed->health, TARGET_UP, NULL);
}

void scrapes_store(struct scrapes *scrapes, struct reply *replies)
{
    for (size_t profile = 0; profile < PROFILE_COUNT; profile++) {
        if (scrapes->round[profile])
            commit(scrapes, profile, &replies[profile], scrapes->round[profile]);
        free_scrape(scrapes->round[profile]);
        scrapes->round[profile] = NULL;
    }
    update_state(scrapes);
    feed_flush(scrapes->feed);
}

void scrapes_release(struct scrapes *scrapes)
{
    for (size_t i = 0; i < PROFILE_COUNT; i++)
        drop_baseline(scrapes, i);
    recording_release(&scrapes->recording);
    target_symbolizer_release(&scrapes->names);
}
