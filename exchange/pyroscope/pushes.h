/* exchange/pyroscope/pushes.h: Pyroscope's two push protocols. /ingest takes one profile, which the URL's parameters
 * describe. The Push call takes a message with many series and their profiles. */
#pragma once

#include "exchange/protocols.h"
#include "exchange/pyroscope/codec.h"

extern const struct push_protocol pyroscope_ingest_protocol;
extern const struct push_protocol pyroscope_push_protocol;

/* The rest is what those rows do once the HTTP request has been unwrapped, so tests can push without a server. Both
 * functions block, and succeed only when the profiles would outlast a power cut. */

/* The parameters of /ingest. Any may be NULL. */
struct ingest_parameters {
    const char *name, *from, *until, *format, *sample_rate, *units, *aggregation;
    const struct jfr_contexts *contexts; /* These come from the form's part "labels". */
};

/* `type_config` is the JSON of the form's part "sample_type_config", or empty. */
bool pyroscope_ingest(struct push *push, const struct ingest_parameters *parameters, const struct byte_source *body,
                      struct bytes type_config, struct error *err);
/* A profile that is refused does not stop the others from being stored, but the push as a whole then fails. */
bool pyroscope_push(struct push *push, const Pyro__PushRequest *request, struct error *err);
