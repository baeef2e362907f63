/* exchange/forwarder.c: a background job, each step of which reads unsent windows of one segment from the outbox, and
 * sends them in rounds.
 *
 * Pyroscope keeps the good profiles of a request that it refuses, does not always say which those are, and counts a
 * repeat twice. So each profile has a request of its own. Pyroscope also takes half a second to answer, so a round
 * makes several requests at once. Its outcome is synced before the next round, so a crash repeats at most one.
 *
 *   accepted           The profile is settled.
 *   refused            It is settled, and becomes a gap.
 *   retry, throttled   It was not kept, or the connection broke. It is part of the next round.
 *   unknown            It may have been kept, so it is settled, and becomes a gap that says so. If the destination
 *                      ignores repeats, or the protocol expects them, it is part of the next round instead.
 *
 * At the start, and after a request that got no answer, only empty requests are sent until one is answered. So a
 * destination that hangs costs at most the round that was under way. */
#include "exchange/forwarder.h"

#include "core/files.h"
#include "core/log.h"
#include "core/threads.h"
#include "exchange/protocols.h"

#define IDLE_MS SECOND_MS             /* When all is sent, the outbox is read this often. */
#define STEP_MAX_MS (10 * SECOND_MS)  /* A step then ends, so that a later hour gets its turn. */
#define STOP_GRACE_MS (2 * SECOND_MS) /* After a stop, the requests under way have this long to be answered. */
#define CANCEL_POLL_MS 100
#define RETRY_FIRST_WAIT_MS 500
#define RETRY_LONGEST_WAIT_MS (30 * SECOND_MS)
#define ASKED_LONGEST_WAIT_MS (5 * MINUTE_MS) /* A destination cannot ask for a longer pause than this. */
#define REPLY_MAX_BYTES (64 * KIB) /* A refusal quotes all labels of the profile before it gives the reason. */
/* A Stackwell answers at once, and its few places for waiting pushes are shared by all hosts. */
#define STACKWELL_ROUND_SIZE 4
#define ROUND_MAX_LOSSES 256 /* This bounds the transaction of a round that skips old windows. */

/* The requests that are under way together. */
struct round {
    size_t count, plain_bytes;
    struct window_slice slices[OUTBOX_REACH];
    struct export_body bodies[OUTBOX_REACH];
    struct export_reply replies[OUTBOX_REACH];
};

/* Progress. */

static bool write_progress(struct store *store, void *context, struct error *err)
{
    struct forwarder *forwarder = context;

    store_move_cursor(store, &forwarder->reached);
    for (size_t i = 0; i < forwarder->losses.count; i++) {
        const struct gap *loss = &forwarder->losses.items[i];
        if (store_add_gap(store, loss))
            log_warning("service %s: not forwarded to %s", loss->service, loss->detail);
    }
    return true;
}

/* If the commit fails, the progress stays in memory, and the next step begins by committing it. */
static bool commit_progress(struct forwarder *forwarder, struct error *err)
{
    if (!forwarder->reached.id)
        return true;
    if (!writer_run(&forwarder->pipeline->writer, write_progress, forwarder, err))
        return false;
    forwarder->reached.id = 0;
    forwarder->losses = (gap_array){0};
    arena_release(&forwarder->loss_arena);
    /* Without the sync, a power cut could undo many commits, and so repeat many rounds. */
    return writer_sync(&forwarder->pipeline->writer, err);
}

/* Prepares a gap that the next commit_progress() writes. */
static void record_loss(struct forwarder *forwarder, const char *service, const char *instance, struct time_range range,
                        int64_t count, const char *cause)
{
    struct arena *arena = &forwarder->loss_arena;
    struct gap loss = {.start_ms = range.from_ms,
                       .end_ms = range.to_ms,
                       .service = arena_printf(arena, "%s", service),
                       .instance = arena_printf(arena, "%s", instance),
                       .reason = GAP_NOT_FORWARDED,
                       .count = count,
                       .detail = arena_printf(arena, "%s: %s", forwarder->config->name, cause),
                       .slack_ms = HOUR_MS};

    array_add(arena, &forwarder->losses, loss);
}

/* Settles a slice that will not be sent again, although it was not accepted. */
static void give_up(struct forwarder *forwarder, struct batcher *batcher, const struct window_slice *slice,
                    const char *cause)
{
    const struct profile *profile = &batcher->batch->profile;
    const struct series *series = profile_window_series(profile, slice->window);
    struct time_range lost = TIME_RANGE_NONE;
    int64_t count = 0;

    batcher_settle(batcher, slice);
    for (size_t i = slice->window; i < slice->window + slice->window_count; i++) {
        const struct window *window = &profile->windows.items[i];
        if (window->idle) /* It has no samples, so nothing is lost. */
            continue;
        lost = time_range_join(lost, window_span(window));
        count++;
    }
    if (count)
        record_loss(forwarder, batcher->batch->service, profile_string(profile, series->instance), lost, count, cause);
}

/* Requests. */

static void read_reply(struct forwarder *forwarder, const struct http_request *request, struct bytes body,
                       struct export_reply *reply)
{
    *reply = (struct export_reply){.result = EXPORT_RETRY, .cause = request->error};
    if (request->status)
        forwarder->config->exporter->classify(request, body, reply);
    else if (request->is_posted && (request->outcome == HTTP_TIMEOUT || forwarder->cancelled))
        reply->result = EXPORT_UNKNOWN;

    if (reply->result == EXPORT_ACCEPTED)
        forwarder->ignores_repeats = request->has_wanted_header;
    else if (reply->result != EXPORT_REFUSED)
        forwarder->asked_wait_ms = MAX(forwarder->asked_wait_ms, MIN(request->retry_after_ms, ASKED_LONGEST_WAIT_MS));
}

/* Sends the bodies of `round`, and sets its replies. It fails only if nothing was sent. */
static bool post(struct forwarder *forwarder, struct http_session *session, struct round *round, struct arena *arena,
                 struct error *err)
{
    const struct forward_config *config = forwarder->config;
    const struct exporter *exporter = config->exporter;
    const char *tenant = config->tenant ? arena_printf(arena, "%s: %s", exporter->tenant_header, config->tenant) : NULL;
    struct http_request *requests = arena_array(arena, round->count, sizeof *requests);
    struct spool *spools = arena_array(arena, round->count, sizeof *spools);

    assert(!forwarder->reached.id); /* The outcome of the previous round is committed. */
    if (!arena_check(arena, err))
        return false;
    for (size_t i = 0; i < round->count; i++) {
        spool_init(&spools[i], REPLY_MAX_BYTES);
        requests[i] = (struct http_request){
            .url = config->url,
            .settings = &config->http,
            .post = round->bodies[i].bytes,
            .headers = {exporter->headers[0], exporter->headers[1], tenant},
            .timeout_ms = config->timeout_ms,
            .max_bytes = REPLY_MAX_BYTES,
            .body = &spools[i].sink,
            .error_body = &spools[i].sink,
            .wanted_header = IGNORES_REPEATS_HEADER,
        };
    }
    http_session_perform_all(session, requests, round->count, &forwarder->cancelled,
                             round->plain_bytes ? STOP_GRACE_MS : 0);
    forwarder->is_answering = true;
    for (size_t i = 0; i < round->count; i++) {
        read_reply(forwarder, &requests[i], byte_array_view(&spools[i].memory), &round->replies[i]);
        forwarder->is_answering &=
            requests[i].status && round->replies[i].result != EXPORT_UNKNOWN && !round->replies[i].needs_probe;
        spool_release(&spools[i]);
    }
    return true;
}

/* Sends a request with no profile, and returns whether it is answered. Pyroscope's answer is a refusal. */
static bool probe(struct forwarder *forwarder, struct http_session *session, struct arena *arena, struct error *err)
{
    struct round round = {.count = 1, .bodies = {{.bytes = forwarder->config->exporter->empty_request}}};

    if (!post(forwarder, session, &round, arena, err))
        return false;
    *err = round.replies[0].cause;
    return forwarder->is_answering && !forwarder->asked_wait_ms;
}

/* Rounds. */

/* Fills an empty round, and settles the bundles on the way that need no request. */
static bool plan_round(struct forwarder *forwarder, struct batcher *batcher, struct round *round, struct arena *arena,
                       struct error *err)
{
    const struct exporter *exporter = forwarder->config->exporter;
    const struct profile *profile = &batcher->batch->profile;
    size_t max_bytes = MIN(pace_burst_bytes(&forwarder->pace), EXPORT_MAX_BYTES);

    for (size_t bundle = batcher->bundle; batcher_can_reach(batcher, bundle); bundle++) {
        if (round->count == forwarder->round_size || forwarder->losses.count >= ROUND_MAX_LOSSES)
            break;
        struct window_slice *slice = &round->slices[round->count];
        struct export_body *body = &round->bodies[round->count];
        bool is_due = batcher_peek(batcher, bundle, slice);
        if (!selector_check(batcher->selector, err))
            return false;
        if (!is_due || (exporter->has_content && !exporter->has_content(profile, slice))) {
            batcher_settle(batcher, slice);
        } else if (profile->windows.items[slice->window + slice->window_count - 1].end_ms < forwarder->too_old_ms) {
            give_up(forwarder, batcher, slice, forwarder->too_old_cause.message);
        } else {
            if (!exporter->encode(profile, slice, arena, body, err))
                return false;
            /* The cursor can point only into its own bundle, so a later one that must be split waits its turn. */
            bool is_split = !batcher_ends_bundle(batcher, slice);
            if (round->count && (is_split || round->plain_bytes + body->plain_bytes > max_bytes))
                break;
            round->count++;
            round->plain_bytes += body->plain_bytes;
            if (is_split)
                break;
        }
    }
    return true;
}

/* From here on, a backlog of windows that are too old costs no requests. */
static void learn_age_limit(struct forwarder *forwarder, const struct export_reply *reply)
{
    /* If the destination's clock is far ahead, new windows are still offered to it, in case that is corrected. */
    int64_t oldest_ms = MIN(reply->oldest_ms, time_now_ms());

    if (oldest_ms > forwarder->too_old_ms) {
        forwarder->too_old_ms = oldest_ms;
        error_set(&forwarder->too_old_cause, ERROR_INPUT, "it is as old as one that was refused: %s",
                  reply->cause.message);
    }
}

/* Acts on one reply, and returns its result. That is EXPORT_RETRY or EXPORT_THROTTLED if the slice is still due. */
static enum export_result apply_reply(struct forwarder *forwarder, struct batcher *batcher, struct round *round,
                                      size_t index)
{
    const struct window_slice *slice = &round->slices[index];
    struct export_reply *reply = &round->replies[index];

    switch (reply->result) {
    case EXPORT_ACCEPTED:
        forwarder->sent_bytes += round->bodies[index].bytes.size;
        batcher_settle(batcher, slice);
        break;
    case EXPORT_REFUSED:
        learn_age_limit(forwarder, reply);
        give_up(forwarder, batcher, slice, reply->cause.message);
        break;
    case EXPORT_UNKNOWN:
        if (forwarder->ignores_repeats || forwarder->config->exporter->is_at_least_once)
            return EXPORT_RETRY;
        struct error cause = reply->cause;
        error_wrap(&cause, "it may or may not have been kept, so it is not sent again");
        give_up(forwarder, batcher, slice, cause.message);
        break;
    case EXPORT_RETRY:
    case EXPORT_THROTTLED:
        break;
    }
    return reply->result;
}

/* Sends a round that is not empty, and adapts the pace. Returns false if the forwarder should back off. */
static bool send_round(struct forwarder *forwarder, struct http_session *session, struct batcher *batcher,
                       struct round *round, struct arena *arena, struct error *err)
{
    int64_t sent_ms = time_monotonic_ms();
    bool has_failed = false, is_throttled = false;
    size_t taken_bytes = 0;

    if (!post(forwarder, session, round, arena, err))
        return false;
    for (size_t i = 0; i < round->count; i++) {
        enum export_result result = apply_reply(forwarder, batcher, round, i);
        bool is_failure = result == EXPORT_RETRY || result == EXPORT_UNKNOWN;
        if (is_failure || result == EXPORT_THROTTLED)
            *err = round->replies[i].cause;
        else
            taken_bytes += round->bodies[i].plain_bytes;
        has_failed |= is_failure;
        is_throttled |= result == EXPORT_THROTTLED;
    }
    pace_spend(&forwarder->pace, taken_bytes, sent_ms, is_throttled);
    if (has_failed || !taken_bytes || forwarder->asked_wait_ms) {
        forwarder->round_size = 1;
        return false;
    }
    size_t next_size = is_throttled ? MAX(round->count / 2, 1) : MAX(forwarder->round_size, round->count * 2);
    forwarder->round_size = MIN(next_size, forwarder->ignores_repeats ? STACKWELL_ROUND_SIZE : OUTBOX_REACH);
    forwarder->backoff = (struct backoff){0};
    if (atomic_exchange(&forwarder->is_failing, false))
        log_info("forwarding to %s works again", forwarder->config->name);
    return true;
}

static bool hold_order(struct store *store, void *context, struct error *err)
{
    struct batcher *batcher = context;

    batcher->is_stale = !store_hold_sample_order(store, &batcher->batch->cursor);
    return true;
}

/* Plans a round, sends it and commits its outcome. Returns false if the forwarder should back off. */
static bool run_round(struct forwarder *forwarder, struct http_session *session, struct batcher *batcher,
                      struct arena *arena, struct error *err)
{
    const struct outbox_cursor *cursor = &batcher->batch->cursor, before = *cursor;
    struct round round = {0};
    struct error commit_error;

    bool ok = plan_round(forwarder, batcher, &round, arena, err);
    if (ok && round.count && !forwarder->is_answering)
        ok = probe(forwarder, session, arena, err);
    bool starts_split = ok && round.count && !cursor->sample && !batcher_ends_bundle(batcher, &round.slices[0]);
    if (starts_split)
        ok = writer_run(&forwarder->pipeline->writer, hold_order, batcher, err);
    if (ok && round.count && !batcher->is_stale && !forwarder->cancelled)
        ok = send_round(forwarder, session, batcher, &round, arena, err);

    forwarder->backlog -= cursor->window - before.window;
    if (starts_split || cursor->window != before.window || cursor->sample != before.sample ||
        cursor->settled != before.settled)
        forwarder->reached = *cursor;
    return commit_progress(forwarder, ok ? err : &commit_error) && ok;
}

/* Steps. */

/* Returns false if the forwarder is stopped first. */
static bool wait_for_pace(const struct forwarder *forwarder)
{
    for (int64_t left_ms; !forwarder->cancelled && (left_ms = forwarder->pace.due_ms - time_monotonic_ms()) > 0;)
        uv_sleep((unsigned)MIN(left_ms, CANCEL_POLL_MS));
    return !forwarder->cancelled;
}

static bool send_outbox_batch(struct forwarder *forwarder, struct outbox_batch *batch, struct error *err)
{
    struct batcher batcher = {batch};
    struct http_session session = {0};
    struct arena arena = {.limit_bytes = forwarder->pipeline->job_bytes};

    if (forwarder->config->select) {
        batcher.selector = selector_parse(forwarder->config->select, err);
        if (!batcher.selector)
            return false;
    }
    bool ok = batcher_start(&batcher, err);
    int64_t end_ms = time_monotonic_ms() + STEP_MAX_MS;
    while (ok && !batcher_is_done(&batcher) && time_monotonic_ms() < end_ms && wait_for_pace(forwarder)) {
        ok = run_round(forwarder, &session, &batcher, &arena, err);
        arena_release(&arena);
    }
    arena_release(&arena);
    http_session_end(&session);
    selector_free(batcher.selector);
    return ok;
}

/* A segment that can never be read must not hold up the others, so its unsent windows become a gap. */
static bool skip_segment(struct forwarder *forwarder, const struct outbox_batch *batch, struct error *err)
{
    record_loss(forwarder, batch->service, "", (struct time_range){batch->hour_end_ms - HOUR_MS, batch->hour_end_ms},
                batch->window_count - batch->cursor.window - __builtin_popcount(batch->cursor.settled), err->message);
    forwarder->reached = (struct outbox_cursor){batch->cursor.id, batch->cursor.segment_id, batch->window_count};
    return commit_progress(forwarder, err);
}

static bool forward_next(struct forwarder *forwarder, struct arena *arena, struct outbox_batch *batch,
                         struct error *err)
{
    if (!commit_progress(forwarder, err))
        return false;
    struct reader *reader = reader_open(forwarder->database, &(struct reader_limits){0}, err);
    if (!reader)
        return false;
    bool is_read = reader_unsent(reader, forwarder->config->name, arena, batch, err);
    reader_close(reader); /* An open reader would hold up checkpoints for as long as the destination takes. */

    forwarder->backlog = batch->backlog;
    if (!batch->cursor.id) {
        forwarder->too_old_ms = 0; /* The destination's limit may be raised before the next backlog. */
        return is_read;
    }
    if (is_read)
        return send_outbox_batch(forwarder, batch, err);
    if (err->kind == ERROR_DAMAGE || error_is_about_input(err))
        return skip_segment(forwarder, batch, err);
    return false;
}

static int64_t step(struct background_job *background_job)
{
    struct forwarder *forwarder = CONTAINER_OF(background_job, struct forwarder, background_job);
    struct arena arena = {.limit_bytes = forwarder->pipeline->job_bytes};
    struct outbox_batch batch = {0};
    struct error err;

    ASSERT_MAY_BLOCK();
    forwarder->asked_wait_ms = 0;
    bool ok = forward_next(forwarder, &arena, &batch, &err);
    arena_release(&arena);
    if (ok || forwarder->cancelled)
        return batch.cursor.id ? 0 : IDLE_MS;
    if (!atomic_exchange(&forwarder->is_failing, true))
        log_warning("forwarding to %s fails: %s; the data waits in the database", forwarder->config->name, err.message);
    backoff_fail(&forwarder->backoff, RETRY_FIRST_WAIT_MS, RETRY_LONGEST_WAIT_MS);

    int64_t wait_ms = backoff_jittered_wait_ms(&forwarder->backoff);
    return MAX(wait_ms, forwarder->asked_wait_ms);
}

void forwarder_start(struct forwarder *forwarder, const struct forward_config *config, const char *database,
                     struct pipeline *pipeline, struct job_queue *queue)
{
    assert(config->exporter);
    *forwarder = (struct forwarder){.config = config, .database = database, .pipeline = pipeline, .round_size = 1};
    pace_init(&forwarder->pace);
    background_job_start(&forwarder->background_job, queue, step);
}

void forwarder_stop(struct forwarder *forwarder)
{
    forwarder->cancelled = true;
    background_job_stop(&forwarder->background_job);
}

void forwarder_release(struct forwarder *forwarder)
{
    assert(!forwarder->background_job.job.is_busy);
    arena_release(&forwarder->loss_arena);
}
