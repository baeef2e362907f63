#include "remote/curl_loop.h"

#include <stdlib.h>

struct watched_socket {
    uv_poll_t poll;
    curl_socket_t fd;
    struct http_client *client;
};

static void act(struct http_client *client, curl_socket_t fd, int events)
{
    int count;

    curl_multi_socket_action(client->multi, fd, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &count));)
        if (message->msg == CURLMSG_DONE)
            client->on_transfer_done(message->easy_handle, message->data.result);
}

static void on_socket_ready(uv_poll_t *poll, int status, int events)
{
    struct watched_socket *socket = poll->data;

    if (status < 0) /* Told of an error, curl would say only that. If it tries the socket, it finds the cause. */
        events = UV_READABLE | UV_WRITABLE;
    act(socket->client, socket->fd,
        (events & UV_READABLE ? CURL_CSELECT_IN : 0) | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(uv_timer_t *timer)
{
    act(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static void free_owner(uv_handle_t *handle)
{
    free(handle->data);
}

/* A socket that cannot be watched is left to its transfer's timeout: to return an error would end all transfers. */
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

struct http_client *curl_loop_open(uv_loop_t *loop, void (*on_transfer_done)(CURL *easy, CURLcode code))
{
    struct http_client *client = calloc(1, sizeof *client);

    if (!client || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(client->multi = curl_multi_init())) {
        free(client);
        return NULL;
    }
    client->on_transfer_done = on_transfer_done;
    uv_timer_init(loop, &client->timer);
    client->timer.data = client;
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    return client;
}

void http_client_close(struct http_client *client)
{
    curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    uv_close((uv_handle_t *)&client->timer, free_owner);
}
