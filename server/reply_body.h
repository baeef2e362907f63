/* server/reply_body.h: the body of a query's reply, compressed if the client accepts that. It waits in memory while it
 * is small, and otherwise in a temporary file. So the status is known before any of it is sent, and a slow client holds
 * neither a worker nor a database connection.
 *
 * The loop thread begins a body, a worker writes it, and the loop thread sends and releases it. */
#pragma once

#include <stdio.h>
#include <zlib.h>

#include "core/deadline.h"
#include "core/files.h"
#include "server/microhttpd.h"

/* It must not move. */
struct reply_body {
    struct spool spool;
    bool is_compressed; /* This may be changed until the first write. */
    bool has_stream;
    z_stream stream;
};

/* With a NULL `connection`, the body is not compressed. */
void reply_body_begin(struct reply_body *body, struct MHD_Connection *connection);
bool reply_body_write(struct reply_body *body, struct bytes bytes, struct error *err);
/* Call it after the last write. */
bool reply_body_end(struct reply_body *body, struct error *err);
/* Queues the body with status 200. The response borrows it, so release it only when the request is over. */
enum MHD_Result reply_body_send(struct reply_body *body, struct MHD_Connection *connection, const char *content_type);
/* Accepts a body that is all zeros. */
void reply_body_release(struct reply_body *body);

/* A stdio stream that writes to a body. Its first failure sticks. It must not move while it is open. */
struct reply_stream {
    FILE *out;
    struct reply_body *body;
    const struct deadline *deadline;
    bool has_failed;
    struct error failure;
    char buffer[64 * KIB];
};

/* Writes fail once `deadline`, which may be NULL, has passed. If this succeeds, call reply_stream_close(). */
bool reply_stream_open(struct reply_stream *stream, struct reply_body *body, const struct deadline *deadline,
                       struct error *err);
/* Flushes the stream. If any write has failed, this returns false and replaces `err` with the cause. */
bool reply_stream_close(struct reply_stream *stream, struct error *err);
