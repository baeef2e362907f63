/* server/server.h: the HTTP server and its table of routes. It serves the web UI, the JSON API, the health checks and
 * /metrics itself, and the layers above it add their own routes before it starts.
 *
 * All functions and callbacks run on the loop thread. Queries run on workers that collection does not need. */
#pragma once

#include <stdio.h>
#include <uv.h>

#include "server/access.h"
#include "server/api.h"
#include "server/http_server.h"
#include "server/replies.h"

struct server;
struct route;

/* A request whose headers have arrived, and which has passed the checks of its route. It is valid during `handle`. */
struct request {
    struct server *server;
    const struct route *route;
    struct MHD_Connection *connection;
    const char *path;
    struct http_call *call; /* A handler that needs the body or a worker sets this, and is then called through it. */
};

enum route_methods {
    ROUTE_GET, /* This includes HEAD. */
    ROUTE_POST,
    ROUTE_ANY_METHOD,
};

/* A row of the table of routes. If several rows match a request's path, the one with the longest path gets it. */
struct route {
    const char *path;
    enum route_methods methods;
    /* Queues a reply, or sets `request->call`, or both. The result MHD_NO closes the connection. */
    enum MHD_Result (*handle)(struct request *request);
    bool is_prefix;           /* The route also matches every path that starts with `path`. */
    bool is_public;           /* The route needs neither an allowed Host nor the token. */
    void *context;            /* The server does not use this. It is for `handle`. */
    error_sender *send_error; /* If this is set, it refuses requests in place of reply_error(). */
};

/* How the server learns the state of the process that it runs in. */
struct server_monitor {
    /* These two return NULL if all is well, and otherwise a few words that anyone may read. */
    const char *(*why_not_alive)(void *context);
    const char *(*why_not_ready)(void *context);
    /* Writes the body of /metrics, with the functions of server/prometheus.h. */
    void (*write_metrics)(void *context, FILE *out);
    void *context;
};

/* All that these members point to is borrowed until server_free(). */
struct server_options {
    const struct server_settings *settings;
    struct access *access; /* It is read at each request, so a reload may change it. */
    const char *database;
    size_t memory_limit_bytes; /* The queries that run at one time share this. */
    struct server_monitor monitor;
};

/* The caller owns the result until server_free(). Returns NULL and sets `err` if memory runs out. */
struct server *server_new(uv_loop_t *loop, const struct server_options *options, struct error *err);
/* Copies `route`, and borrows what it points to. Call it before server_start(). */
void server_add_route(struct server *server, const struct route *route);
/* Starts to listen. It reads the TLS files, so call it before the loop runs. If it fails, only server_free() is left to
 * call. */
bool server_start(struct server *server, struct error *err);
/* Cancels the running queries, and closes the server's handles once all deferred work has ended. */
void server_stop(struct server *server);
/* Call it after the loop has ended, unless the server never started. Accepts NULL. */
void server_free(struct server *server);

/* Routes that read the database share these two with the JSON API, so that one limit holds for all queries. */
const struct api_limits *server_query_limits(const struct server *server);
struct job_queue *server_query_queue(struct server *server);
