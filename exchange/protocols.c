/* exchange/protocols.c: the rows of the two tables. No other file outside a protocol's folder names that protocol. */
#include "exchange/protocols.h"

#include "exchange/otlp/exporter.h"
#include "exchange/otlp/pushes.h"
#include "exchange/pyroscope/exporter.h"
#include "exchange/pyroscope/pushes.h"
#include "exchange/pyroscope/querier_routes.h"

const struct push_endpoint push_endpoints[] = {
    {"/ingest", &pyroscope_ingest_protocol},
    {"/pyroscope/ingest", &pyroscope_ingest_protocol},
    {PYROSCOPE_PUSH_PATH, &pyroscope_push_protocol},
    {OTLP_PATH, &otlp_push_protocol},
};
const size_t push_endpoint_count = COUNT_OF(push_endpoints);

const struct exporter *const exporters[] = {
    &pyroscope_exporter,
    &otlp_exporter,
};
const size_t exporter_count = COUNT_OF(exporters);

void protocols_add_routes(struct server *server, struct receiver *receiver)
{
    receiver_add_routes(server, receiver);
    pyroscope_add_querier_routes(server);
}
