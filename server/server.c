/* server/server.c: finds the route of each request, checks access, and answers the server's own routes.
 *
 * Unless its route is public, a request must name an allowed Host (or it gets 403) and carry the token (401). Only then
 * is it told that no route has its path (404) or that the route has another method (405), so a client without access
 * cannot learn which routes exist. */
#include "server/server.h"

#include <stdlib.h>
#include <strings.h>

#include "core/log.h"
#include "core/threads.h"
#include "report/web_ui.h"
#include "server/replies.h"

#define MAX_ROUTES 32

struct server {
    struct http_handler handler;
    struct http_server *http; /* It is NULL until the server has started. */
    struct server_options options;
    struct route routes[MAX_ROUTES];
    size_t route_count;
    struct api_limits query_limits;
    struct job_queue queries;
    atomic_bool is_stopping; /* The workers read this, to end their queries early. */
};

/* Health checks, metrics and the web UI. These are answered at once, on the loop thread. */

static enum MHD_Result send_health(struct request *request, const char *problem)
{
    struct reply_buffer reply;

    if (!reply_buffer_begin(&reply))
        return MHD_NO;
    fprintf(reply.out, "%s\n", problem ? problem : "ok");
    return reply_buffer_send(&reply, request->connection, problem ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
                             "text/plain; charset=utf-8");
}

static enum MHD_Result handle_liveness(struct request *request)
{
    const struct server_monitor *monitor = &request->server->options.monitor;

    return send_health(request, monitor->why_not_alive(monitor->context));
}

static enum MHD_Result handle_readiness(struct request *request)
{
    const struct server_monitor *monitor = &request->server->options.monitor;
    const char *problem = monitor->why_not_alive(monitor->context);

    if (!problem)
        problem = monitor->why_not_ready(monitor->context);
    if (!problem && request->server->is_stopping)
        problem = "stopping";
    return send_health(request, problem);
}

static enum MHD_Result handle_metrics(struct request *request)
{
    const struct server_monitor *monitor = &request->server->options.monitor;
    struct reply_buffer reply;

    if (!reply_buffer_begin(&reply))
        return MHD_NO;
    monitor->write_metrics(monitor->context, reply.out);
    return reply_buffer_send(&reply, request->connection, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8");
}

static enum MHD_Result send_not_found(struct MHD_Connection *connection)
{
    return reply_error(connection, MHD_HTTP_NOT_FOUND, "there is no such page");
}

static enum MHD_Result send_file(struct MHD_Connection *connection, unsigned status, const struct web_ui_file *file)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(file->text), (void *)file->text, MHD_RESPMEM_PERSISTENT);

    return reply_send(connection, status, response, file->content_type, true);
}

static enum MHD_Result handle_web_ui(struct request *request)
{
    const struct web_ui_file *file = web_ui_find(request->path);

    return file ? send_file(request->connection, MHD_HTTP_OK, file) : send_not_found(request->connection);
}

/* A person whose browser is refused gets a page that says what to do. A program gets the usual JSON. */
static enum MHD_Result refuse_visitor(struct MHD_Connection *connection, unsigned status, const char *message)
{
    const char *accepted = request_header(connection, "Accept");

    if (!accepted || !strstr(accepted, "text/html"))
        return reply_error(connection, status, message);
    return send_file(connection, status,
                     status == MHD_HTTP_UNAUTHORIZED ? &web_ui_sign_in_page : &web_ui_wrong_host_page);
}

/* The JSON API. The loop thread reads the parameters, a worker runs the report, and the loop thread sends it. */

struct api_request {
    struct http_call http;
    struct server *server;
    int64_t deadline_ms; /* This is by the monotonic clock. The wait for a worker counts too. */
    struct api_call call;
    bool has_bad_parameter;
};

static enum MHD_Result send_api_result(struct MHD_Connection *connection, struct api_call *call)
{
    if (call->status != MHD_HTTP_OK)
        return reply_error(connection, call->status, call->error.message);
    return reply_body_send(&call->body, connection, call->content_type);
}

static void run_api_request(struct http_call *http)
{
    struct api_request *request = CONTAINER_OF(http, struct api_request, http);
    const struct api_limits *limits = &request->server->query_limits;

    api_run(&request->call, limits, &(struct deadline){request->deadline_ms, limits->cancelled, http->fd});
}

static enum MHD_Result continue_api_request(struct http_call *http, struct bytes chunk)
{
    struct api_request *request = CONTAINER_OF(http, struct api_request, http);

    if (request->call.status) /* The worker has finished. */
        return send_api_result(http->connection, &request->call);
    if (chunk.size) /* The API ignores a body. */
        return MHD_YES;
    if (http_call_defer(http, run_api_request, &request->server->queries, API_MAX_WAITING_QUERIES))
        return MHD_YES;
    return reply_error(http->connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                       "too many queries are waiting; try again shortly");
}

static void release_api_request(struct http_call *http)
{
    struct api_request *request = CONTAINER_OF(http, struct api_request, http);

    api_release(&request->call);
    free(request);
}

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *key, const char *value)
{
    struct api_request *request = context;

    if (!*key || api_add_parameter(&request->call, key, value, &request->call.error))
        return MHD_YES;
    request->has_bad_parameter = true;
    return MHD_NO;
}

static enum MHD_Result handle_api(struct request *request)
{
    struct MHD_Connection *connection = request->connection;
    struct api_request *api = malloc(sizeof *api);

    if (!api)
        return MHD_NO;
    *api = (struct api_request){
        .http = {connection, continue_api_request, release_api_request},
        .server = request->server,
        .deadline_ms = time_monotonic_ms() + API_QUERY_WITHIN_MS,
    };
    request->call = &api->http; /* From here on, release_api_request() frees it, whatever the reply is. */
    if (!api_begin(&api->call, request->path + strlen(API_PREFIX), connection))
        return reply_error(connection, MHD_HTTP_NOT_FOUND, "the API has no such route");
    if (request_is_cross_site(connection))
        return reply_error(connection, MHD_HTTP_FORBIDDEN, "the request comes from another site");
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_parameter, api);
    if (api->has_bad_parameter)
        return reply_error(connection, MHD_HTTP_BAD_REQUEST, api->call.error.message);
    return MHD_YES;
}

/* The table of routes. */

static const struct route own_routes[] = {
    {"/healthz", ROUTE_ANY_METHOD, handle_liveness, .is_public = true},
    {"/readyz", ROUTE_ANY_METHOD, handle_readiness, .is_public = true},
    {"/metrics", ROUTE_GET, handle_metrics},
    {API_PREFIX, ROUTE_GET, handle_api, .is_prefix = true},
    {"/", ROUTE_GET, handle_web_ui, .is_prefix = true, .send_error = refuse_visitor},
};

static bool method_matches(enum route_methods methods, const char *method)
{
    if (methods == ROUTE_GET)
        return strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    return methods == ROUTE_ANY_METHOD || strcmp(method, "POST") == 0;
}

static bool path_matches(const struct route *route, const char *path)
{
    return route->is_prefix ? bytes_start_with(bytes_of(path), route->path) : strcmp(path, route->path) == 0;
}

/* Returns NULL if no route has the path. */
static const struct route *find_route(const struct server *server, const char *path)
{
    const struct route *best = NULL;

    for (size_t i = 0; i < server->route_count; i++) {
        const struct route *route = &server->routes[i];
        if (path_matches(route, path) && (!best || strlen(route->path) > strlen(best->path)))
            best = route;
    }
    return best;
}

/* A browser and `go tool pprof` can send only Basic authentication, so the token may also be its password. */
static bool has_token(const struct access *access, struct MHD_Connection *connection)
{
    const char *authorization = request_header(connection, "Authorization");
    char *password = NULL;

    if (authorization && strncasecmp(authorization, "Bearer ", strlen("Bearer ")) == 0)
        return access_allows_token(access, authorization + strlen("Bearer "));
    MHD_free(MHD_basic_auth_get_username_password(connection, &password));
    bool is_allowed = access_allows_token(access, password);
    MHD_free(password);
    return is_allowed;
}

static enum MHD_Result dispatch(struct http_handler *handler, struct MHD_Connection *connection, const char *method,
                                const char *path, struct http_call **call)
{
    struct server *server = CONTAINER_OF(handler, struct server, handler);
    const struct access *access = server->options.access;
    const struct route *route = find_route(server, path);
    bool is_public = route && route->is_public;
    error_sender *send_error = route && route->send_error ? route->send_error : reply_error;

    ASSERT_LOOP_THREAD();
    if (!is_public && !access_allows_host(access, request_header(connection, "Host")))
        return send_error(connection, MHD_HTTP_FORBIDDEN,
                          "this server does not answer to that Host; http.allowed_hosts can add it");
    if (!is_public && !has_token(access, connection))
        return send_error(connection, MHD_HTTP_UNAUTHORIZED, "send the token as a Bearer token, or as the password");
    if (!route)
        return send_not_found(connection);
    if (!method_matches(route->methods, method))
        return reply_wrong_method(connection, route->methods == ROUTE_POST ? "POST" : "GET, HEAD");

    struct request request = {.server = server, .route = route, .connection = connection, .path = path};
    enum MHD_Result result = route->handle(&request);
    *call = request.call;
    return result;
}

void server_add_route(struct server *server, const struct route *route)
{
    assert(!server->http && server->route_count < MAX_ROUTES);
    server->routes[server->route_count++] = *route;
}

/* Starting and stopping. */

struct server *server_new(uv_loop_t *loop, const struct server_options *options, struct error *err)
{
    struct server *server = malloc(sizeof *server);

    if (!server) {
        error_set(err, ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *server = (struct server){
        .handler = {dispatch},
        .options = *options,
        .query_limits = {.database = options->database,
                         .memory_bytes = options->memory_limit_bytes / JOBS_MAX_QUERIES,
                         .cancelled = &server->is_stopping},
        .queries = {loop, JOBS_MAX_QUERIES, MEMORY_FOR_QUERY},
    };
    for (size_t i = 0; i < COUNT_OF(own_routes); i++)
        server_add_route(server, &own_routes[i]);
    return server;
}

static void log_address(const struct sockaddr_storage *address, bool has_tls)
{
    const char *scheme = has_tls ? "https" : "http";
    char host[INET6_ADDRSTRLEN] = "";

    uv_ip_name((const struct sockaddr *)address, host, sizeof host);
    if (address->ss_family == AF_INET6)
        log_info("the web UI is at %s://[%s]:%d/", scheme, host,
                 ntohs(((const struct sockaddr_in6 *)address)->sin6_port));
    else
        log_info("the web UI is at %s://%s:%d/", scheme, host, ntohs(((const struct sockaddr_in *)address)->sin_port));
}

/* Reads a file as a string in `arena`. If `path` is NULL, it succeeds and leaves `*text` alone. */
static bool read_pem(const char *path, struct arena *arena, const char **text, struct error *err)
{
    struct bytes bytes;

    if (!path)
        return true;
    if (!file_read_all(path, MIB, arena, &bytes, err))
        return false;
    *text = arena_copy(arena, bytes);
    return *text || arena_error(arena, err);
}

bool server_start(struct server *server, struct error *err)
{
    const struct server_settings *settings = server->options.settings;
    struct sockaddr_storage *address = &server->options.access->address;
    struct arena arena = {0};
    struct tls_identity tls = {0};

    ASSERT_MAY_BLOCK();
    assert(!server->http);
    if (read_pem(settings->cert_file, &arena, &tls.certificate, err) &&
        read_pem(settings->key_file, &arena, &tls.key, err))
        server->http = http_server_open(server->queries.loop, address, tls, &server->handler, err);
    arena_release(&arena);
    if (!server->http)
        return error_wrap(err, "%s", settings->listen ? settings->listen : DEFAULT_LISTEN);
    log_address(address, settings->key_file != NULL);
    return true;
}

void server_stop(struct server *server)
{
    ASSERT_LOOP_THREAD();
    assert(server->http && !server->is_stopping);
    server->is_stopping = true;
    http_server_close(server->http);
}

void server_free(struct server *server)
{
    if (!server)
        return;
    assert(!server->http || server->is_stopping);
    assert(!server->queries.running);
    free(server);
}

const struct api_limits *server_query_limits(const struct server *server)
{
    return &server->query_limits;
}

struct job_queue *server_query_queue(struct server *server)
{
    return &server->queries;
}
