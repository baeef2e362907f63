/* remote/http_client.h: outgoing HTTP, by libcurl on a libuv loop. Loop thread only, but for http_perform(). */
#pragma once

#include <stdatomic.h>
#include <uv.h>

#include "core/arena.h"
#include "remote/http_settings.h"

#define HTTP_MAX_REDIRECTS 5

enum http_outcome {
    HTTP_OK,
    HTTP_NOT_MODIFIED,
    HTTP_UNREACHABLE, /* No connection, or one that broke. */
    HTTP_TIMEOUT,
    HTTP_BAD_STATUS,
    HTTP_TOO_LARGE,
    HTTP_SINK_FAILED,
    HTTP_NO_SECRET, /* Its file cannot be read. */
};

/* The caller fills in the first part, and keeps the request alive until `on_done` or http_cancel(). */
struct http_request {
    const char *url;
    const struct http_settings *settings; /* NULL for none. */
    struct bytes post;                    /* The body to send. Its data is NULL for a GET. */
    const char *headers[3];               /* More of them. Any may be NULL. */
    int64_t timeout_ms, max_bytes;
    int64_t stall_ms;       /* Unless 0, it also times out if so long brings next to nothing. */
    const char *limit_name; /* The setting behind `max_bytes`, or NULL. */
    bool may_use_proxy;     /* That of the environment. It is meant for the way out, and targets are usually near. */
    struct byte_sink *body; /* Gets the body of a successful reply only. */
    void (*on_done)(struct http_request *request);
    void *context;
    char etag[128]; /* Unless empty, a reply with this tag is not sent again. Set from each successful reply. */

    enum http_outcome outcome;
    long status;        /* 0 if no reply came. */
    struct error error; /* Unless the outcome is one of the first two. It holds no credentials. */
    struct transfer *transfer;
};

struct http_client;

struct http_client *http_client_open(uv_loop_t *loop, struct error *err);
/* Cancel its requests first. The memory is freed on a later turn of the loop. */
void http_client_close(struct http_client *client);

/* If this succeeds, `on_done` is called on a later turn of the loop. If not, the outcome is set. */
bool http_start(struct http_client *client, struct http_request *request);
/* Does nothing to a request that is not under way. `on_done` is not called. */
void http_cancel(struct http_request *request);
/* Blocks until the outcome is set, on any thread but the loop's. `on_done` is not called. */
void http_perform(struct http_request *request, const atomic_bool *cancelled);

/* Keeps a connection from one blocking request to the next. All zeros is a fresh one. */
struct http_session {
    void *multi;
};

/* As http_perform(). */
void http_session_perform(struct http_session *session, struct http_request *request, const atomic_bool *cancelled);
/* Leaves a fresh one. */
void http_session_end(struct http_session *session);
