/* exchange/pyroscope/querier_routes.c: the loop thread finds the call and collects the body. A worker decodes the
 * request, answers it on a read-only connection of its own, and encodes the reply, which the loop thread sends. */
#include "exchange/pyroscope/querier_routes.h"

#include <stdlib.h>

#include "core/threads.h"
#include "exchange/pyroscope/querier.h"
#include "server/replies.h"
#include "server/request_body.h"

#define REQUEST_MAX_BYTES (64 * KIB)

struct querier_request {
    struct http_call http;
    struct server *server;
    const struct querier_call *call;
    enum encoding encoding; /* The reply has the same encoding as the request. */
    struct request_body body;
    int64_t deadline_ms; /* This is by the monotonic clock. */

    /* The worker sets these. */
    struct arena arena;
    unsigned status;
    struct reply_body reply; /* It is set if the status is 200, and `error` is set otherwise. */
    struct error error;
};

static bool answer(struct querier_request *request, struct dataset *dataset, const struct deadline *deadline,
                   struct error *err)
{
    const struct api_limits *limits = server_query_limits(request->server);
    struct arena *arena = &request->arena;
    struct bytes body, encoded;

    arena->limit_bytes = limits->memory_bytes;
    if (!request_body_read(&request->body, REQUEST_MAX_BYTES, arena, &body, err))
        return false;
    const void *question = message_decode(request->call->request_type, body, request->encoding, arena, err);
    if (!question)
        return false;
    ProtobufCMessage *reply = message_new(request->call->reply_type, arena);
    if (!reply)
        return arena_error(arena, err);
    return dataset_open_database(dataset, limits->database, &(struct reader_limits){limits->memory_bytes, deadline},
                                 err) &&
           request->call->answer(dataset, question, reply, err) && arena_check(&dataset->arena, err) &&
           arena_check(&dataset->answer_arena, err) && message_encode(reply, request->encoding, arena, &encoded, err) &&
           reply_body_write(&request->reply, encoded, err) && reply_body_end(&request->reply, err);
}

static void run_query(struct http_call *http)
{
    struct querier_request *request = CONTAINER_OF(http, struct querier_request, http);
    struct deadline deadline = {request->deadline_ms, server_query_limits(request->server)->cancelled, http->fd};
    struct dataset dataset = {0};

    ASSERT_MAY_BLOCK();
    bool ok = answer(request, &dataset, &deadline, &request->error);
    request->status = ok ? MHD_HTTP_OK : api_status_of_failure(&deadline, &request->error);
    if (request->status == MHD_HTTP_UNPROCESSABLE_CONTENT) /* The Connect protocol has no such status. */
        request->status = MHD_HTTP_BAD_REQUEST;
    dataset_close(&dataset);
    arena_release(&request->arena);
}

static enum MHD_Result send_result(struct querier_request *request)
{
    if (request->status != MHD_HTTP_OK)
        return reply_error(request->http.connection, request->status, request->error.message);
    return reply_body_send(&request->reply, request->http.connection, encoding_content_type(request->encoding));
}

static enum MHD_Result refuse_body(const struct querier_request *request)
{
    const struct error *failure = &request->body.failure;

    return reply_error(request->http.connection, request_body_status_of_failure(failure), failure->message);
}

static enum MHD_Result continue_request(struct http_call *http, struct bytes chunk)
{
    struct querier_request *request = CONTAINER_OF(http, struct querier_request, http);

    if (chunk.size)
        return request_body_add(&request->body, chunk) ? MHD_YES : MHD_NO;
    if (request->status) /* The worker has finished. */
        return send_result(request);
    if (!request_body_end(&request->body))
        return refuse_body(request);
    request->deadline_ms = time_monotonic_ms() + API_QUERY_WITHIN_MS;
    if (http_call_defer(http, run_query, server_query_queue(request->server), API_MAX_WAITING_QUERIES))
        return MHD_YES;
    return reply_error(http->connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                       "too many requests are waiting; try again shortly");
}

static void release_request(struct http_call *http)
{
    struct querier_request *request = CONTAINER_OF(http, struct querier_request, http);

    request_body_release(&request->body);
    reply_body_release(&request->reply);
    free(request);
}

static enum MHD_Result handle_query(struct request *request)
{
    struct MHD_Connection *connection = request->connection;
    const struct querier_call *call = querier_find(request->path + strlen(QUERIER_PREFIX));
    const char *content_type = request_header(connection, "Content-Type");
    struct error err;

    if (!call)
        return reply_error(connection, MHD_HTTP_NOT_FOUND,
                           "the querier answers only the five calls that Grafana's data source makes");
    if (!encoding_check_content_type(content_type, &err))
        return reply_error(connection, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, err.message);

    struct querier_request *query = malloc(sizeof *query);
    if (!query)
        return MHD_NO;
    *query = (struct querier_request){
        .http = {connection, continue_request, release_request},
        .server = request->server,
        .call = call,
        .encoding = encoding_of(content_type),
    };
    request->call = &query->http;
    reply_body_begin(&query->reply, connection);
    if (!request_body_begin(&query->body, connection, (struct body_rules){REQUEST_MAX_BYTES, "the limit"}))
        return refuse_body(query);
    return MHD_YES;
}

const struct route pyroscope_querier_route = {QUERIER_PREFIX, ROUTE_POST, handle_query, .is_prefix = true};
