#include "exchange/pyroscope/querier_routes.h"

#include <stdlib.h>

#include "exchange/pyroscope/pushes.h"
#include "exchange/pyroscope/querier.h"
#include "server/request_body.h"
#include "server/replies.h"

#define PUSH_PATH "/push.v1.PusherService/Push"
#define QUERY_MAX_BYTES (64 * KIB)
#define MAX_WAITING_PUSHES 64
/* A client that is cut off while it sends does not get the reply, so a body that is too large is read for a while. */
#define DRAINED_BYTES (64 * MIB)

struct call {
    struct http_call exchange;
    const struct pyroscope_routes *routes;
    const struct querier_call *query; /* NULL for a push. */
    bool is_ingest, is_deferred;
    enum encoding encoding;
    struct ingest_parameters parameters; /* The connection's. */
    char peer[INET6_ADDRSTRLEN];
    uint64_t max_bytes;
    struct upload upload;
    int64_t deadline_ms;

    struct arena arena;
    struct push push;
    unsigned status;
    struct bytes reply;
    struct error error;
};

static bool is_ingest(const char *path)
{
    return strcmp(path, "/ingest") == 0 || strcmp(path, "/pyroscope/ingest") == 0;
}

bool pyroscope_has_route(const char *path)
{
    return is_ingest(path) || strcmp(path, PUSH_PATH) == 0 || bytes_start_with(bytes_of(path), QUERIER_PREFIX);
}

static void *read_request(struct call *call, const ProtobufCMessageDescriptor *type, struct error *err)
{
    struct bytes body;

    return upload_read(&call->upload, call->max_bytes, &call->arena, &body, err)
               ? message_decode(type, body, call->encoding, &call->arena, err)
               : NULL;
}

static bool take_ingest(struct call *call, struct error *err)
{
    struct bytes body = {0}, type_config;
    bool ok =
        source_read_all(&call->upload.type_config.source, MIB, &call->arena, &type_config, err) &&
        (!call->upload.is_gzipped || upload_read(&call->upload, call->arena.limit_bytes, &call->arena, &body, err));
    struct memory_source plain = memory_source_of(body);

    return ok && pyroscope_ingest(&call->push, &call->parameters, body.data ? &plain.source : &call->upload.body.source,
                                  type_config, err);
}

static bool take_series(struct call *call, struct error *err)
{
    const Pyro__PushRequest *request = read_request(call, &pyro__push_request__descriptor, err);

    call->reply = bytes_of(call->encoding == ENCODING_JSON ? "{}" : "");
    return request && push_series(&call->push, request, err);
}

static unsigned status_of_refusal(const struct call *call)
{
    if (!error_is_about_input(&call->error))
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    if (call->push.pushed_profile.is_over_series_limit)
        return MHD_HTTP_TOO_MANY_REQUESTS;
    return call->error.kind == ERROR_LIMIT ? MHD_HTTP_CONTENT_TOO_LARGE : MHD_HTTP_BAD_REQUEST;
}

static void run_push(struct http_call *exchange)
{
    struct call *call = (struct call *)exchange;

    call->push = (struct push){&call->routes->receiver->push_ingest, &call->arena, call->peer};
    call->arena.limit_bytes = call->push.push_ingest->pipeline->job_bytes;
    call->status =
        (call->is_ingest ? take_ingest : take_series)(call, &call->error) ? MHD_HTTP_OK : status_of_refusal(call);
}

static void run_query(struct http_call *exchange)
{
    struct call *call = (struct call *)exchange;
    const struct api_limits *limits = call->routes->limits;
    struct deadline deadline = {call->deadline_ms, limits->cancelled};
    struct dataset dataset = {0};
    struct error *err = &call->error;

    call->arena.limit_bytes = limits->memory_bytes;
    const void *request = read_request(call, call->query->request_type, err);
    ProtobufCMessage *reply = message_new(call->query->reply_type, &call->arena);
    bool ok = request && (reply || arena_error(&call->arena, err)) &&
              dataset_open_database(&dataset, limits->database,
                                    &(struct reader_limits){limits->memory_bytes, &deadline}, err) &&
              call->query->answer(&dataset, request, reply, err) && arena_check(&dataset.arena, err) &&
              message_encode(reply, call->encoding, &call->arena, &call->reply, err);
    call->status = ok ? MHD_HTTP_OK : api_status_of_failure(&deadline, err);
    if (call->status == MHD_HTTP_UNPROCESSABLE_CONTENT)
        call->status = MHD_HTTP_BAD_REQUEST;
    dataset_close(&dataset);
}

static const char *service_of(struct call *call)
{
    const char *name = call->parameters.name;

    if (call->push.pushed_profile.origin.service)
        return call->push.pushed_profile.origin.service;
    return name ? arena_printf(&call->arena, "%.*s", (int)strcspn(name, "{"), name) : NULL;
}

/* Stackwell's own forwarder tries again after any status but these, and nothing is lost meanwhile. */
static bool will_try_again(const struct call *call)
{
    const char *agent = request_header(call->exchange.connection, "User-Agent");

    return agent && bytes_start_with(bytes_of(agent), "stackwell/") && call->status != MHD_HTTP_BAD_REQUEST &&
           call->status != MHD_HTTP_CONTENT_TOO_LARGE;
}

static enum MHD_Result conclude(struct call *call)
{
    struct receiver *receiver = call->query ? NULL : call->routes->receiver;

    if (call->status != MHD_HTTP_OK) {
        if (receiver && !will_try_again(call))
            receiver_note_refusal(receiver, service_of(call), &call->error);
        return reply_error(call->exchange.connection, call->status, call->error.message);
    }
    if (receiver) {
        receiver->taken_count++;
        receiver->taken_bytes += call->upload.size;
    }
    return reply_send(
        call->exchange.connection, MHD_HTTP_OK,
        MHD_create_response_from_buffer(call->reply.size, (void *)call->reply.data, MHD_RESPMEM_PERSISTENT),
        call->is_ingest                   ? "text/plain"
        : call->encoding == ENCODING_JSON ? JSON_TYPE
                                          : "application/proto",
        false);
}

static enum MHD_Result refuse_size(struct call *call)
{
    call->status = MHD_HTTP_CONTENT_TOO_LARGE;
    error_set(&call->error, ERROR_INPUT, "the request is larger than %s, %s",
              call->query ? "the limit" : "push.max_request_size", size_label((int64_t)call->max_bytes).text);
    return conclude(call);
}

static enum MHD_Result start_work(struct call *call)
{
    struct receiver *receiver = call->routes->receiver;

    if (call->upload.size > call->max_bytes)
        return refuse_size(call);
    upload_end(&call->upload);
    call->deadline_ms = time_monotonic_ms() + API_QUERY_WITHIN_MS;
    if (call->upload.failure.kind) {
        call->error = call->upload.failure;
        call->status = status_of_refusal(call);
    } else if (!call->query && !receiver_allows(receiver, call->upload.size)) {
        call->status = MHD_HTTP_TOO_MANY_REQUESTS;
        error_set(&call->error, ERROR_SYSTEM, "pushes come faster than push.max_rate, %s a second",
                  size_label(receiver->push_ingest.config->max_bytes_per_second).text);
    } else if (call->query ? http_call_defer(&call->exchange, run_query, call->routes->queries, API_MAX_WAITING_QUERIES)
                           : http_call_defer(&call->exchange, run_push, &receiver->queue, MAX_WAITING_PUSHES)) {
        call->is_deferred = true;
        return MHD_YES;
    } else {
        call->status = MHD_HTTP_SERVICE_UNAVAILABLE;
        error_set(&call->error, ERROR_SYSTEM, "too many requests are waiting; try again shortly");
    }
    return conclude(call);
}

static enum MHD_Result go_on(struct http_call *exchange, struct bytes piece)
{
    struct call *call = (struct call *)exchange;

    if (!piece.size)
        return call->is_deferred ? conclude(call) : start_work(call);
    if (call->upload.size + piece.size <= call->max_bytes) {
        upload_add(&call->upload, piece);
        return MHD_YES;
    }
    call->upload.size += piece.size;
    if (call->upload.size <= call->max_bytes + DRAINED_BYTES)
        return MHD_YES;
    refuse_size(call); /* For its gap. No reply can be sent in the middle of a body. */
    return MHD_NO;
}

static void release(struct http_call *exchange)
{
    struct call *call = (struct call *)exchange;

    upload_release(&call->upload);
    arena_release(&call->arena);
    free(call);
}

static void read_parameters(struct call *call, struct MHD_Connection *connection)
{
    static const char *const names[] = {"name", "from", "until", "format", "sampleRate", "units"};
    struct ingest_parameters *given = &call->parameters;
    const char **places[] = {&given->name,   &given->from,        &given->until,
                             &given->format, &given->sample_rate, &given->units};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        *places[i] = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, names[i]);
    uv_ip_name(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr, call->peer,
               sizeof call->peer);
}

enum MHD_Result pyroscope_handle(const struct pyroscope_routes *routes, struct MHD_Connection *connection,
                                 const char *path, struct http_call **exchange)
{
    bool is_query = bytes_start_with(bytes_of(path), QUERIER_PREFIX);
    const struct querier_call *query = is_query ? querier_find(path + strlen(QUERIER_PREFIX)) : NULL;
    const char *type = request_header(connection, "Content-Type"),
               *length = request_header(connection, "Content-Length");
    bool is_json = type && bytes_start_with(bytes_of(type), JSON_TYPE);

    if (is_query && !query)
        return reply_error(connection, MHD_HTTP_NOT_FOUND,
                           "of the querier, only the five calls of Grafana's data source are answered");
    if (!is_query && !routes->receiver)
        return reply_error(connection, MHD_HTTP_NOT_FOUND,
                           "pushes are not taken; set push.enabled in the configuration");
    /* A page on any site can make a browser here post a form. */
    if (!is_query && request_header(connection, "Origin"))
        return reply_error(connection, MHD_HTTP_FORBIDDEN, "a web page may not push");
    if (!is_ingest(path) && !is_json && (!type || !bytes_start_with(bytes_of(type), "application/proto")))
        return reply_error(connection, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                           "the Content-Type must be application/proto or application/json; gRPC is not spoken");

    struct call *call = malloc(sizeof *call);
    if (!call)
        return MHD_NO;
    *call = (struct call){{connection, go_on, release},
                          routes,
                          query,
                          is_ingest(path),
                          .encoding = is_json ? ENCODING_JSON : ENCODING_PROTO,
                          .max_bytes = is_query ? QUERY_MAX_BYTES
                                                : (uint64_t)routes->receiver->push_ingest.config->max_request_bytes};
    *exchange = &call->exchange;
    read_parameters(call, connection);
    upload_begin(&call->upload, connection);
    uint64_t announced_bytes = length ? strtoull(length, NULL, 10) : 0;
    return announced_bytes > call->max_bytes + (request_header(connection, "Expect") ? 0 : DRAINED_BYTES)
               ? refuse_size(call)
               : MHD_YES;
}
