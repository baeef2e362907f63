/* remote/http_client.h: outgoing HTTP and HTTPS, by libcurl. A request runs in one of two ways. http_start() runs it on
 * the event loop, and is for the loop thread only. http_perform() blocks, and is for any other thread. */
#pragma once

#include <stdatomic.h>
#include <uv.h>

#include "core/arena.h"
#include "remote/http_settings.h"

#define HTTP_MAX_REDIRECTS 5

/* How a request ended. */
enum http_outcome {
    HTTP_OK,           /* The status was 200, and the sink has the whole body. */
    HTTP_NOT_MODIFIED, /* The request had an ETag, and the status was 304. */
    HTTP_UNREACHABLE,  /* There was no connection, or it broke. The request's `cause` says more. */
    HTTP_TIMEOUT,      /* `timeout_ms` or `stall_ms` ran out. */
    HTTP_BAD_STATUS,   /* The status was any other, or a redirect could not be followed. */
    HTTP_TOO_LARGE,    /* The body is larger than `max_bytes`. */
    HTTP_SINK_FAILED,  /* The sink could not store the body, or memory ran out. */
    HTTP_NO_SECRET,    /* The file of a user name, a password or a token cannot be read or is malformed. */
};

/* Why a server was HTTP_UNREACHABLE. Two kinds of failure have no value here:
 *
 * - A failed system call leaves its errno in the request's `error.system_code`: ECONNREFUSED if nothing listens, or
 *   EACCES for a socket (or, with HTTP_NO_SECRET, a file) that the user may not open.
 * - libcurl has no code for a TLS alert ("certificate required", "bad certificate") or for a server that does not speak
 *   TLS ("wrong version number"). It only quotes the TLS library's words, which end up in `error.message`. */
enum http_cause {
    HTTP_CAUSE_OTHER,                 /* None of the following applies, or the outcome is not HTTP_UNREACHABLE. */
    HTTP_CAUSE_NAME_NOT_RESOLVED,     /* The host's name has no address. */
    HTTP_CAUSE_CERTIFICATE_UNTRUSTED, /* The server's certificate has expired, or no trusted authority signed it. */
    HTTP_CAUSE_CERTIFICATE_NAME,      /* The server's certificate is valid, but for another name. */
    HTTP_CAUSE_CLOSED_AT_ONCE,        /* The server accepted the connection, and reset it before the request was sent.
                                       * A TLS 1.3 server that requires a client certificate often does that. */
    HTTP_CAUSE_NO_CONNECTION_GIVEN,   /* The helper did not connect to the process's socket, so nothing was sent. */
};

/* The caller owns a request. The request, and all that it points to, must stay alive until it ends or is cancelled. It
 * can then be started again. */
struct http_request {
    /* The caller fills in these members. */
    const char *url;
    const struct http_settings *settings; /* Credentials, TLS and proxy. NULL means none of them. */
    struct bytes post;                    /* The body to POST. If its data is NULL, the request is a GET. */
    const char *headers[3];               /* Further headers, each "Name: value" or NULL. */
    int64_t timeout_ms;                   /* The limit for the whole request. */
    int64_t max_bytes;                    /* The limit for the body of the reply. */
    int64_t stall_ms; /* Unless this is 0, the request also times out when almost nothing arrives for this long. */
    const char *limit_name; /* The config key behind `max_bytes`, for the error message, or NULL. */
    bool may_use_proxy; /* Whether the environment's proxy applies. It is meant for the internet, not for targets. */
    struct byte_sink *body;       /* Receives the body of a reply with status 200, and of no other. */
    struct byte_sink *error_body; /* Unless it is NULL, it receives up to `max_bytes` of the body of any other reply. */
    const char *wanted_header;    /* Unless it is NULL, the client looks for a header of this name in the reply. */
    void (*on_done)(struct http_request *request);
    void *context;
    char etag[128]; /* Sent as If-None-Match unless it is empty. Each successful reply replaces it. */

    /* The client sets these members. */
    enum http_outcome outcome;
    enum http_cause cause;
    long status;    /* The HTTP status, or 0 if no reply came. */
    bool is_posted; /* All of `post` was sent, so the server may have acted on it even if no reply came. */
    bool has_wanted_header;
    int64_t retry_after_ms;    /* The reply's Retry-After asks for this wait. It is 0 if there is none. */
    struct error error;        /* Set unless the outcome is HTTP_OK or HTTP_NOT_MODIFIED. It holds no credentials. */
    struct transfer *transfer; /* The client's own state while the request is under way, and NULL otherwise. */
    struct connect_job *connect_job; /* It is set while the request waits for a process's socket. */
};

/* Requests on the event loop. These functions are for the loop thread only. */

struct http_client;

/* The caller owns the result until http_client_close(). Returns NULL and sets `err` on failure. Idle connections are
 * closed to stay within `max_connections`, and the caller must not have more requests than that under way. */
struct http_client *http_client_open(uv_loop_t *loop, size_t max_connections, struct error *err);
/* The caller must cancel the client's requests first. The memory is freed on a later turn of the loop. */
void http_client_close(struct http_client *client);
/* If this returns true, `on_done` is called on a later turn of the loop. If not, the outcome is already set. */
bool http_start(struct http_client *client, struct http_request *request);
/* Ends a request without calling `on_done`. Does nothing to a request that is not under way. */
void http_cancel(struct http_request *request);

/* Blocking requests. These functions are for any thread but the loop's, and never call `on_done`. */

/* A session keeps its connection open from one request to the next. A struct that is all zeros is a new session. */
struct http_session {
    void *multi;
};

/* Returns when the outcome is set. Another thread may set `*cancelled`, which soon ends it as HTTP_UNREACHABLE. */
void http_perform(struct http_request *request, const atomic_bool *cancelled);
/* Works like http_perform(), but reuses the session's connection. */
void http_session_perform(struct http_session *session, struct http_request *request, const atomic_bool *cancelled);
/* Runs `count` requests at once, each on a connection of its own, and returns when all have their outcomes. Once
 * `*cancelled` is set, those that are under way have `grace_ms` to finish. */
void http_session_perform_all(struct http_session *session, struct http_request *requests, size_t count,
                              const atomic_bool *cancelled, int64_t grace_ms);
/* Closes the session's connection, and leaves a new session in its place. */
void http_session_end(struct http_session *session);
