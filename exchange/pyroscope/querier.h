/* exchange/pyroscope/querier.h: answers the calls of querier.v1.QuerierService that Grafana's data source makes. An
 * answer blocks, so it runs on a worker. */
#pragma once

#include "exchange/pyroscope/codec.h"
#include "query/dataset.h"

#define QUERIER_PREFIX "/querier.v1.QuerierService/"

struct querier_call {
    const char *name;
    const ProtobufCMessageDescriptor *request_type, *reply_type;
    /* Fills in `reply`. What it adds lives in the dataset's arena, which the caller must check for failure. */
    bool (*answer)(struct dataset *dataset, const void *request, void *reply, struct error *err);
};

/* Returns NULL if there is no call of that name. */
const struct querier_call *querier_find(const char *name);
