/* exchange/protocols.h: the table of push protocols, which the receiver accepts, and the table of exporters, with which
 * the forwarder sends. A wire protocol has its code in a folder of its own, and its rows in protocols.c. */
#pragma once

#include "exchange/export_batch.h"
#include "exchange/receiver.h"
#include "remote/http_client.h"
#include "server/replies.h"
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
    error_sender *send_error; /* It takes the place of reply_error(). */
};

/* A row of the table of push protocols. */
struct push_endpoint {
    const char *path;
    const struct push_protocol *protocol;
};

extern const struct push_endpoint push_endpoints[];
extern const size_t push_endpoint_count;

/* The receiver adds this header to each acknowledgement. It tells a forwarder that sending a profile twice is safe. */
#define IGNORES_REPEATS_HEADER "Stackwell-Ignores-Repeats"

/* This limits one profile, and all that are under way together, before compression. Pyroscope's rate limit never lets
 * more than 2 MiB through at once. */
#define EXPORT_MAX_BYTES MIB

/* The body of a request that holds one profile. */
struct export_body {
    struct bytes bytes;
    size_t plain_bytes; /* This is the size of the profile before compression. */
};

/* What a destination's reply means for the profile that it answers. */
enum export_result {
    EXPORT_ACCEPTED,
    EXPORT_RETRY,     /* The fault is not in the data, so the same request may work later. */
    EXPORT_THROTTLED, /* It was not kept, because the destination wants less. */
    EXPORT_UNKNOWN,   /* The time ran out, and it may have been kept. */
    EXPORT_REFUSED,   /* It must not be sent again, although it was not kept, or not all of it. */
};

struct export_reply {
    enum export_result result;
    struct error cause; /* This is set unless the profile was accepted. */
    int64_t oldest_ms;  /* This is the earliest time that is accepted, if a refusal names it, and otherwise 0. */
    bool needs_probe;   /* Only empty requests are to be sent, until one gets a reply without this. */
};

/* A row of the table of exporters. Its functions run on the forwarder's worker. */
struct exporter {
    const char *name;
    const char *path;           /* This is added to the destination's URL, unless the URL ends with it. */
    const char *headers[2];     /* Each is "Name: value" or NULL. */
    const char *tenant_header;  /* This is the name of the header that carries the setting `tenant`. */
    struct bytes empty_request; /* This is a valid body that holds no profile. */
    bool is_at_least_once;      /* The protocol says to repeat a request whose outcome is unknown. */

    /* Unless it is NULL, this says whether a slice is worth a request. Any other is settled at once. */
    bool (*has_content)(const struct profile *profile, const struct window_slice *slice);
    /* Writes a request for the slice, in `arena`, and reduces its `sample_count` if not all samples fit. The same
     * samples must always give the same bytes, so that a receiver can recognize a repeat. */
    bool (*encode)(const struct profile *profile, struct window_slice *slice, struct arena *arena,
                   struct export_body *body, struct error *err);
    /* Interprets a reply that has a status. `reply` comes as EXPORT_RETRY, with the request's error as its cause. */
    void (*classify)(const struct http_request *request, struct bytes body, struct export_reply *reply);
};

/* The first exporter is the default. */
extern const struct exporter *const exporters[];
extern const size_t exporter_count;

/* Adds the routes of all protocols to a server that has not started. `receiver` is NULL if pushes are not enabled. */
void protocols_add_routes(struct server *server, struct receiver *receiver);
