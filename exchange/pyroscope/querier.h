/* exchange/pyroscope/querier.h: the calls by which Grafana's data source and Profiles Drilldown read from Pyroscope, as
 * docs/grafana.md describes them. An answer blocks, so it runs on a worker. */
#pragma once

#include "exchange/pyroscope/codec.h"
#include "query/dataset.h"

#define QUERIER_PREFIX "/querier.v1.QuerierService/"
/* Gives a repeated string of a request as a struct string_list. */
#define REQUEST_LIST(request, field) ((struct string_list){(const char **)(request)->field, (request)->n_##field})

/* Fills in `reply`. What it adds lives in the dataset's arenas, which the caller must check for failure. */
typedef bool querier_answer(struct dataset *dataset, const void *request, void *reply, struct error *err);

struct querier_call {
    const char *path;
    const ProtobufCMessageDescriptor *request_type, *reply_type;
    querier_answer *answer; /* It is NULL if the reply is always empty. */
};

extern const struct querier_call querier_calls[];
extern const size_t querier_call_count;

/* Returns NULL if no call has that path. */
const struct querier_call *querier_find(const char *path);
/* Fails if the request has a field, or a value of an enum, that is not implemented. An answer would ignore it. */
bool querier_check_request(const ProtobufCMessage *request, struct error *err);
