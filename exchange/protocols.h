/* exchange/protocols.h: the table of push protocols, which the receiver accepts, and the table of exporters, with which
 * the forwarder sends. A wire protocol has its code in a folder of its own, and its rows in protocols.c. */
#pragma once

#include "exchange/export_batch.h"
#include "exchange/receiver.h"
#include "remote/http_client.h"
#include "server/request_body.h"

#define PUSH_MAX_PARAMETERS 8

/* One HTTP request that pushes profiles. The receiver owns it. */
struct push_request {
    const char *content_type;                    /* It is NULL if the request has none. */
    const char *parameters[PUSH_MAX_PARAMETERS]; /* These match the protocol's `parameter_names`, and may be NULL. */
    struct request_body body;
    struct push push;

    /* A protocol's `decode` sets these. They must stay valid for as long as the push's arena does. */
    const char *reply_type;
    struct bytes reply;
};

struct push_protocol {
    /* On a worker: passes each profile of the request to push_store(), calls push_sync(), and sets the reply. */
    bool (*decode)(struct push_request *request, struct error *err);

    /* The remaining members are optional. Their functions run on the loop thread. */
    const char *parameter_names[PUSH_MAX_PARAMETERS]; /* The receiver looks these up in the URL's query. */
    const struct form_layout *form;                   /* With this, the body may be a multipart form. */
    /* A request that this refuses gets status 415 before its body is read. `content_type` may be NULL. */
    bool (*check_content_type)(const char *content_type, struct error *err);
    /* Names the service of a request that was refused before `decode` had found one, or returns NULL. */
    const char *(*guess_service)(struct push_request *request);
};

/* A row of the table of push protocols. */
struct push_endpoint {
    const char *path;
    const struct push_protocol *protocol;
};

extern const struct push_endpoint push_endpoints[];
extern const size_t push_endpoint_count;

/* What a destination's reply means for the request that it answers. */
enum export_result {
    EXPORT_ACCEPTED,
    EXPORT_RETRY,           /* The fault is not in the data, so the same request may work later. */
    EXPORT_REFUSED,         /* The destination will never accept some profile of the request. */
    EXPORT_REFUSED_FOR_AGE, /* It was refused because a profile is too old, or too far in the future. */
};

/* A row of the table of exporters. Its functions run on the forwarder's worker. */
struct exporter {
    const char *name;
    const char *path;          /* This is added to the destination's URL, unless the URL ends with it. */
    const char *headers[2];    /* Each is "Name: value" or NULL. */
    const char *tenant_header; /* This is the name of the header that carries the setting `tenant`. */
    size_t max_profiles;       /* One request holds at most this many. */
    const char *age_complaint; /* These are the destination's words for a refusal for age, which a gap quotes. */

    /* Fills an empty `export_batch` with at most `max_profiles`, by batcher_peek() and batcher_add(), and sets its
     * body, in `arena`. The same samples must always give the same bytes, so that a receiver can recognize a repeat. */
    bool (*encode)(const struct batcher *batcher, size_t max_profiles, struct arena *arena,
                   struct export_batch *export_batch, struct error *err);
    /* `reply` is the body if the status was 200. Unless the request was accepted, its `error` says why afterwards. */
    enum export_result (*classify)(struct http_request *request, struct bytes reply);
};

/* The first exporter is the default. */
extern const struct exporter *const exporters[];
extern const size_t exporter_count;

/* Adds the routes of all protocols to a server that has not started. `receiver` is NULL if pushes are not enabled. */
void protocols_add_routes(struct server *server, struct receiver *receiver);
