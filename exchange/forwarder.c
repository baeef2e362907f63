/* exchange/forwarder.c: a background job, each step of which reads unsent windows of one segment from the outbox, and
 * sends them in as many requests as it takes.
 *
 * The cursor is committed and synced after each request, before the next is sent. So a crash repeats at most one
 * request. The exporter classifies each reply:
 *
 *   accepted   The cursor moves on.
 *   retry      The step ends, and the next one starts after a backoff.
 *   refused    A request of several profiles is sent again one profile at a time, to find those that are at fault. A
 *              single profile that is refused is skipped, and becomes a gap. */
#include "exchange/forwarder.h"

#include "core/files.h"
#include "core/log.h"
#include "core/threads.h"
#include "exchange/protocols.h"

#define IDLE_MS SECOND_MS /* When all is sent, the outbox is read this often. */
#define RETRY_FIRST_WAIT_MS 500
#define RETRY_LONGEST_WAIT_MS (30 * SECOND_MS)
#define REPLY_MAX_BYTES (64 * KIB)

static bool write_progress(struct store *store, void *context, struct error *err)
{
    struct forwarder *forwarder = context;

    store_move_cursor(store, &forwarder->reached);
    if (forwarder->loss.reason && store_add_gap(store, &forwarder->loss))
        log_warning("service %s: not forwarded to %s", forwarder->loss.service, forwarder->loss.detail);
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
    forwarder->loss.reason = NULL;
    arena_release(&forwarder->loss_arena);
    /* Without the sync, a power cut could undo many commits, and so repeat many requests. */
    return writer_sync(&forwarder->pipeline->writer, err);
}

/* Prepares the gap that the next commit_progress() writes. */
static void record_loss(struct forwarder *forwarder, const char *service, const char *instance, struct time_range range,
                        int64_t count, const char *cause)
{
    struct arena *arena = &forwarder->loss_arena;

    assert(!forwarder->loss.reason);
    forwarder->loss = (struct gap){.start_ms = range.from_ms,
                                   .end_ms = range.to_ms,
                                   .service = arena_printf(arena, "%s", service),
                                   .instance = arena_printf(arena, "%s", instance),
                                   .reason = GAP_NOT_FORWARDED,
                                   .count = count,
                                   .detail = arena_printf(arena, "%s: %s", forwarder->config->name, cause),
                                   .slack_ms = HOUR_MS};
}

/* Sets `err` unless the request is accepted. */
static enum export_result post(struct forwarder *forwarder, struct http_session *session, struct bytes body,
                               struct arena *arena, struct error *err)
{
    const struct forward_config *config = forwarder->config;
    const struct exporter *exporter = config->exporter;
    const char *tenant = config->tenant ? arena_printf(arena, "%s: %s", exporter->tenant_header, config->tenant) : NULL;
    struct spool reply;
    struct http_request request = {
        .url = config->url,
        .settings = &config->http,
        .post = body,
        .headers = {exporter->headers[0], exporter->headers[1], tenant},
        .timeout_ms = config->timeout_ms,
        .max_bytes = REPLY_MAX_BYTES,
        .body = &reply.sink,
    };

    assert(!forwarder->reached.id); /* The outcome of the previous request is committed. */
    if (!arena_check(arena, err))
        return EXPORT_RETRY;
    spool_init(&reply, REPLY_MAX_BYTES);
    http_session_perform(session, &request, &forwarder->cancelled);
    enum export_result result = exporter->classify(&request, byte_array_view(&reply.memory));
    spool_release(&reply);
    *err = request.error;
    if (result == EXPORT_ACCEPTED)
        forwarder->sent_bytes += body.size;
    if (result != EXPORT_RETRY && atomic_exchange(&forwarder->is_failing, false))
        log_info("forwarding to %s works again", config->name);
    return result;
}

static bool encode_next(const struct forwarder *forwarder, const struct batcher *batcher, struct arena *arena,
                        struct export_batch *export_batch, struct error *err)
{
    const struct exporter *exporter = forwarder->config->exporter;
    bool may_be_too_old = batcher->batch->profile.windows.items[batcher->window].end_ms <= forwarder->too_old_ms;
    size_t max_profiles = forwarder->single_count || may_be_too_old ? 1 : exporter->max_profiles;

    *export_batch = (struct export_batch){.end = batcher->batch->cursor};
    return exporter->encode(batcher, max_profiles, arena, export_batch, err) && selector_check(batcher->selector, err);
}

/* Makes the gap for the only profile of a request that was refused. */
static void record_refused_window(struct forwarder *forwarder, const struct outbox_batch *batch,
                                  const struct window *window, enum export_result result, const char *cause)
{
    const struct profile *profile = &batch->profile;

    /* A window that ends in the future was refused for being ahead, which says nothing about older ones. */
    if (result == EXPORT_REFUSED_FOR_AGE && window->end_ms < time_now_ms())
        forwarder->too_old_ms = MAX(forwarder->too_old_ms, window->end_ms);
    if (window->idle) /* It has no samples, so nothing is lost. */
        return;
    record_loss(forwarder, batch->service, profile_string(profile, profile->series.items[window->series].instance),
                (struct time_range){window->start_ms, window->end_ms}, 1, cause);
}

/* Makes at most one request. Returns false if the forwarder should back off. */
static bool send_export_batch(struct forwarder *forwarder, struct http_session *session, struct batcher *batcher,
                              struct arena *arena, struct error *err)
{
    enum export_result result = EXPORT_ACCEPTED;
    struct export_batch export_batch;

    if (!encode_next(forwarder, batcher, arena, &export_batch, err))
        return false;
    const struct window *last = &batcher->batch->profile.windows.items[export_batch.last_window];
    if (export_batch.profile_count == 1 && last->end_ms < forwarder->too_old_ms) {
        result = EXPORT_REFUSED; /* The answer is known, so a long backlog of old windows costs no requests. */
        error_set(err, ERROR_INPUT, "it is older than what was refused as %s",
                  forwarder->config->exporter->age_complaint);
    } else if (export_batch.profile_count) {
        result = post(forwarder, session, export_batch.body, arena, err);
    }
    if (result == EXPORT_RETRY)
        return false;

    if (result == EXPORT_ACCEPTED) {
        forwarder->single_count = MAX(forwarder->single_count - 1, 0);
    } else {
        forwarder->single_count = MAX(forwarder->single_count, (int64_t)export_batch.profile_count);
        if (export_batch.profile_count > 1) /* The cursor stays, so the same profiles come again, one at a time. */
            return true;
        record_refused_window(forwarder, batcher->batch, last, result, err->message);
    }
    forwarder->backlog -= export_batch.end.window - batcher->batch->cursor.window;
    batcher_advance(batcher, &export_batch);
    forwarder->reached = export_batch.end;
    return commit_progress(forwarder, err);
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
    while (ok && !batcher_is_done(&batcher) && !forwarder->cancelled) {
        ok = send_export_batch(forwarder, &session, &batcher, &arena, err);
        if (ok)
            forwarder->backoff = (struct backoff){0};
        arena_release(&arena);
    }
    http_session_end(&session);
    selector_free(batcher.selector);
    return ok;
}

/* A segment that can never be read must not hold up the others, so its unsent windows become a gap. */
static bool skip_segment(struct forwarder *forwarder, const struct outbox_batch *batch, struct error *err)
{
    record_loss(forwarder, batch->service, "", (struct time_range){batch->hour_end_ms - HOUR_MS, batch->hour_end_ms},
                batch->window_count - batch->cursor.window, err->message);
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
    if (!batch->cursor.id)
        return is_read;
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
    bool ok = forward_next(forwarder, &arena, &batch, &err);
    arena_release(&arena);
    if (ok || forwarder->cancelled)
        return batch.cursor.id ? 0 : IDLE_MS;
    if (!atomic_exchange(&forwarder->is_failing, true))
        log_warning("forwarding to %s fails: %s; the data waits in the database", forwarder->config->name, err.message);
    backoff_fail(&forwarder->backoff, RETRY_FIRST_WAIT_MS, RETRY_LONGEST_WAIT_MS);
    return backoff_jittered_wait_ms(&forwarder->backoff);
}

void forwarder_start(struct forwarder *forwarder, const struct forward_config *config, const char *database,
                     struct pipeline *pipeline, struct job_queue *queue)
{
    assert(config->exporter);
    *forwarder = (struct forwarder){.config = config, .database = database, .pipeline = pipeline};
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
