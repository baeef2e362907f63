/* exchange/pyroscope/querier.h: the calls of querier.v1.QuerierService that Grafana's data source makes. Calls block. */
#pragma once

#include "query/dataset.h"
#include "exchange/pyroscope/codec.h"

#define QUERIER_PREFIX "/querier.v1.QuerierService/"

struct querier_call {
    const char *name;
    const ProtobufCMessageDescriptor *request_type, *reply_type;
    /* Fills in `reply`, from the dataset's arena. */
    bool (*answer)(struct dataset *dataset, const void *request, void *reply, struct error *err);
};

/* NULL if there is none of that name. */
const struct querier_call *querier_find(const char *name);
