#include "server/http_server.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/times.h"

/* A client that drips bytes is never idle, so time is counted from the start. */
#define REQUEST_WITHIN_MS (10 * SECOND_MS)
#define REPLY_WITHIN_MS (2 * MINUTE_MS)
#define SWEEP_MS SECOND_MS

struct client {
    int fd; /* -1 for a free place. */
    int64_t deadline_ms;
};

struct http_server {
    struct MHD_Daemon *daemon;
    struct http_handler *handler;
    uv_poll_t poll;
    uv_timer_t timer;
    int open_handles, deferred_count;
    bool is_closing;
    struct client clients[SERVER_MAX_CONNECTIONS];
};

static void set_deadline(struct MHD_Connection *connection, int64_t within_ms)
{
    struct client *client = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

    if (client)
        client->deadline_ms = time_monotonic_ms() + within_ms;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **socket_context,
                          enum MHD_ConnectionNotificationCode code)
{
    struct http_server *server = context;
    struct client *client = *socket_context;

    if (client)
        client->fd = -1;
    for (size_t i = 0; code == MHD_CONNECTION_NOTIFY_STARTED && i < SERVER_MAX_CONNECTIONS; i++) {
        if (server->clients[i].fd < 0) {
            server->clients[i] =
                (struct client){MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
                                time_monotonic_ms() + REQUEST_WITHIN_MS};
            *socket_context = &server->clients[i];
            return;
        }
    }
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload, size_t *upload_size,
                                  void **state)
{
    struct http_server *server = context;
    struct http_call *exchange = *state;
    struct bytes piece = {(const uint8_t *)upload, *upload_size};

    *upload_size = 0;
    if (exchange)
        return exchange->go_on(exchange, piece);
    set_deadline(connection, REPLY_WITHIN_MS);
    enum MHD_Result result = server->handler->handle(server->handler, connection, method, path, &exchange);
    if (exchange)
        exchange->server = server;
    *state = exchange;
    return result;
}

static void on_request_over(void *context, struct MHD_Connection *connection, void **state,
                            enum MHD_RequestTerminationCode code)
{
    struct http_call *exchange = *state;

    set_deadline(connection, REQUEST_WITHIN_MS);
    if (exchange)
        exchange->release(exchange);
}

static void on_timer(uv_timer_t *timer);

static void serve(struct http_server *server)
{
    MHD_UNSIGNED_LONG_LONG wait_ms;
    int64_t now_ms = time_monotonic_ms();
    bool has_clients = false;

    MHD_run(server->daemon);
    for (const struct client *client = server->clients; client < server->clients + SERVER_MAX_CONNECTIONS; client++) {
        has_clients |= client->fd >= 0;
        if (client->fd >= 0 && now_ms > client->deadline_ms)
            shutdown(client->fd, SHUT_RDWR);
    }
    if (MHD_get_timeout(server->daemon, &wait_ms) == MHD_YES)
        uv_timer_start(&server->timer, on_timer, MIN(MAX(wait_ms, 1), SWEEP_MS), 0);
    else if (has_clients)
        uv_timer_start(&server->timer, on_timer, SWEEP_MS, 0);
}

static void on_timer(uv_timer_t *timer)
{
    serve(timer->data);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    serve(poll->data);
}

/* Ours and not the library's, so that a failure has its cause. */
static int open_socket(struct sockaddr_storage *address, struct error *err)
{
    socklen_t size = sizeof *address;
    int fd = socket(address->ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = true;

    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, (struct sockaddr *)address, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, (struct sockaddr *)address, &size) == 0)
        return fd;
    error_errno(err, "listen");
    if (fd >= 0)
        close(fd);
    return -1;
}

struct http_server *http_server_open(uv_loop_t *loop, struct sockaddr_storage *address, struct tls_identity tls,
                                     struct http_handler *handler, struct error *err)
{
    int fd = open_socket(address, err);
    struct http_server *server = fd < 0 ? NULL : calloc(1, sizeof *server);
    struct MHD_OptionItem tls_options[] = {{MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)tls.certificate},
                                           {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)tls.key},
                                           {MHD_OPTION_END}};

    if (server)
        server->daemon = MHD_start_daemon(
            MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (tls.key ? MHD_USE_TLS : 0), 0, NULL, NULL, on_request, server,
            MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)SERVER_MAX_CONNECTIONS,
            MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)2 * SERVER_MAX_REQUEST_BYTES, MHD_OPTION_NOTIFY_CONNECTION,
            on_connection, server, MHD_OPTION_NOTIFY_COMPLETED, on_request_over, server, MHD_OPTION_ARRAY,
            tls.key ? tls_options : tls_options + 2, MHD_OPTION_END);
    if (!server || !server->daemon) {
        if (fd >= 0) {
            error_set(err, ERROR_SYSTEM, "the HTTP server cannot start%s",
                      tls.key
                          ? "; http.cert_file and http.key_file must be a PEM certificate and its key, with no password"
                          : "");
            close(fd);
        }
        free(server);
        return NULL;
    }
    server->handler = handler;
    for (size_t i = 0; i < SERVER_MAX_CONNECTIONS; i++)
        server->clients[i].fd = -1;
    uv_timer_init(loop, &server->timer);
    uv_poll_init(loop, &server->poll, MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    server->timer.data = server->poll.data = server;
    server->open_handles = 2;
    uv_poll_start(&server->poll, UV_READABLE, on_ready);
    serve(server);
    return server;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct http_server *server = handle->data;

    if (--server->open_handles == 0)
        free(server);
}

void http_server_close(struct http_server *server)
{
    server->is_closing = true;
    if (server->deferred_count)
        return;
    uv_close((uv_handle_t *)&server->poll, on_handle_closed);
    uv_close((uv_handle_t *)&server->timer, on_handle_closed);
    MHD_stop_daemon(server->daemon);
}

static void run_deferred(struct job *job)
{
    struct http_call *exchange = CONTAINER_OF(job, struct http_call, job);

    exchange->work(exchange);
}

static void on_deferred_done(struct job *job)
{
    struct http_call *exchange = CONTAINER_OF(job, struct http_call, job);
    struct http_server *server = exchange->server;

    server->deferred_count--;
    MHD_resume_connection(exchange->connection);
    set_deadline(exchange->connection, REPLY_WITHIN_MS);
    serve(server);
    if (server->is_closing)
        http_server_close(server);
}

bool http_call_defer(struct http_call *exchange, void (*work)(struct http_call *exchange), struct job_queue *queue,
                     size_t max_waiting)
{
    if (exchange->server->is_closing || queue->waiting >= max_waiting)
        return false;
    exchange->server->deferred_count++;
    exchange->work = work;
    exchange->job = (struct job){run_deferred, on_deferred_done, queue};
    MHD_suspend_connection(exchange->connection);
    jobs_start(&exchange->job);
    return true;
}
