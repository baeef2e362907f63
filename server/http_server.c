/* server/http_server.c: libmicrohttpd runs without a thread of its own. The loop watches its epoll descriptor and a
 * timer, and calls it when either fires.
 *
 * The library's own timeout is for idle connections, and a client that sends a byte now and then is never idle. So this
 * file gives each connection a deadline, and server/clients.c drops those that are late or in the way. */
#include "server/http_server.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/threads.h"
#include "core/times.h"
#include "server/clients.h"

/* A client has the first of these times to send its headers, and the second to send its body or to read the reply. */
#define REQUEST_WITHIN_MS (10 * SECOND_MS)
#define REPLY_WITHIN_MS (2 * MINUTE_MS)

struct http_server {
    struct MHD_Daemon *daemon;
    struct http_handler *handler;
    uv_poll_t poll;
    uv_timer_t timer;
    uv_idle_t idle; /* It is active while the library has more to do at once, such as sending a long reply. */
    int open_handles, deferred_count;
    bool has_tls, is_closing;
    bool has_closed_connection; /* One was closed during the latest run of the library. */
    struct clients clients;
};

/* The library accepts no more connections than there are entries, so each has one. */
static struct client *client_of(struct MHD_Connection *connection)
{
    struct client *client = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

    assert(client);
    return client;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **socket_context,
                          enum MHD_ConnectionNotificationCode code)
{
    struct http_server *server = context;

    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *socket_context = clients_add(&server->clients, fd, server->has_tls, REQUEST_WITHIN_MS);
    } else {
        client_remove(client_of(connection));
        server->has_closed_connection = true;
    }
}

/* The library calls this first for the headers, then for each chunk of the body, and then with no data. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload, size_t *upload_size,
                                  void **state)
{
    struct http_server *server = context;
    struct http_call *call = *state;
    struct bytes chunk = {(const uint8_t *)upload, *upload_size};

    *upload_size = 0; /* This tells the library that the whole chunk is consumed. */
    if (call)
        return call->on_body(call, chunk);
    client_begin_turn(client_of(connection), REPLY_WITHIN_MS);
    enum MHD_Result result = server->handler->handle(server->handler, connection, method, path, &call);
    if (call)
        call->server = server;
    *state = call;
    return result;
}

static void on_request_over(void *context, struct MHD_Connection *connection, void **state,
                            enum MHD_RequestTerminationCode code)
{
    struct http_call *call = *state;

    client_begin_turn(client_of(connection), REQUEST_WITHIN_MS); /* The connection may be kept for another request. */
    if (!call)
        return;
    assert(!call->job.is_busy); /* The library does not end a request while its connection is suspended. */
    call->is_dropped = client_of(connection)->is_dropped;
    call->release(call);
}

static void on_timer(uv_timer_t *timer);
static void on_idle(uv_idle_t *idle);

/* Lets the library do all that it can without blocking, enforces the deadlines, and sets the timer. */
static void serve(struct http_server *server)
{
    MHD_UNSIGNED_LONG_LONG library_wait_ms;

    ASSERT_LOOP_THREAD();
    server->has_closed_connection = false;
    MHD_run(server->daemon);
    int64_t wait_ms = clients_sweep(&server->clients);
    bool has_timeout = MHD_get_timeout(server->daemon, &library_wait_ms) == MHD_YES;
    bool has_work = has_timeout && library_wait_ms == 0;
    if (has_timeout)
        wait_ms = (int64_t)MIN(library_wait_ms, (uint64_t)MAX(wait_ms, 0));
    /* At its limit of connections the library stops listening. It starts again only in the run after one has closed. */
    if (server->has_closed_connection)
        wait_ms = 0;
    if (wait_ms >= 0)
        uv_timer_start(&server->timer, on_timer, (uint64_t)MAX(wait_ms, 1), 0);
    /* The library sends one block in each run. A timer cannot come back sooner than a millisecond later. */
    if (has_work)
        uv_idle_start(&server->idle, on_idle);
    else
        uv_idle_stop(&server->idle);
}

static void on_idle(uv_idle_t *idle)
{
    serve(idle->data);
}

static void on_timer(uv_timer_t *timer)
{
    serve(timer->data);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    serve(poll->data);
}

/* The library could open the socket itself, but it would not say why that failed. */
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

/* If it succeeds, the library owns `fd`. */
static bool start_library(struct http_server *server, int fd, struct tls_identity tls, struct error *err)
{
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (tls.key ? MHD_USE_TLS : 0);
    struct MHD_OptionItem no_options[] = {{MHD_OPTION_END}};
    struct MHD_OptionItem tls_options[] = {{MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)tls.certificate},
                                           {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)tls.key},
                                           {MHD_OPTION_END}};

    /* The library reads a request into half of a connection's memory, so the limit is doubled. */
    server->daemon = MHD_start_daemon(
        flags, 0, NULL, NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)SERVER_MAX_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)2 * SERVER_MAX_REQUEST_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_NOTIFY_COMPLETED, on_request_over, server,
        MHD_OPTION_ARRAY, tls.key ? tls_options : no_options, MHD_OPTION_END);
    if (server->daemon)
        return true;
    return error_set(
        err, ERROR_SYSTEM, "the HTTP server cannot start%s",
        tls.key ? "; http.cert_file and http.key_file must be a PEM certificate and its key, with no password" : "");
}

struct http_server *http_server_open(uv_loop_t *loop, struct sockaddr_storage *address, struct tls_identity tls,
                                     struct http_handler *handler, struct error *err)
{
    int fd = open_socket(address, err);

    if (fd < 0)
        return NULL;
    struct http_server *server = calloc(1, sizeof *server);
    if (!server)
        error_set(err, ERROR_SYSTEM, "out of memory");
    if (!server || !start_library(server, fd, tls, err)) {
        close(fd);
        free(server);
        return NULL;
    }
    server->handler = handler;
    server->has_tls = tls.key != NULL;
    clients_init(&server->clients);
    uv_timer_init(loop, &server->timer);
    uv_poll_init(loop, &server->poll, MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_idle_init(loop, &server->idle);
    server->timer.data = server->poll.data = server->idle.data = server;
    server->open_handles = 3;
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
    ASSERT_LOOP_THREAD();
    server->is_closing = true;
    if (server->deferred_count) /* The library must not be stopped while a connection is suspended. */
        return;
    uv_close((uv_handle_t *)&server->poll, on_handle_closed);
    uv_close((uv_handle_t *)&server->timer, on_handle_closed);
    uv_close((uv_handle_t *)&server->idle, on_handle_closed);
    MHD_stop_daemon(server->daemon);
}

static void run_deferred(struct job *job)
{
    struct http_call *call = CONTAINER_OF(job, struct http_call, job);

    call->work(call);
}

static void on_deferred_done(struct job *job)
{
    struct http_call *call = CONTAINER_OF(job, struct http_call, job);
    struct http_server *server = call->server;

    assert(server->deferred_count > 0);
    server->deferred_count--;
    MHD_resume_connection(call->connection);
    client_begin_turn(client_of(call->connection), REPLY_WITHIN_MS);
    serve(server); /* This sends the reply, and may release `call`. */
    if (server->is_closing)
        http_server_close(server);
}

bool http_call_defer(struct http_call *call, void (*work)(struct http_call *call), struct job_queue *queue,
                     size_t max_waiting)
{
    ASSERT_LOOP_THREAD();
    assert(call->server && !call->job.is_busy);
    if (call->server->is_closing || queue->waiting >= max_waiting)
        return false;
    call->server->deferred_count++;
    call->work = work;
    call->fd = client_of(call->connection)->fd;
    call->job = (struct job){run_deferred, on_deferred_done, queue};
    client_of(call->connection)->is_served = true;
    MHD_suspend_connection(call->connection);
    jobs_start(&call->job);
    return true;
}
