/* remote/http_client.c: drives the libcurl multi handles that hold the transfers of remote/http_transfer.h. On the
 * event loop, libcurl says which sockets and which timeout to watch, and libuv watches them. A blocking request polls a
 * multi handle of its own. */
#include "remote/http_client.h"

#include <stdlib.h>
#include <unistd.h>

#include "core/jobs.h"
#include "core/threads.h"
#include "core/times.h"
#include "host/client.h"
#include "remote/http_transfer.h"

#define CANCEL_POLL_MS 100 /* How often a blocking request looks whether it was cancelled. */
/* libcurl reads all of its cache of names, and of numeric addresses too, at the end of each transfer. With thousands of
 * targets that would take most of the loop's time, so one transfer in this many empties the cache. */
#define NAME_CACHE_TRANSFERS 512

struct http_client {
    CURLM *multi;
    uv_timer_t timer;
    uv_idle_t idle; /* It is active from when the timer fires until libcurl has been told. */
    size_t started_count;
};

/* A socket of libcurl's that the loop polls. It is freed when its handle has closed. */
struct watched_socket {
    uv_poll_t poll;
    curl_socket_t fd;
    struct http_client *client;
};

/* Asks the helper for a connection to a process's socket. It frees itself when it is done. */
struct connect_job {
    struct job job;
    struct http_client *client;
    struct http_request *request; /* It is NULL once the request has been cancelled. */
    atomic_bool is_cancelled;
    struct process_socket socket;
    int connection;
    struct error error;
};

/* The queue is not a member of the client, because the job of a cancelled request can outlast the client. */
static struct job_queue connect_jobs;

static bool goes_to_process(const struct http_request *request)
{
    return request->settings && request->settings->process_socket.inode;
}

/* Sets the outcome of the request that a CURLMSG_DONE message is about, and returns that request. */
static struct http_request *finish_request(const CURLMsg *message)
{
    char *context = NULL;

    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &context);
    struct http_request *request = (struct http_request *)context;
    http_transfer_finish(request, message->data.result);
    return request;
}

/* Requests on the event loop. */

/* Lets libcurl work on a socket, or on its timeouts, and then reports each transfer that has ended. */
static void drive_transfers(struct http_client *client, curl_socket_t fd, int events)
{
    int count;

    curl_multi_socket_action(client->multi, fd, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &count));) {
        if (message->msg != CURLMSG_DONE)
            continue;
        struct http_request *request = finish_request(message);
        request->on_done(request);
    }
}

static void on_socket_ready(uv_poll_t *poll, int status, int events)
{
    struct watched_socket *socket = poll->data;

    /* If libcurl is told of an error, it reports no cause. If it tries to use the socket, it finds the cause itself. */
    if (status < 0)
        events = UV_READABLE | UV_WRITABLE;
    drive_transfers(socket->client, socket->fd,
                    (events & UV_READABLE ? CURL_CSELECT_IN : 0) | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void on_idle(uv_idle_t *idle)
{
    uv_idle_stop(idle);
    drive_transfers(idle->data, CURL_SOCKET_TIMEOUT, 0);
}

/* libuv runs timers for as long as any is due. A request can fail within libcurl's timeout, and its owner can start
 * the next, which sets the timer again. If libcurl ran from here, no socket would be polled until that chain ended. So
 * it runs from an idle handle. */
static void on_timer(uv_timer_t *timer)
{
    uv_idle_start(&((struct http_client *)timer->data)->idle, on_idle);
}

static void free_owner(uv_handle_t *handle)
{
    free(handle->data);
}

/* libcurl calls this to say which events it wants on a socket. A socket that cannot be watched is left to the timeout
 * of its transfer, because returning an error would end all transfers. */
static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *client_context, void *socket_context)
{
    struct http_client *client = client_context;
    struct watched_socket *socket = socket_context;

    if (what == CURL_POLL_REMOVE) {
        if (socket)
            uv_close((uv_handle_t *)&socket->poll, free_owner);
        curl_multi_assign(client->multi, fd, NULL);
        return 0;
    }
    if (!socket) {
        socket = malloc(sizeof *socket);
        if (!socket || uv_poll_init_socket(client->timer.loop, &socket->poll, fd) != 0) {
            free(socket);
            return 0;
        }
        socket->fd = fd;
        socket->client = client;
        socket->poll.data = socket;
        curl_multi_assign(client->multi, fd, socket);
    }
    uv_poll_start(&socket->poll, (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0),
                  on_socket_ready);
    return 0;
}

/* libcurl calls this to say when it next wants to run. A negative timeout means never. */
static int set_timer(CURLM *multi, long timeout_ms, void *context)
{
    struct http_client *client = context;

    if (timeout_ms < 0) {
        uv_timer_stop(&client->timer);
    } else {
        /* libcurl does not ask again if its timer fires early, as it would from a stale or rounded loop time. */
        uv_update_time(client->timer.loop);
        uv_timer_start(&client->timer, on_timer, (uint64_t)timeout_ms + (timeout_ms > 0), 0);
    }
    return 0;
}

struct http_client *http_client_open(uv_loop_t *loop, size_t max_connections, struct error *err)
{
    struct http_client *client = calloc(1, sizeof *client);

    ASSERT_LOOP_THREAD();
    if (client && curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
        client->multi = curl_multi_init();
    if (!client || !client->multi) {
        free(client);
        error_set(err, ERROR_SYSTEM, "libcurl cannot start");
        return NULL;
    }
    connect_jobs = (struct job_queue){loop, JOBS_MAX_CONNECTS};
    uv_timer_init(loop, &client->timer);
    uv_idle_init(loop, &client->idle);
    client->timer.data = client->idle.data = client;
    curl_multi_setopt(client->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long)max_connections);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    return client;
}

static void on_idle_closed(uv_handle_t *idle)
{
    uv_close((uv_handle_t *)&((struct http_client *)idle->data)->timer, free_owner);
}

void http_client_close(struct http_client *client)
{
    ASSERT_LOOP_THREAD();
    curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    uv_timer_stop(&client->timer);
    uv_close((uv_handle_t *)&client->idle, on_idle_closed);
}

static void ask_for_connection(struct job *job)
{
    struct connect_job *connect = CONTAINER_OF(job, struct connect_job, job);

    connect->connection = connect->is_cancelled ? -1 : host_connect(&connect->socket, &connect->error);
}

static void on_connection_given(struct job *job)
{
    struct connect_job *connect = CONTAINER_OF(job, struct connect_job, job);
    struct http_request *request = connect->request;

    if (!request && connect->connection >= 0)
        close(connect->connection);
    if (request) {
        request->connect_job = NULL;
        if (connect->connection < 0)
            http_transfer_refuse(request, &connect->error);
        if (connect->connection < 0 || !http_transfer_start(connect->client->multi, request, connect->connection))
            request->on_done(request);
    }
    free(connect);
}

static bool start_connecting(struct http_client *client, struct http_request *request)
{
    request->connect_job = malloc(sizeof *request->connect_job);
    if (!request->connect_job) {
        http_transfer_refuse(request, &(struct error){ERROR_SYSTEM, .message = "out of memory"});
        return false;
    }
    *request->connect_job = (struct connect_job){{ask_for_connection, on_connection_given, &connect_jobs},
                                                 client,
                                                 request,
                                                 .socket = request->settings->process_socket};
    jobs_start(&request->connect_job->job);
    return true;
}

bool http_start(struct http_client *client, struct http_request *request)
{
    ASSERT_LOOP_THREAD();
    if (goes_to_process(request))
        return start_connecting(client, request);
    if (!http_transfer_start(client->multi, request, -1))
        return false;
    if (++client->started_count % NAME_CACHE_TRANSFERS == 0)
        http_transfer_empty_name_cache(request);
    return true;
}

void http_cancel(struct http_request *request)
{
    ASSERT_LOOP_THREAD();
    if (request->connect_job) {
        request->connect_job->request = NULL;
        request->connect_job->is_cancelled = true;
        request->connect_job = NULL;
    }
    http_transfer_free(request);
}

/* Blocking requests. */

static void start_blocking(CURLM *multi, struct http_request *request)
{
    struct error err;
    int connection = goes_to_process(request) ? host_connect(&request->settings->process_socket, &err) : -1;

    if (goes_to_process(request) && connection < 0)
        http_transfer_refuse(request, &err);
    else
        http_transfer_start(multi, request, connection);
}

void http_session_perform_all(struct http_session *session, struct http_request *requests, size_t count,
                              const atomic_bool *cancelled, int64_t grace_ms)
{
    int64_t give_up_ms = INT64_MAX;
    int running_count, queued_count;

    ASSERT_MAY_BLOCK();
    if (!session->multi)
        session->multi = curl_multi_init();
    if (count > 1) /* By default, libcurl closes most connections as the requests end. */
        curl_multi_setopt(session->multi, CURLMOPT_MAXCONNECTS, (long)count);
    for (size_t i = 0; i < count; i++)
        start_blocking(session->multi, &requests[i]);
    while (curl_multi_perform(session->multi, &running_count) == CURLM_OK && running_count) {
        if (*cancelled)
            give_up_ms = MIN(give_up_ms, time_monotonic_ms() + grace_ms);
        if (time_monotonic_ms() >= give_up_ms)
            break;
        curl_multi_poll(session->multi, NULL, 0, CANCEL_POLL_MS, NULL);
    }
    for (CURLMsg *message; (message = curl_multi_info_read(session->multi, &queued_count));)
        finish_request(message);
    for (size_t i = 0; i < count; i++)
        if (requests[i].transfer)
            http_transfer_finish(&requests[i], CURLE_ABORTED_BY_CALLBACK);
}

void http_session_perform(struct http_session *session, struct http_request *request, const atomic_bool *cancelled)
{
    http_session_perform_all(session, request, 1, cancelled, 0);
}

void http_session_end(struct http_session *session)
{
    curl_multi_cleanup(session->multi);
    session->multi = NULL;
}

void http_perform(struct http_request *request, const atomic_bool *cancelled)
{
    struct http_session session = {0};

    http_session_perform(&session, request, cancelled);
    http_session_end(&session);
}
