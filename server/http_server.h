/* server/http_server.h: libmicrohttpd on the libuv loop, with a deadline for every connection. Loop thread only. */
#pragma once

#include <microhttpd.h>
#include <uv.h>

#include "core/error.h"
#include "core/jobs.h"

#define SERVER_MAX_CONNECTIONS 128
#define SERVER_MAX_REQUEST_BYTES 16384

/* A request that is not answered at once. Its owner sets the first three members. */
struct http_call {
    struct MHD_Connection *connection;
    /* Called for each piece of the body, then with an empty one, and again with that after http_call_defer(). */
    enum MHD_Result (*go_on)(struct http_call *exchange, struct bytes piece);
    void (*release)(struct http_call *exchange); /* When the request is over. */
    struct http_server *server;
    struct job job;
    void (*work)(struct http_call *exchange);
};

struct http_handler {
    /* Called when the headers have come. It replies, or sets `*exchange`, or both. */
    enum MHD_Result (*handle)(struct http_handler *handler, struct MHD_Connection *connection, const char *method,
                              const char *path, struct http_call **exchange);
};

struct http_server;

/* In PEM. Both are NULL for plain HTTP. */
struct tls_identity {
    const char *certificate, *key;
};

/* Returns NULL and sets `err` on failure. `address` gets the port, if that was 0. */
struct http_server *http_server_open(uv_loop_t *loop, struct sockaddr_storage *address, struct tls_identity tls,
                                     struct http_handler *handler, struct error *err);
/* Waits for the work that is deferred, and frees its memory on a later turn of the loop. */
void http_server_close(struct http_server *server);
/* From `go_on`: runs `work` on a worker. False if the queue has `max_waiting` jobs waiting, or the server is closing.
 */
bool http_call_defer(struct http_call *exchange, void (*work)(struct http_call *exchange), struct job_queue *queue,
                     size_t max_waiting);
