/* server/http_server.h: runs libmicrohttpd on the libuv loop, with a deadline for every connection. It knows nothing of
 * routes. All functions and callbacks run on the loop thread, except for the `work` of a deferred call. */
#pragma once

#include <uv.h>

#include "core/error.h"
#include "core/jobs.h"
#include "server/microhttpd.h"

#define SERVER_MAX_REQUEST_BYTES 16384 /* This is for the request line and the headers, and not for the body. */

/* A request that is not answered at once. Its owner sets the first three members, and keeps it until `release`. */
struct http_call {
    struct MHD_Connection *connection;
    /* This is called with each chunk of the body, and then with an empty one. At that point it must reply or call
     * http_call_defer(). When the deferred work is done, it is called with an empty chunk again. */
    enum MHD_Result (*on_body)(struct http_call *call, struct bytes chunk);
    void (*release)(struct http_call *call); /* This is called when the request is over, however it ended. */
    bool is_dropped; /* For `release`: the server has closed the connection, because the client was too slow. */
    int fd;          /* For `work`: this is the client's socket, which stays open until that has returned. */
    struct http_server *server;
    struct job job;
    void (*work)(struct http_call *call);
};

struct http_handler {
    /* This is called when the headers have arrived. It replies, or sets `*call`, or both. */
    enum MHD_Result (*handle)(struct http_handler *handler, struct MHD_Connection *connection, const char *method,
                              const char *path, struct http_call **call);
};

struct http_server;

/* These are the texts of two PEM files. Both are NULL for plain HTTP. */
struct tls_identity {
    const char *certificate, *key;
};

/* Returns NULL and sets `err` on failure. If the port of `address` is 0, it is set to the one that was chosen. */
struct http_server *http_server_open(uv_loop_t *loop, struct sockaddr_storage *address, struct tls_identity tls,
                                     struct http_handler *handler, struct error *err);
/* Returns at once. The server closes when its deferred work has ended, and is freed on a later turn of the loop. */
void http_server_close(struct http_server *server);
/* Suspends the connection, and runs `work` on a worker. Call it only from `on_body`. Returns false if the queue already
 * has `max_waiting` jobs waiting, or if the server is closing. */
bool http_call_defer(struct http_call *call, void (*work)(struct http_call *call), struct job_queue *queue,
                     size_t max_waiting);
