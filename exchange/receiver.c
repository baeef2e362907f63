/* exchange/receiver.c: the path of a push, from its HTTP request to the database.
 *
 *   1. The loop thread checks the headers, collects the body, and checks its size and the rate of pushes.
 *   2. A worker runs the protocol's `decode`, which calls push_store() for each profile. That checks the number of
 *      series, and calls ingest().
 *   3. The loop thread replies.
 *
 * Most senders drop a profile that is refused, so a refusal is recorded as a gap. Refusals are held in memory and
 * written once a second, so that a flood of them costs one commit. */
#include "exchange/receiver.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "core/log.h"
#include "core/text.h"
#include "core/threads.h"
#include "exchange/protocols.h"
#include "ingest/ingest.h"
#include "server/replies.h"
#include "server/server.h"

#define MAX_WAITING_PUSHES 64
/* A smaller request counts as this large, so that push.max_rate limits the number of requests too. */
#define LEAST_REQUEST_BYTES (4 * KIB)
/* Refusals of one service that are at most this far apart are one gap. */
#define REFUSAL_SLACK_MS (2 * MINUTE_MS)
/* This stands in for an input's path. No such file exists, so a recording's watermark expires with its samples. */
#define PUSHED_PATH "the pushed data"

/* Returns the entry that `added` is merged into. When all entries are in use, the last one loses its name, and stands
 * for all other services. */
static struct refusal *entry_for(struct held_refusals *held, const struct refusal *added)
{
    for (size_t i = 0; i < held->count; i++)
        if (strcmp(held->items[i].service, added->service) == 0)
            return &held->items[i];
    if (held->count < RECEIVER_MAX_HELD_REFUSALS) {
        held->items[held->count] = *added;
        held->items[held->count++].count = 0;
    } else {
        held->items[held->count - 1].service[0] = '\0';
    }
    return &held->items[held->count - 1];
}

static void merge_refusal(struct held_refusals *held, const struct refusal *added)
{
    struct refusal *entry = entry_for(held, added);
    entry->cause = added->cause;
    entry->range = time_range_join(entry->range, added->range);
    entry->count += added->count;
}

/* `service` may be NULL. It comes from the sender, and may not have been checked. */
static struct refusal refusal_of(const char *service, size_t count, const struct error *cause)
{
    int64_t now_ms = time_now_ms();
    struct refusal refusal = {.cause = *cause, .range = {now_ms, now_ms}, .count = (int64_t)count};

    text_printable(refusal.service, sizeof refusal.service, bytes_of(service ? service : ""));
    return refusal;
}

/* Storing. This part runs on workers. */

static uint64_t hash_series(const struct origin *origin, const char *event)
{
    const char *const texts[] = {origin->service, origin->instance, origin->labels, event};
    uint64_t hash = 0;

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = XXH3_64bits_withSeed(texts[i], strlen(texts[i]) + 1, hash);
    return hash;
}

/* Counts a series towards push.max_series, and says in `is_admitted` whether it is within that limit. The count starts
 * again each hour. Returns false if memory runs out. */
static bool count_series(struct receiver *receiver, uint64_t hash, bool *is_admitted, struct error *err)
{
    int64_t hour = time_monotonic_ms() / HOUR_MS;

    pthread_mutex_lock(&receiver->mutex);
    if (hour != receiver->series_hour) {
        arena_release(&receiver->series_arena);
        memset(&receiver->series, 0, sizeof receiver->series);
        receiver->series_hour = hour;
    }
    if (receiver->series.count < (size_t)receiver->config->max_series)
        *is_admitted = table_intern(&receiver->series_arena, &receiver->series, &hash) != NO_ID;
    else
        *is_admitted = table_find(&receiver->series, &hash) != NO_ID;
    bool ok = arena_check(&receiver->series_arena, err);
    receiver->series_arena.failure = ARENA_OK; /* The table is unchanged, so later pushes may try again. */
    pthread_mutex_unlock(&receiver->mutex);
    return ok;
}

struct pushed_input {
    struct input input;
    struct push *push;
};

static bool admit_event(struct input *input, const struct origin *origin, const char *event, struct error *err)
{
    struct push *push = CONTAINER_OF(input, struct pushed_input, input)->push;
    bool is_admitted;

    /* The values of sample labels have a limit of their own, so only the sender's labels count here. */
    if (!count_series(push->receiver, hash_series(origin, event), &is_admitted, err))
        return false;
    push->profile.is_over_series_limit |= !is_admitted;
    return is_admitted ||
           error_set(err, ERROR_INPUT, "it is a new series, and this hour has had push.max_series, %" PRId64,
                     push->receiver->config->max_series);
}

static void refuse_part(struct input *input, const char *service, size_t profile_count, const struct error *cause)
{
    struct push *push = CONTAINER_OF(input, struct pushed_input, input)->push;
    struct refusal refusal = refusal_of(service, profile_count, cause);

    if (!push->refusals)
        push->refusals = arena_array(push->arena, 1, sizeof *push->refusals);
    if (push->refusals)
        merge_refusal(push->refusals, &refusal);
    push->refused_count += profile_count;
}

void push_describe(struct pushed_profile *profile, const char *name, const char *value)
{
    if (value)
        profile->description_hash += XXH3_64bits_withSeed(value, strlen(value), XXH3_64bits(name, strlen(name)));
}

bool push_store(struct push *push, struct error *err)
{
    const struct receiver *receiver = push->receiver;
    struct pushed_profile *profile = &push->profile;
    struct pushed_input pushed = {
        .input = {.source = profile->source,
                  .name = PUSHED_PATH,
                  .received_ms = time_now_ms(),
                  .err = err,
                  .assumed_format = profile->format,
                  .claims = profile->claims,
                  .is_anonymous = profile->origin.instance == push->peer,
                  .session = profile->session,
                  .id = profile->id,
                  .has_relative_time = profile->has_relative_time,
                  .description_hash = profile->description_hash,
                  .stated_start_ms = profile->from_ms,
                  .stated_end_ms = profile->until_ms,
                  .admit = admit_event,
                  /* Another protocol may carry OTLP too, but has no way to tell of a partial success. */
                  .refuse_part = profile->max_profiles ? refuse_part : NULL,
                  .max_profiles = profile->max_profiles},
        .push = push,
    };
    struct feed feed;

    ASSERT_MAY_BLOCK();
    push->is_synced = false;
    profile->options.sample_labels = receiver->config->sample_labels;
    profile->options.attributes = receiver->config->attributes;
    profile->options.split_threads = receiver->config->threads;
    feed_init(&feed, receiver->pipeline, &profile->origin, &profile->options, NULL);
    feed.kind = FEED_PUSH;
    ingest(&feed, &pushed.input, 1);
    feed_release(&feed);
    push->warning = *pushed.input.warning ? arena_copy(push->arena, bytes_of(pushed.input.warning)) : NULL;
    if (!pushed.input.ok || !arena_check(push->arena, err))
        return false;
    if (push->refusals && !pushed.input.accepted_parts) /* Nothing has succeeded, not even in part. */
        *err = push->refusals->items[0].cause;
    return !push->refusals || pushed.input.accepted_parts;
}

bool push_sync(struct push *push, struct error *err)
{
    ASSERT_MAY_BLOCK();
    push->is_synced = writer_sync(&push->receiver->pipeline->writer, err);
    return push->is_synced;
}

/* Refusals. The loop thread adds them, and a background job writes them. */

static void hold_refusal(struct receiver *receiver, const struct refusal *added)
{
    pthread_mutex_lock(&receiver->mutex);
    merge_refusal(&receiver->refusals, added);
    pthread_mutex_unlock(&receiver->mutex);
}

/* A request counts once, however many of its profiles were refused. */
static void record_refusals(struct receiver *receiver, const struct refusal *refusals, size_t count)
{
    ASSERT_LOOP_THREAD();
    receiver->refused_count++;
    for (size_t i = 0; i < count; i++)
        hold_refusal(receiver, &refusals[i]);
}

static bool write_gaps(struct store *store, void *context, struct error *err)
{
    const struct held_refusals *held = context;

    for (size_t i = 0; i < held->count; i++) {
        const struct refusal *refusal = &held->items[i];
        struct gap gap = {.start_ms = refusal->range.from_ms,
                          .end_ms = refusal->range.to_ms,
                          .service = refusal->service,
                          .instance = "",
                          .reason = GAP_PUSH_REFUSED,
                          .count = refusal->count,
                          .detail = refusal->cause.message,
                          .slack_ms = REFUSAL_SLACK_MS};
        if (store_add_gap(store, &gap)) /* Only a new gap is logged, and not one that grows. */
            log_warning("a push%s%s is refused: %s", *refusal->service ? " of " : "", refusal->service,
                        refusal->cause.message);
    }
    return true;
}

/* The commit happens without the mutex, which the loop thread needs. If it fails, the refusals are held again. */
static void flush_refusals(struct receiver *receiver)
{
    struct error ignored;

    ASSERT_MAY_BLOCK();
    pthread_mutex_lock(&receiver->mutex);
    struct held_refusals held = receiver->refusals;
    receiver->refusals.count = 0;
    pthread_mutex_unlock(&receiver->mutex);
    if (!held.count || writer_run(&receiver->pipeline->writer, write_gaps, &held, &ignored))
        return;
    for (size_t i = 0; i < held.count; i++)
        hold_refusal(receiver, &held.items[i]);
}

static int64_t run_refusal_writer(struct background_job *job)
{
    flush_refusals(CONTAINER_OF(job, struct receiver, refusal_writer));
    return SECOND_MS;
}

/* Requests. All of this part but run_push() is on the loop thread. */

struct push_call {
    struct http_call http;
    const struct push_protocol *protocol;
    struct push_request request;
    struct arena arena;
    char peer[INET6_ADDRSTRLEN];
    unsigned status;    /* It is 0 until the outcome is known. */
    struct error error; /* It says why if the status is not 200. */
};

/* Returns whether a request is within push.max_rate, and counts it if so. The bucket holds one second's worth. A
 * request may overdraw it, or one that is larger than that could never pass. */
static bool spend_allowance(struct receiver *receiver, uint64_t bytes)
{
    double rate = (double)receiver->config->max_bytes_per_second;
    int64_t now_ms = time_monotonic_ms();
    double earned_bytes = rate * (double)(now_ms - receiver->allowance_ms) / SECOND_MS;

    ASSERT_LOOP_THREAD();
    receiver->allowance_bytes = MIN(receiver->allowance_bytes + earned_bytes, rate);
    receiver->allowance_ms = now_ms;
    if (receiver->allowance_bytes <= 0)
        return false;
    receiver->allowance_bytes -= (double)MAX(bytes, LEAST_REQUEST_BYTES);
    return true;
}

static void run_push(struct http_call *http)
{
    struct push_call *call = CONTAINER_OF(http, struct push_call, http);
    const struct push *push = &call->request.push;

    call->arena.limit_bytes = push->receiver->pipeline->job_bytes;
    if (call->protocol->decode(&call->request, &call->error)) {
        assert(push->is_synced && call->request.reply_type);
        call->status = MHD_HTTP_OK;
    } else if (error_is_about_input(&call->error) && push->profile.is_over_series_limit) {
        call->status = MHD_HTTP_TOO_MANY_REQUESTS;
    } else {
        call->status = request_body_status_of_failure(&call->error);
    }
}

/* Stackwell's own forwarder tries again after any status but 400 and 413, and loses nothing meanwhile. */
static bool sender_will_retry(const struct push_call *call)
{
    const char *agent = request_header(call->http.connection, "User-Agent");

    return agent && bytes_start_with(bytes_of(agent), "stackwell/") && call->status != MHD_HTTP_BAD_REQUEST &&
           call->status != MHD_HTTP_CONTENT_TOO_LARGE;
}

static void record_refused_call(struct push_call *call)
{
    const struct push *push = &call->request.push;
    const char *service = push->profile.origin.service;

    if (sender_will_retry(call))
        return;
    if (push->refusals && error_is_about_input(&call->error)) {
        record_refusals(push->receiver, push->refusals->items, push->refusals->count);
        return;
    }
    if (!service && call->protocol->guess_service)
        service = call->protocol->guess_service(&call->request);

    struct refusal refusal = refusal_of(service, 1, &call->error);
    record_refusals(push->receiver, &refusal, 1);
}

static error_sender *error_sender_of(const struct push_protocol *protocol)
{
    return protocol->send_error ? protocol->send_error : reply_error;
}

static enum MHD_Result send_outcome(struct push_call *call)
{
    const struct push_request *request = &call->request;
    struct receiver *receiver = request->push.receiver;

    assert(call->status);
    if (call->status != MHD_HTTP_OK) {
        record_refused_call(call);
        return error_sender_of(call->protocol)(call->http.connection, call->status, call->error.message);
    }
    if (request->push.refusals)
        record_refusals(receiver, request->push.refusals->items, request->push.refusals->count);
    receiver->accepted_count++;
    receiver->accepted_bytes += request->body.size;
    struct MHD_Response *response =
        MHD_create_response_from_buffer(request->reply.size, (void *)request->reply.data, MHD_RESPMEM_PERSISTENT);
    if (response)
        MHD_add_response_header(response, IGNORES_REPEATS_HEADER, "true");
    return reply_send(call->http.connection, MHD_HTTP_OK, response, request->reply_type, false);
}

static void fail_with_body(struct push_call *call)
{
    call->error = call->request.body.failure;
    call->status = request_body_status_of_failure(&call->error);
}

static enum MHD_Result on_body_complete(struct push_call *call)
{
    struct receiver *receiver = call->request.push.receiver;

    if (!request_body_end(&call->request.body)) {
        fail_with_body(call);
    } else if (!spend_allowance(receiver, call->request.body.size)) {
        call->status = MHD_HTTP_TOO_MANY_REQUESTS;
        error_set(&call->error, ERROR_SYSTEM, "pushes come faster than push.max_rate, %s a second",
                  size_label(receiver->config->max_bytes_per_second).text);
    } else if (http_call_defer(&call->http, run_push, &receiver->queue, MAX_WAITING_PUSHES)) {
        return MHD_YES;
    } else {
        call->status = MHD_HTTP_SERVICE_UNAVAILABLE;
        error_set(&call->error, ERROR_SYSTEM, "too many requests are waiting; try again shortly");
    }
    return send_outcome(call);
}

static enum MHD_Result continue_call(struct http_call *http, struct bytes chunk)
{
    struct push_call *call = CONTAINER_OF(http, struct push_call, http);

    if (!chunk.size)
        return call->status ? send_outcome(call) : on_body_complete(call);
    if (request_body_add(&call->request.body, chunk))
        return MHD_YES;
    /* No reply can be sent in the middle of a body, so the gap is all that tells of this refusal. */
    fail_with_body(call);
    record_refused_call(call);
    return MHD_NO;
}

static void release_call(struct http_call *http)
{
    struct push_call *call = CONTAINER_OF(http, struct push_call, http);

    if (http->is_dropped && !call->status) {
        call->status = MHD_HTTP_REQUEST_TIMEOUT;
        error_set(&call->error, ERROR_SYSTEM, "its body came too slowly, so the connection was closed");
        record_refused_call(call);
    }
    request_body_release(&call->request.body);
    arena_release(&call->arena);
    free(call);
}

/* The strings that the request borrows from the connection stay valid until the request is over. */
static struct push_call *new_call(struct receiver *receiver, const struct push_protocol *protocol,
                                  struct MHD_Connection *connection)
{
    struct push_call *call = malloc(sizeof *call);

    if (!call)
        return NULL;
    *call = (struct push_call){
        .http = {connection, continue_call, release_call},
        .protocol = protocol,
        .request = {.content_type = request_header(connection, "Content-Type"),
                    .push = {receiver, &call->arena, call->peer}},
    };
    for (size_t i = 0; i < PUSH_MAX_PARAMETERS && protocol->parameter_names[i]; i++)
        call->request.parameters[i] =
            MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, protocol->parameter_names[i]);
    uv_ip_name(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr, call->peer,
               sizeof call->peer);
    return call;
}

static const struct push_protocol *protocol_at(const char *path)
{
    for (size_t i = 0; i < push_endpoint_count; i++)
        if (strcmp(push_endpoints[i].path, path) == 0)
            return push_endpoints[i].protocol;
    return NULL;
}

static enum MHD_Result handle_push(struct request *request)
{
    struct MHD_Connection *connection = request->connection;
    struct receiver *receiver = request->route->context;
    const struct push_protocol *protocol = protocol_at(request->route->path);
    error_sender *send_error = request->route->send_error;
    struct error err;

    assert(protocol);
    if (!receiver)
        return send_error(connection, MHD_HTTP_NOT_FOUND,
                          "pushes are not taken; set push.enabled in the configuration");
    /* A page on any site can make a browser on this machine post a form. Browsers add this header, and SDKs do not. */
    if (request_header(connection, "Origin"))
        return send_error(connection, MHD_HTTP_FORBIDDEN, "a web page may not push");
    if (protocol->check_content_type && !protocol->check_content_type(request_header(connection, "Content-Type"), &err))
        return send_error(connection, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, err.message);

    struct push_call *call = new_call(receiver, protocol, connection);
    if (!call)
        return MHD_NO;
    request->call = &call->http;
    struct body_rules rules = {(uint64_t)receiver->config->max_request_bytes, "push.max_request_size", protocol->form};
    if (request_body_begin(&call->request.body, connection, rules))
        return MHD_YES;
    fail_with_body(call);
    return send_outcome(call);
}

void receiver_add_routes(struct server *server, struct receiver *receiver)
{
    for (size_t i = 0; i < push_endpoint_count; i++)
        server_add_route(server, &(struct route){push_endpoints[i].path, ROUTE_POST, handle_push, .context = receiver,
                                                 .send_error = error_sender_of(push_endpoints[i].protocol)});
}

/* Starting and stopping. */

void receiver_init(struct receiver *receiver, const struct push_config *config, struct pipeline *pipeline)
{
    *receiver = (struct receiver){.config = config, .pipeline = pipeline, .mutex = PTHREAD_MUTEX_INITIALIZER};
}

void receiver_start(struct receiver *receiver, struct job_queue *background_jobs)
{
    ASSERT_LOOP_THREAD();
    receiver->queue = (struct job_queue){background_jobs->loop, JOBS_MAX_PUSHES};
    receiver->allowance_bytes = (double)receiver->config->max_bytes_per_second;
    receiver->allowance_ms = time_monotonic_ms();
    background_job_start(&receiver->refusal_writer, background_jobs, run_refusal_writer);
}

void receiver_stop(struct receiver *receiver)
{
    background_job_stop(&receiver->refusal_writer);
}

void receiver_release(struct receiver *receiver)
{
    assert(!receiver->queue.running);
    if (receiver->pipeline)
        flush_refusals(receiver);
    arena_release(&receiver->series_arena);
}
