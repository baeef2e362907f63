/* exchange/pyroscope/querier_routes.h: Pyroscope's routes on our server: /ingest, the Push call and the querier. Loop thread
 * only. */
#pragma once

#include "exchange/receiver.h"
#include "server/api.h"
#include "server/http_server.h"

/* All of it is borrowed. */
struct pyroscope_routes {
    struct receiver *receiver; /* NULL unless pushes are taken. */
    const struct api_limits *limits;
    struct job_queue *queries;
};

bool pyroscope_has_route(const char *path);
/* As an http_handler, for a POST to one of those. */
enum MHD_Result pyroscope_handle(const struct pyroscope_routes *routes, struct MHD_Connection *connection,
                                 const char *path, struct http_call **exchange);
