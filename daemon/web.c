#include "daemon/web.h"

#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "core/log.h"
#include "daemon/api.h"
#include "daemon/http_server.h"
#include "daemon/jobs.h"
#include "daemon/metrics.h"
#include "report/page.h"

#define MAX_WAITING_QUERIES 32
#define QUERY_WITHIN_MS (30 * SECOND_MS)

/* The page runs only its own scripts. A reply of the API runs none, even if it is HTML and someone opens it here. */
#define PAGE_POLICY "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
#define API_POLICY "default-src 'none'; sandbox"

struct web {
    struct http_handler handler;
    struct http_server *server;
    const struct access *access;
    const struct pulse *pulse;
    struct api_limits limits;
    struct job_queue queue;
    int open_queries;
    atomic_bool is_stopping;
};

struct exchange {
    struct job job;
    struct web *web;
    struct MHD_Connection *connection;
    int64_t deadline_ms;
    struct api_call call;
    bool has_bad_parameter;
};

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status, struct MHD_Response *response,
                                     const char *content_type, const char *policy)
{
    const char *const headers[][2] = {
        {"Content-Type", content_type},
        {"Content-Security-Policy", policy},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "no-referrer"},
        {"Cache-Control", "no-store"},
        {"Content-Disposition", strcmp(policy, API_POLICY) == 0 && strstr(content_type, "html") ? "attachment" : NULL},
        {"WWW-Authenticate",
         status == STATUS_UNAUTHORIZED ? "Basic realm=\"Stackwell: any user name, and the token\"" : NULL},
        {"Allow", status == STATUS_METHOD_NOT_ALLOWED ? "GET, HEAD" : NULL},
    };

    if (!response)
        return MHD_NO;
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

/* A reply that is written in memory. */
struct draft {
    char *body;
    size_t size;
    FILE *out;
};

static bool begin_draft(struct draft *draft)
{
    *draft = (struct draft){0};
    draft->out = open_memstream(&draft->body, &draft->size);
    return draft->out;
}

static enum MHD_Result send_draft(struct MHD_Connection *connection, unsigned status, struct draft *draft,
                                  const char *content_type)
{
    fclose(draft->out);
    struct MHD_Response *response = MHD_create_response_from_buffer(draft->size, draft->body, MHD_RESPMEM_MUST_COPY);
    free(draft->body);
    return send_response(connection, status, response, content_type, API_POLICY);
}

static enum MHD_Result send_error(struct MHD_Connection *connection, unsigned status, const char *message)
{
    struct draft draft;

    if (!begin_draft(&draft))
        return MHD_NO;
    json_write_member(draft.out, "{", "error", message);
    fputs("}\n", draft.out);
    return send_draft(connection, status, &draft, "application/json");
}

/* It needs no token, so it gives no detail. */
static enum MHD_Result send_health(struct MHD_Connection *connection, const struct web *web, bool must_store)
{
    const char *problem = !pulse_is_alive(web->pulse)              ? "the pipeline is stuck"
                          : must_store && web->pulse->trouble.kind ? "not storing"
                          : must_store && web->is_stopping         ? "stopping"
                                                                   : NULL;
    struct draft draft;

    if (!begin_draft(&draft))
        return MHD_NO;
    fprintf(draft.out, "%s\n", problem ? problem : "ok");
    return send_draft(connection, problem ? STATUS_UNAVAILABLE : STATUS_OK, &draft, "text/plain; charset=utf-8");
}

static enum MHD_Result send_metrics(struct MHD_Connection *connection, const struct web *web)
{
    struct draft draft;

    if (!begin_draft(&draft))
        return MHD_NO;
    metrics_write(web->pulse, draft.out);
    return send_draft(connection, STATUS_OK, &draft, "text/plain; version=0.0.4; charset=utf-8");
}

/* The call outlives the response, which borrows its memory. */
static enum MHD_Result send_result(struct MHD_Connection *connection, const struct api_call *call)
{
    const struct spool *body = &call->body;

    if (call->status != STATUS_OK)
        return send_error(connection, call->status, call->error.message);
    struct MHD_Response *response =
        body->is_on_disk
            ? MHD_create_response_from_fd64(body->source.size, fcntl(body->fd, F_DUPFD_CLOEXEC, 0))
            : MHD_create_response_from_buffer(body->memory.count, body->memory.items, MHD_RESPMEM_PERSISTENT);
    return send_response(connection, STATUS_OK, response, call->content_type, API_POLICY);
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* A browser and `go tool pprof` can send only Basic, so the token may also be its password. */
static bool has_token(const struct access *access, struct MHD_Connection *connection)
{
    const char *authorization = header(connection, "Authorization");
    char *password = NULL;

    if (authorization && strncasecmp(authorization, "Bearer ", strlen("Bearer ")) == 0)
        return access_allows_token(access, authorization + strlen("Bearer "));
    MHD_free(MHD_basic_auth_get_username_password(connection, &password));
    bool is_allowed = access_allows_token(access, password);
    MHD_free(password);
    return is_allowed;
}

static void close_if_idle(struct web *web)
{
    if (!web->is_stopping || web->open_queries)
        return;
    http_server_close(web->server);
    free(web);
}

static void run_query(struct job *job)
{
    struct exchange *exchange = (struct exchange *)job;

    api_run(&exchange->call, &exchange->web->limits, exchange->deadline_ms);
}

static void on_query_done(struct job *job)
{
    struct exchange *exchange = (struct exchange *)job;
    struct web *web = exchange->web;

    web->open_queries--;
    http_server_resume(web->server, exchange->connection);
    close_if_idle(web);
}

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *key, const char *value)
{
    struct exchange *exchange = context;

    exchange->has_bad_parameter = *key && !api_add_parameter(&exchange->call, key, value, &exchange->call.error);
    return exchange->has_bad_parameter ? MHD_NO : MHD_YES;
}

static enum MHD_Result start_query(struct web *web, struct MHD_Connection *connection, const char *name, void **state)
{
    const char *site = header(connection, "Sec-Fetch-Site"), *mode = header(connection, "Sec-Fetch-Mode");
    struct exchange *exchange = *state = malloc(sizeof *exchange);

    if (!exchange)
        return MHD_NO;
    *exchange = (struct exchange){
        {run_query, on_query_done, &web->queue}, web, connection, time_monotonic_ms() + QUERY_WITHIN_MS};
    if (!api_begin(&exchange->call, name))
        return send_error(connection, STATUS_NOT_FOUND, "the API has no such route");
    /* Another site could not read the reply, but it could keep the server busy. A link to follow is fine. */
    if (site && strcmp(site, "cross-site") == 0 && mode && strcmp(mode, "navigate") != 0)
        return send_error(connection, STATUS_FORBIDDEN, "the request comes from another site");
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, take_parameter, exchange);
    if (exchange->has_bad_parameter)
        return send_error(connection, STATUS_BAD_REQUEST, exchange->call.error.message);
    if (web->is_stopping || web->open_queries >= JOBS_MAX_QUERIES + MAX_WAITING_QUERIES)
        return send_error(connection, STATUS_UNAVAILABLE, "too many queries are waiting; try again shortly");
    web->open_queries++;
    MHD_suspend_connection(connection);
    jobs_start(&exchange->job);
    return MHD_YES;
}

static enum MHD_Result handle(struct http_handler *handler, struct MHD_Connection *connection, const char *method,
                              const char *path, void **state)
{
    struct web *web = (struct web *)handler;
    const struct page_file *file = page_find(path);

    if (*state)
        return send_result(connection, &((struct exchange *)*state)->call);
    if (strcmp(path, "/healthz") == 0 || strcmp(path, "/readyz") == 0)
        return send_health(connection, web, strcmp(path, "/readyz") == 0);
    if (!access_allows_host(web->access, header(connection, "Host")))
        return send_error(connection, STATUS_FORBIDDEN,
                          "this server does not answer to that Host; http.allowed_hosts can add it");
    if (!has_token(web->access, connection))
        return send_error(connection, STATUS_UNAUTHORIZED, "send the token as a Bearer token, or as the password");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return send_error(connection, STATUS_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
    if (strcmp(path, "/metrics") == 0)
        return send_metrics(connection, web);
    if (file)
        return send_response(
            connection, STATUS_OK,
            MHD_create_response_from_buffer(strlen(file->text), (void *)file->text, MHD_RESPMEM_PERSISTENT),
            file->content_type, PAGE_POLICY);
    if (bytes_start_with(bytes_of(path), API_PREFIX))
        return start_query(web, connection, path + strlen(API_PREFIX), state);
    return send_error(connection, STATUS_NOT_FOUND, "there is no such page");
}

static void release_exchange(void *state)
{
    api_release(&((struct exchange *)state)->call);
    free(state);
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

struct web *web_start(uv_loop_t *loop, const struct config *config, struct access *access, const struct pulse *pulse,
                      struct error *err)
{
    struct web *web = malloc(sizeof *web);

    if (!web) {
        error_set(err, ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    *web = (struct web){
        .handler = {handle, release_exchange},
        .access = access,
        .pulse = pulse,
        .limits = {config->database, (size_t)config->policy.memory_limit_bytes / JOBS_MAX_QUERIES, &web->is_stopping},
        .queue = {loop, JOBS_MAX_QUERIES, MEMORY_FOR_QUERY},
    };
    struct arena arena = {0};
    struct tls_identity tls = {0};
    if (read_pem(config->cert_file, &arena, &tls.certificate, err) && read_pem(config->key_file, &arena, &tls.key, err))
        web->server = http_server_open(loop, &access->address, tls, &web->handler, err);
    arena_release(&arena);
    if (!web->server) {
        error_wrap(err, "%s", config->listen ? config->listen : DEFAULT_LISTEN);
        free(web);
        return NULL;
    }
    log_address(&access->address, config->key_file);
    return web;
}

void web_stop(struct web *web)
{
    web->is_stopping = true;
    close_if_idle(web);
}
