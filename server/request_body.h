/* server/request_body.h: collects the body of a POST as it arrives, within a limit.
 *
 * The loop thread begins the body, adds to it and ends it. A worker may then read it, and the loop thread releases it.
 * The struct must not move meanwhile. */
#pragma once

#include "core/files.h"
#include "server/microhttpd.h"

#define FORM_METADATA_MAX_BYTES (16 * KIB)

/* What the parts of a multipart form mean. Parts with other names are ignored. No member may be NULL. */
struct form_layout {
    const char *content_names[2];       /* The form must have a part with either name, which becomes `content`. */
    const char *metadata_name;          /* This part is optional, and becomes `metadata`. */
    const char *labels_name;            /* This optional part becomes `labels`, and can be as large as the content. */
    const char *refused_name, *refusal; /* A form that has this part fails with this message. */
};

struct body_rules {
    uint64_t max_bytes;             /* This limits the body as it is sent, before decompression. */
    const char *limit_name;         /* This names the limit in the message about a body that is too large. */
    const struct form_layout *form; /* If this is NULL, a multipart body is kept whole, like any other. */
};

struct request_body {
    struct body_rules rules;
    struct spool content;          /* This is the whole body, or the main part of a form. */
    struct spool metadata, labels; /* Each is empty unless a form has such a part. */
    uint64_t size;                 /* This counts every byte that has arrived, kept or not. */
    bool is_gzipped;               /* The request's Content-Encoding is gzip. */
    struct MHD_PostProcessor *form_parser;
    struct error failure; /* Its kind is 0 until something fails. After that, the rest of the body is discarded. */
};

/* Each of these three sets `body->failure` when it returns false. Call request_body_release() in any case. */

/* Returns false if the announced length is so large that the request should be refused without reading its body. */
bool request_body_begin(struct request_body *body, struct MHD_Connection *connection, struct body_rules rules);
/* Returns false if the body is so far over the limit that the connection should be closed. */
bool request_body_add(struct request_body *body, struct bytes chunk);
/* Returns whether the body is whole, well-formed and within its limit. */
bool request_body_end(struct request_body *body);

/* Copies the content to `arena`, decompressed if it is gzipped. The result may have at most `max_bytes`. It blocks. */
bool request_body_read(const struct request_body *body, size_t max_bytes, struct arena *arena, struct bytes *out,
                       struct error *err);
void request_body_release(struct request_body *body);

/* The HTTP status for a body that could not be collected, decoded or stored because of `err`. */
unsigned request_body_status_of_failure(const struct error *err);
