#include "exchange/forwarder.h"

#include "core/files.h"
#include "core/log.h"
#include "exchange/pyroscope/exporter.h"
#include "remote/http_client.h"

#define IDLE_MS SECOND_MS
#define RETRY_FIRST_WAIT_MS 500
#define RETRY_LONGEST_WAIT_MS (30 * SECOND_MS)
#define REQUEST_MAX_PROFILES 64
#define REPLY_MAX_BYTES (64 * KIB)
/* In Pyroscope's message about a profile that is too old, or too far ahead. */
#define AGE_COMPLAINT "outside of ingestion window"

enum verdict { TAKEN, REFUSED, TO_RETRY };

static bool write_progress(struct store *store, void *context, struct error *err)
{
    struct forwarder *forwarder = context;

    store_move_cursor(store, &forwarder->reached);
    if (forwarder->loss.reason && store_add_gap(store, &forwarder->loss))
        log_warning("service %s: not forwarded to %s", forwarder->loss.service, forwarder->loss.detail);
    return true;
}

static bool commit_progress(struct forwarder *forwarder, struct error *err)
{
    if (!forwarder->reached.id)
        return true;
    if (!writer_run(&forwarder->pipeline->writer, write_progress, forwarder, err))
        return false;
    forwarder->reached.id = 0;
    forwarder->loss.reason = NULL;
    arena_release(&forwarder->loss_arena);
    return writer_sync(&forwarder->pipeline->writer, err); /* Or a power cut would repeat many requests. */
}

static void note_loss(struct forwarder *forwarder, const char *service, const char *instance, struct time_range range,
                      int64_t count, const char *cause)
{
    struct arena *arena = &forwarder->loss_arena;

    forwarder->loss = (struct gap){range.from_ms,
                                   range.to_ms,
                                   arena_printf(arena, "%s", service),
                                   arena_printf(arena, "%s", instance),
                                   NULL,
                                   GAP_NOT_FORWARDED,
                                   count,
                                   arena_printf(arena, "%s: %s", forwarder->config->name, cause),
                                   .slack_ms = HOUR_MS};
}

/* A wrong password or path can be mended, so only a fault that is found with the data is final. */
static enum verdict judge(struct http_request *request, const struct spool *reply)
{
    if (request->status == 400 || request->status == 413 || request->status == 422)
        return REFUSED;
    if (request->outcome == HTTP_OK && bytes_start_with(byte_array_view(&reply->memory), "<")) {
        error_set(&request->error, ERROR_INPUT, "it answers with a web page, so that is not its Push call");
        return TO_RETRY;
    }
    return request->outcome == HTTP_OK || (request->outcome == HTTP_BAD_STATUS && request->status / 100 == 2)
               ? TAKEN
               : TO_RETRY;
}

static enum verdict post(struct forwarder *forwarder, struct http_session *session, struct bytes body,
                         struct arena *arena, struct error *err)
{
    const struct forward_config *config = forwarder->config;
    struct spool reply;
    struct http_request request = {
        .url = config->url,
        .settings = &config->http,
        .post = body,
        .headers = {"Content-Type: application/proto", "Connect-Protocol-Version: 1",
                    config->tenant ? arena_printf(arena, "X-Scope-OrgID: %s", config->tenant) : NULL},
        .timeout_ms = config->timeout_ms,
        .max_bytes = REPLY_MAX_BYTES,
        .body = &reply.sink,
    };

    if (!arena_check(arena, err))
        return TO_RETRY;
    spool_init(&reply, REPLY_MAX_BYTES);
    http_session_perform(session, &request, &forwarder->cancelled);
    enum verdict verdict = judge(&request, &reply);
    spool_release(&reply);
    *err = request.error;
    forwarder->sent_bytes += verdict == TAKEN ? body.size : 0;
    if (verdict != TO_RETRY && atomic_exchange(&forwarder->is_failing, false))
        log_info("forwarding to %s works again", config->name);
    return verdict;
}

/* A server can take part of a request that it refuses. Its profiles are then sent again one by one. */
static bool send_parcel(struct forwarder *forwarder, struct http_session *session, struct batcher *batcher,
                        struct arena *arena, struct error *err)
{
    const struct profile *profile = &batcher->batch->profile;
    bool may_be_too_old = profile->windows.items[batcher->window].end_ms <= forwarder->too_old_ms;
    enum verdict verdict = TAKEN;
    struct export_batch export_batch;

    if (!batcher_next(batcher, forwarder->alone_count || may_be_too_old ? 1 : REQUEST_MAX_PROFILES, arena,
                      &export_batch, err))
        return false;
    const struct window *window = &profile->windows.items[export_batch.last_window];
    if (export_batch.profile_count == 1 && window->end_ms < forwarder->too_old_ms) {
        verdict = REFUSED;
        error_set(err, ERROR_INPUT, "it is older than what was refused as " AGE_COMPLAINT);
    } else if (export_batch.profile_count) {
        verdict = post(forwarder, session, export_batch.body, arena, err);
    }
    if (verdict == TO_RETRY)
        return false;
    forwarder->alone_count = verdict == REFUSED ? MAX(forwarder->alone_count, (int64_t)export_batch.profile_count)
                                                : MAX(forwarder->alone_count - 1, 0);
    if (verdict == REFUSED && export_batch.profile_count > 1)
        return true;
    if (verdict == REFUSED && strstr(err->message, AGE_COMPLAINT) && window->end_ms < time_now_ms())
        forwarder->too_old_ms = MAX(forwarder->too_old_ms, window->end_ms);
    if (verdict == REFUSED && !window->idle)
        note_loss(forwarder, batcher->batch->service,
                  profile_string(profile, profile->series.items[window->series].instance),
                  (struct time_range){window->start_ms, window->end_ms}, 1, err->message);
    forwarder->backlog -= export_batch.end.window - batcher->batch->cursor.window;
    batcher_advance(batcher, &export_batch);
    forwarder->reached = export_batch.end;
    return commit_progress(forwarder, err);
}

static bool send_batch(struct forwarder *forwarder, struct outbox_batch *batch, struct error *err)
{
    const char *select = forwarder->config->select;
    struct batcher batcher = {batch, select ? selector_parse(select, err) : NULL};
    struct http_session session = {0};
    struct arena arena = {.limit_bytes = forwarder->pipeline->job_bytes};
    bool ok = (!select || batcher.selector) && batcher_start(&batcher, err);

    while (ok && !batcher_is_done(&batcher) && !forwarder->cancelled) {
        ok = send_parcel(forwarder, &session, &batcher, &arena, err);
        forwarder->retry_ms = ok ? 0 : forwarder->retry_ms;
        arena_release(&arena);
    }
    http_session_end(&session);
    selector_free(batcher.selector);
    return ok;
}

/* The reader is closed before anything is sent, as it would hold up checkpoints. */
static bool forward_next(struct forwarder *forwarder, struct arena *arena, struct outbox_batch *batch,
                         struct error *err)
{
    struct reader *reader =
        commit_progress(forwarder, err) ? reader_open(forwarder->database, &(struct reader_limits){0}, err) : NULL;

    if (!reader)
        return false;
    bool ok = reader_unsent(reader, forwarder->config->name, arena, batch, err);
    reader_close(reader);
    forwarder->backlog = batch->backlog;
    if (!batch->cursor.id)
        return ok;
    if (ok || (err->kind != ERROR_DAMAGE && !error_is_about_input(err)))
        return ok && send_batch(forwarder, batch, err);
    /* It will never be read, and must not hold up the rest. */
    note_loss(forwarder, batch->service, "", (struct time_range){batch->hour_end_ms - HOUR_MS, batch->hour_end_ms},
              batch->window_count - batch->cursor.window, err->message);
    forwarder->reached = (struct outbox_cursor){batch->cursor.id, batch->cursor.segment_id, batch->window_count};
    return commit_progress(forwarder, err);
}

static int64_t step(struct background_job *background_job)
{
    struct forwarder *forwarder = (struct forwarder *)background_job;
    struct arena arena = {.limit_bytes = forwarder->pipeline->job_bytes};
    struct outbox_batch batch = {0};
    struct error err;
    bool ok = forward_next(forwarder, &arena, &batch, &err);

    arena_release(&arena);
    if (ok || forwarder->cancelled)
        return batch.cursor.id ? 0 : IDLE_MS;
    if (!atomic_exchange(&forwarder->is_failing, true))
        log_warning("forwarding to %s fails: %s; the data waits in the database", forwarder->config->name, err.message);
    forwarder->retry_ms = MIN(MAX(2 * forwarder->retry_ms, RETRY_FIRST_WAIT_MS), RETRY_LONGEST_WAIT_MS);
    /* So that a fleet does not come back all at once. */
    return forwarder->retry_ms / 2 + (int64_t)(hash_mix(hash_seed, uv_hrtime()) % (uint64_t)(forwarder->retry_ms / 2));
}

void forwarder_start(struct forwarder *forwarder, const struct forward_config *config, const char *database,
                     struct pipeline *pipeline, struct job_queue *queue)
{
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
    arena_release(&forwarder->loss_arena);
}
