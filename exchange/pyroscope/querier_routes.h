/* exchange/pyroscope/querier_routes.h: serves the calls of exchange/pyroscope/querier.h over HTTP, so that Grafana can
 * use Stackwell as a Pyroscope data source. They share the workers and the limits of the JSON API's queries. */
#pragma once

#include "server/server.h"

extern const struct route pyroscope_querier_route;
