#include "server/server.h"

#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "core/jobs.h"
#include "core/log.h"
#include "daemon/metrics.h"
#include "exchange/pyroscope/querier_routes.h"
#include "report/web_ui.h"
#include "server/api.h"
#include "server/http_server.h"
#include "server/replies.h"

struct web {
    struct http_handler handler;
    struct http_server *server;
    const struct access *access;
    const struct watchdog *watchdog;
    struct api_limits limits;
    struct job_queue queue;
    struct pyroscope_routes pyroscope;
    atomic_bool is_stopping;
};

struct api_exchange {
    struct http_call exchange;
    struct web *web;
    int64_t deadline_ms;
    struct api_call call;
    bool has_bad_parameter;
};

/* It needs no token, so it gives no detail. */
static enum MHD_Result send_health(struct MHD_Connection *connection, const struct web *web, bool must_store)
{
    const char *problem = !watchdog_is_alive(web->watchdog)                   ? "the pipeline is stuck"
                          : must_store && web->watchdog->storage_failure.kind ? "not storing"
                          : must_store && web->is_stopping                    ? "stopping"
                                                                              : NULL;
    struct reply_buffer reply_buffer;

    if (!reply_buffer_begin(&reply_buffer))
        return MHD_NO;
    fprintf(reply_buffer.out, "%s\n", problem ? problem : "ok");
    return reply_buffer_send(&reply_buffer, connection, problem ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
                             "text/plain; charset=utf-8");
}

static enum MHD_Result send_metrics(struct MHD_Connection *connection, const struct web *web)
{
    struct reply_buffer reply_buffer;

    if (!reply_buffer_begin(&reply_buffer))
        return MHD_NO;
    metrics_write(web->watchdog, reply_buffer.out);
    return reply_buffer_send(&reply_buffer, connection, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8");
}

/* The call outlives the response, which borrows its memory. */
static enum MHD_Result send_result(struct MHD_Connection *connection, const struct api_call *call)
{
    const struct spool *body = &call->body;

    if (call->status != MHD_HTTP_OK)
        return reply_error(connection, call->status, call->error.message);
    struct MHD_Response *response =
        body->is_on_disk
            ? MHD_create_response_from_fd64(body->source.size, fcntl(body->fd, F_DUPFD_CLOEXEC, 0))
            : MHD_create_response_from_buffer(body->memory.count, body->memory.items, MHD_RESPMEM_PERSISTENT);
    return reply_send(connection, MHD_HTTP_OK, response, call->content_type, false);
}

/* A browser and `go tool pprof` can send only Basic, so the token may also be its password. */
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

static void run_query(struct http_call *any)
{
    struct api_exchange *exchange = (struct api_exchange *)any;

    api_run(&exchange->call, &exchange->web->limits, exchange->deadline_ms);
}

static enum MHD_Result go_on(struct http_call *any, struct bytes piece)
{
    struct api_exchange *exchange = (struct api_exchange *)any;

    if (exchange->call.status)
        return send_result(any->connection, &exchange->call);
    if (piece.size || http_call_defer(any, run_query, &exchange->web->queue, API_MAX_WAITING_QUERIES))
        return MHD_YES;
    return reply_error(any->connection, MHD_HTTP_SERVICE_UNAVAILABLE,
                       "too many queries are waiting; try again shortly");
}

static void release_exchange(struct http_call *exchange)
{
    api_release(&((struct api_exchange *)exchange)->call);
    free(exchange);
}

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *key, const char *value)
{
    struct api_exchange *exchange = context;

    exchange->has_bad_parameter = *key && !api_add_parameter(&exchange->call, key, value, &exchange->call.error);
    return exchange->has_bad_parameter ? MHD_NO : MHD_YES;
}

static enum MHD_Result start_query(struct web *web, struct MHD_Connection *connection, const char *name,
                                   struct http_call **state)
{
    const char *site = request_header(connection, "Sec-Fetch-Site"),
               *mode = request_header(connection, "Sec-Fetch-Mode");
    struct api_exchange *exchange = malloc(sizeof *exchange);

    if (!exchange)
        return MHD_NO;
    *exchange =
        (struct api_exchange){{connection, go_on, release_exchange}, web, time_monotonic_ms() + API_QUERY_WITHIN_MS};
    *state = &exchange->exchange;
    if (!api_begin(&exchange->call, name))
        return reply_error(connection, MHD_HTTP_NOT_FOUND, "the API has no such route");
    /* Another site could not read the reply, but it could keep the server busy. A link to follow is fine. */
    if (site && strcmp(site, "cross-site") == 0 && mode && strcmp(mode, "navigate") != 0)
        return reply_error(connection, MHD_HTTP_FORBIDDEN, "the request comes from another site");
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, take_parameter, exchange);
    if (exchange->has_bad_parameter)
        return reply_error(connection, MHD_HTTP_BAD_REQUEST, exchange->call.error.message);
    return MHD_YES;
}

static enum MHD_Result handle(struct http_handler *handler, struct MHD_Connection *connection, const char *method,
                              const char *path, struct http_call **state)
{
    struct web *web = (struct web *)handler;
    const struct web_ui_file *file = web_ui_find(path);

    if (strcmp(path, "/healthz") == 0 || strcmp(path, "/readyz") == 0)
        return send_health(connection, web, strcmp(path, "/readyz") == 0);
    if (!access_allows_host(web->access, request_header(connection, "Host")))
        return reply_error(connection, MHD_HTTP_FORBIDDEN,
                           "this server does not answer to that Host; http.allowed_hosts can add it");
    if (!has_token(web->access, connection))
        return reply_error(connection, MHD_HTTP_UNAUTHORIZED, "send the token as a Bearer token, or as the password");
    if (strcmp(method, "POST") == 0 && pyroscope_has_route(path))
        return pyroscope_handle(&web->pyroscope, connection, path, state);
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return reply_error(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
    if (strcmp(path, "/metrics") == 0)
        return send_metrics(connection, web);
    if (file)
        return reply_send(
            connection, MHD_HTTP_OK,
            MHD_create_response_from_buffer(strlen(file->text), (void *)file->text, MHD_RESPMEM_PERSISTENT),
            file->content_type, true);
    if (bytes_start_with(bytes_of(path), API_PREFIX))
        return start_query(web, connection, path + strlen(API_PREFIX), state);
    return reply_error(connection, MHD_HTTP_NOT_FOUND, "there is no such page");
}

static void log_address(const struct sockaddr_storage *address, bool has_tls)
{
    bool is_six = address->ss_family == AF_INET6;
    char host[INET6_ADDRSTRLEN] = "";

    uv_ip_name((const struct sockaddr *)address, host, sizeof host);
    log_info("the page is at %s://%s%s%s:%d/", has_tls ? "https" : "http", is_six ? "[" : "", host, is_six ? "]" : "",
             ntohs(is_six ? ((const struct sockaddr_in6 *)address)->sin6_port
                          : ((const struct sockaddr_in *)address)->sin_port));
}

/* `path` may be NULL. */
static bool read_pem(const char *path, struct arena *arena, const char **text, struct error *err)
{
    struct bytes bytes;

    return !path || (file_read_all(path, MIB, arena, &bytes, err) &&
                     ((*text = arena_copy(arena, bytes)) || arena_error(arena, err)));
}

struct web *web_start(uv_loop_t *loop, const struct config *config, struct access *access,
                      const struct watchdog *watchdog, struct receiver *receiver, struct error *err)
{
    struct web *web = malloc(sizeof *web);

    if (!web) {
        error_set(err, ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *web = (struct web){
        .handler = {handle},
        .access = access,
        .watchdog = watchdog,
        .limits = {config->database, (size_t)config->policy.memory_limit_bytes / JOBS_MAX_QUERIES, &web->is_stopping},
        .queue = {loop, JOBS_MAX_QUERIES, MEMORY_FOR_QUERY},
        .pyroscope = {receiver, &web->limits, &web->queue},
    };
    struct arena arena = {0};
    struct tls_identity tls = {0};
    if (read_pem(config->server.cert_file, &arena, &tls.certificate, err) &&
        read_pem(config->server.key_file, &arena, &tls.key, err))
        web->server = http_server_open(loop, &access->address, tls, &web->handler, err);
    arena_release(&arena);
    if (!web->server) {
        error_wrap(err, "%s", config->server.listen ? config->server.listen : DEFAULT_LISTEN);
        free(web);
        return NULL;
    }
    log_address(&access->address, config->server.key_file);
    return web;
}

void web_stop(struct web *web)
{
    web->is_stopping = true;
    http_server_close(web->server);
}

void web_free(struct web *web)
{
    free(web);
}
