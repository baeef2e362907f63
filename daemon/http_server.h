/* daemon/http_server.h: libmicrohttpd on the libuv loop, with a deadline for every connection. Loop thread only. */
#pragma once

#include <microhttpd.h>
#include <uv.h>

#include "core/error.h"

#define SERVER_MAX_CONNECTIONS 128
#define SERVER_MAX_REQUEST_BYTES 16384

struct http_handler {
    /* Called when the headers have come, and again after http_server_resume(). `*state` starts as NULL. */
    enum MHD_Result (*handle)(struct http_handler *handler, struct MHD_Connection *connection, const char *method,
                              const char *path, void **state);
    /* Called when the request is over, if there is a state. */
    void (*release)(void *state);
};

struct http_server;

/* In PEM. Both are NULL for plain HTTP. */
struct tls_identity {
    const char *certificate, *key;
};

/* Returns NULL and sets `err` on failure. `address` gets the port, if that was 0. */
struct http_server *http_server_open(uv_loop_t *loop, struct sockaddr_storage *address, struct tls_identity tls,
                                     struct http_handler *handler, struct error *err);
/* No connection may be suspended. The memory is freed on a later turn of the loop. */
void http_server_close(struct http_server *server);
/* After MHD_suspend_connection(). */
void http_server_resume(struct http_server *server, struct MHD_Connection *connection);
