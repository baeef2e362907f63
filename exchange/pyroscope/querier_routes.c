/* exchange/pyroscope/querier_routes.c: the loop thread finds the call and collects its body or its parameters. A worker
 * decodes the request, answers it on a read-only connection of its own, and encodes the reply, which the loop thread
 * sends. */
#include "exchange/pyroscope/querier_routes.h"

#include <stdlib.h>

#include "core/threads.h"
#include "exchange/pyroscope/querier.h"
#include "exchange/pyroscope/querier_render.h"
#include "server/replies.h"
#include "server/request_body.h"

#define REQUEST_MAX_BYTES (64 * KIB)

struct querier_request {
    struct http_call http;
    struct server *server;
    const struct querier_call *call; /* If it is NULL, the request is `render`, and its body is ignored. */
    struct render_request render;
    enum encoding encoding; /* The reply has the same encoding as the request. */
    struct request_body body;
    int64_t deadline_ms; /* This is by the monotonic clock. */
    struct arena arena;

    /* The worker sets these. */
    unsigned status;
    bool is_unimplemented;
    struct reply_body reply; /* This and its type are set if the status is 200, and `error` is set otherwise. */
    const char *content_type;
    struct error error;
};

static bool open_dataset(const struct querier_request *request, struct dataset *dataset,
                         const struct deadline *deadline, struct error *err)
{
    const struct api_limits *limits = server_query_limits(request->server);

    return dataset_open_database(dataset, limits->database, &(struct reader_limits){limits->memory_bytes, deadline},
                                 err);
}

static bool answer_call(struct querier_request *request, struct dataset *dataset, const struct deadline *deadline,
                        struct error *err)
{
    const struct querier_call *call = request->call;
    struct arena *arena = &request->arena;
    struct bytes body, encoded;

    if (!request_body_read(&request->body, REQUEST_MAX_BYTES, arena, &body, err))
        return false;
    const void *question = message_decode(call->request_type, body, request->encoding, arena, err);
    if (!question)
        return false;
    request->is_unimplemented = !querier_check_request(question, err);
    if (request->is_unimplemented)
        return false;
    ProtobufCMessage *reply = message_new(call->reply_type, arena);
    if (!reply)
        return arena_error(arena, err);
    if (call->answer && !(open_dataset(request, dataset, deadline, err) && call->answer(dataset, question, reply, err)))
        return false;
    request->content_type = encoding_content_type(request->encoding);
    return arena_check(&dataset->arena, err) && arena_check(&dataset->answer_arena, err) &&
           message_encode(reply, request->encoding, arena, &encoded, err) &&
           reply_body_write(&request->reply, encoded, err);
}

static bool answer_render(struct querier_request *request, struct dataset *dataset, const struct deadline *deadline,
                          struct error *err)
{
    struct reply_stream stream;

    if (!reply_stream_open(&stream, &request->reply, NULL, err))
        return false;
    bool ok = open_dataset(request, dataset, deadline, err) &&
              render_answer(dataset, &request->render, stream.out, &request->content_type, err) &&
              arena_check(&dataset->arena, err);
    return reply_stream_close(&stream, err) && ok;
}

static void run_query(struct http_call *http)
{
    struct querier_request *request = CONTAINER_OF(http, struct querier_request, http);
    struct deadline deadline = {request->deadline_ms, server_query_limits(request->server)->cancelled, http->fd};
    struct dataset dataset = {0};

    ASSERT_MAY_BLOCK();
    if ((request->call ? answer_call : answer_render)(request, &dataset, &deadline, &request->error) &&
        reply_body_end(&request->reply, &request->error))
        request->status = MHD_HTTP_OK;
    else if (request->is_unimplemented) /* Drilldown does without a feature only after exactly this status. */
        request->status = MHD_HTTP_NOT_IMPLEMENTED;
    else
        request->status = api_status_of_failure(&deadline, &request->error);
    if (request->status == MHD_HTTP_UNPROCESSABLE_CONTENT) /* The Connect protocol has no such status. */
        request->status = MHD_HTTP_BAD_REQUEST;
    dataset_close(&dataset);
    arena_release(&request->arena);
}

static enum MHD_Result send_result(struct querier_request *request)
{
    if (request->status != MHD_HTTP_OK)
        return reply_error(request->http.connection, request->status, request->error.message);
    return reply_body_send(&request->reply, request->http.connection, request->content_type);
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
        return !request->call || request_body_add(&request->body, chunk) ? MHD_YES : MHD_NO;
    if (request->status) /* The worker has finished. */
        return send_result(request);
    if (request->call && !request_body_end(&request->body))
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

    if (request->call)
        request_body_release(&request->body);
    arena_release(&request->arena);
    reply_body_release(&request->reply);
    free(request);
}

/* Returns NULL if memory runs out. Otherwise release_request() frees the result, whatever the reply is. */
static struct querier_request *begin_request(struct request *request)
{
    struct querier_request *query = malloc(sizeof *query);

    if (!query)
        return NULL;
    *query = (struct querier_request){
        .http = {request->connection, continue_request, release_request},
        .server = request->server,
        .arena.limit_bytes = server_query_limits(request->server)->memory_bytes,
    };
    request->call = &query->http;
    reply_body_begin(&query->reply, request->connection);
    return query;
}

static enum MHD_Result handle_call(struct request *request)
{
    struct MHD_Connection *connection = request->connection;
    const struct querier_call *call = querier_find(request->path);
    const char *content_type = request_header(connection, "Content-Type");
    struct error err;

    if (!call) {
        error_format(&err, ERROR_INPUT, "Stackwell does not implement the call %.128s", request->path + 1);
        return reply_error(connection, MHD_HTTP_NOT_FOUND, err.message);
    }
    if (!encoding_check_content_type(content_type, &err))
        return reply_error(connection, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, err.message);

    struct querier_request *query = begin_request(request);
    if (!query)
        return MHD_NO;
    query->call = call;
    query->encoding = encoding_of(content_type);
    if (!request_body_begin(&query->body, connection, (struct body_rules){REQUEST_MAX_BYTES, "the limit"}))
        return refuse_body(query);
    return MHD_YES;
}

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *key, const char *value)
{
    struct querier_request *query = context;

    return !*key || render_add_parameter(&query->render, key, value, &query->arena, &query->error) ? MHD_YES : MHD_NO;
}

static enum MHD_Result handle_render(struct request *request)
{
    if (request_is_cross_site(request->connection))
        return reply_error(request->connection, MHD_HTTP_FORBIDDEN, "the request comes from another site");

    struct querier_request *query = begin_request(request);
    if (!query)
        return MHD_NO;
    query->render.is_diff = strcmp(request->path, RENDER_DIFF_PATH) == 0;
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, add_parameter, query);
    return query->error.kind ? reply_error(request->connection, MHD_HTTP_BAD_REQUEST, query->error.message) : MHD_YES;
}

void pyroscope_add_querier_routes(struct server *server)
{
    /* Drilldown calls services of these packages. The last two only answer that they are not implemented. */
    static const char *const packages[] = {"/querier.v1.", "/settings.v1.", "/capabilities.v1.", "/adhocprofiles.v1.",
                                           "/vcs.v1."};

    for (size_t i = 0; i < COUNT_OF(packages); i++)
        server_add_route(server, &(struct route){packages[i], ROUTE_POST, handle_call, .is_prefix = true});
    server_add_route(server, &(struct route){RENDER_PATH, ROUTE_GET, handle_render});
    server_add_route(server, &(struct route){RENDER_DIFF_PATH, ROUTE_GET, handle_render});
}
