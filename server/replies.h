/* server/replies.h: sends the server's replies, with the headers that all of them have. Use it on the loop thread
 * only. */
#pragma once

#include <stdio.h>

#include "core/bytes.h"
#include "server/microhttpd.h"

#define JSON_TYPE "application/json"

/* Returns NULL if the request has no such header. */
const char *request_header(struct MHD_Connection *connection, const char *name);
/* Ignores case, as HTTP requires. `content_type` may be NULL. Any thread may call this one. */
bool content_type_starts_with(const char *content_type, const char *prefix);
/* Whether a page of another site has made the request. Its script could not read the reply, but it could keep the
 * server busy. A link that a person follows from another site does not count. */
bool request_is_cross_site(struct MHD_Connection *connection);

/* Queues `response` and destroys it. If it is NULL, the result is MHD_NO, which closes the connection. A browser runs
 * no script from the reply unless `is_web_ui` is true. */
enum MHD_Result reply_send(struct MHD_Connection *connection, unsigned status, struct MHD_Response *response,
                           const char *content_type, bool is_web_ui);

/* A small reply that is built in memory. Begin it, write to `out`, and send it. It must not move meanwhile. */
struct reply_buffer {
    char *body;
    size_t size;
    FILE *out;
};

/* Returns false if memory runs out. Otherwise the caller must call reply_buffer_send(), which frees the buffer. */
bool reply_buffer_begin(struct reply_buffer *reply_buffer);
enum MHD_Result reply_buffer_send(struct reply_buffer *reply_buffer, struct MHD_Connection *connection, unsigned status,
                                  const char *content_type);

/* Sends {"error": message}. A request with a Content-Type gets the Connect protocol's {"code", "message"} instead. */
enum MHD_Result reply_error(struct MHD_Connection *connection, unsigned status, const char *message);
/* A route whose protocol has its own form of errors uses such a function in place of reply_error(). */
typedef enum MHD_Result error_sender(struct MHD_Connection *connection, unsigned status, const char *message);
/* Sends status 405. `allowed` lists the path's methods, as in "GET, HEAD". */
enum MHD_Result reply_wrong_method(struct MHD_Connection *connection, const char *allowed);
