/* exchange/pyroscope/querier_routes.h: serves the calls of querier.h and the routes of querier_render.h over HTTP, so
 * that Grafana can use Stackwell as a Pyroscope data source. They share the workers and the limits of the JSON API's
 * queries. */
#pragma once

#include "server/server.h"

void pyroscope_add_querier_routes(struct server *server);
