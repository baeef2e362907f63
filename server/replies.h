/* server/replies.h: the server's replies, with the headers that all of them have. Loop thread only. */
#pragma once

#include <microhttpd.h>
#include <stdio.h>

#include "core/bytes.h"

#define JSON_TYPE "application/json"

/* NULL if the request has none. */
const char *request_header(struct MHD_Connection *connection, const char *name);

/* Takes `response` over, and accepts NULL. Unless it is part of the page, a browser will run nothing in it. */
enum MHD_Result reply_send(struct MHD_Connection *connection, unsigned status, struct MHD_Response *response,
                           const char *content_type, bool is_page);

/* A reply that is written in memory. */
struct reply_buffer {
    char *body;
    size_t size;
    FILE *out;
};

bool reply_buffer_begin(struct reply_buffer *reply_buffer);
enum MHD_Result reply_buffer_send(struct reply_buffer *reply_buffer, struct MHD_Connection *connection, unsigned status,
                                  const char *content_type);

/* As {"error": message}, or if the request had a body, as the Connect protocol has it. */
enum MHD_Result reply_error(struct MHD_Connection *connection, unsigned status, const char *message);
