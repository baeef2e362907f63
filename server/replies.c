/* server/replies.c: every reply passes through reply_send(), so none can lack the headers that protect a browser. */
#include "server/replies.h"

#include <stdlib.h>
#include <strings.h>

#include "core/json.h"
#include "core/threads.h"

/* The web UI runs only its own scripts. Any other reply runs none, even if it is HTML and someone opens it here. */
#define WEB_UI_POLICY "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
#define DATA_POLICY "default-src 'none'; sandbox"

/* These are the error codes of the Connect protocol, which Pyroscope's clients and Grafana speak. */
static const struct {
    unsigned status;
    const char *code;
} connect_codes[] = {
    {MHD_HTTP_BAD_REQUEST, "invalid_argument"},         {MHD_HTTP_UNAUTHORIZED, "unauthenticated"},
    {MHD_HTTP_FORBIDDEN, "permission_denied"},          {MHD_HTTP_NOT_FOUND, "unimplemented"},
    {MHD_HTTP_CONTENT_TOO_LARGE, "invalid_argument"},   {MHD_HTTP_UNPROCESSABLE_CONTENT, "invalid_argument"},
    {MHD_HTTP_TOO_MANY_REQUESTS, "resource_exhausted"}, {MHD_HTTP_INTERNAL_SERVER_ERROR, "internal"},
    {MHD_HTTP_SERVICE_UNAVAILABLE, "unavailable"},      {MHD_HTTP_GATEWAY_TIMEOUT, "deadline_exceeded"},
    {MHD_HTTP_NOT_IMPLEMENTED, "unimplemented"},
};

const char *request_header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

bool content_type_starts_with(const char *content_type, const char *prefix)
{
    return content_type && strncasecmp(content_type, prefix, strlen(prefix)) == 0;
}

bool request_is_cross_site(struct MHD_Connection *connection)
{
    const char *site = request_header(connection, "Sec-Fetch-Site");
    const char *mode = request_header(connection, "Sec-Fetch-Mode");

    return site && strcmp(site, "cross-site") == 0 && mode && strcmp(mode, "navigate") != 0;
}

enum MHD_Result reply_send(struct MHD_Connection *connection, unsigned status, struct MHD_Response *response,
                           const char *content_type, bool is_web_ui)
{
    bool has_had_body = request_header(connection, "Content-Length") || request_header(connection, "Transfer-Encoding");
    /* A header whose value is NULL is left out. */
    const char *const headers[][2] = {
        {"Content-Type", content_type},
        {"Content-Security-Policy", is_web_ui ? WEB_UI_POLICY : DATA_POLICY},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "no-referrer"},
        {"Cache-Control", "no-store"},
        {"Content-Disposition", !is_web_ui && strstr(content_type, "html") ? "attachment" : NULL},
        {"WWW-Authenticate",
         status == MHD_HTTP_UNAUTHORIZED ? "Basic realm=\"Stackwell: any user name, and the token\"" : NULL},
        {"Retry-After", status == MHD_HTTP_TOO_MANY_REQUESTS ? "1" : NULL},
        /* A kept connection could time out just as the sender's next push starts, and few senders retry. */
        {"Connection", has_had_body ? "close" : NULL},
    };

    ASSERT_LOOP_THREAD();
    if (!response)
        return MHD_NO;
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

bool reply_buffer_begin(struct reply_buffer *reply_buffer)
{
    *reply_buffer = (struct reply_buffer){0};
    reply_buffer->out = open_memstream(&reply_buffer->body, &reply_buffer->size);
    return reply_buffer->out;
}

/* Frees the buffer. Returns NULL if memory runs out. */
static struct MHD_Response *response_of(struct reply_buffer *reply_buffer)
{
    fclose(reply_buffer->out);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply_buffer->size, reply_buffer->body, MHD_RESPMEM_MUST_COPY);
    free(reply_buffer->body);
    return response;
}

enum MHD_Result reply_buffer_send(struct reply_buffer *reply_buffer, struct MHD_Connection *connection, unsigned status,
                                  const char *content_type)
{
    return reply_send(connection, status, response_of(reply_buffer), content_type, false);
}

static const char *connect_code_of(unsigned status)
{
    for (size_t i = 0; i < COUNT_OF(connect_codes); i++)
        if (connect_codes[i].status == status)
            return connect_codes[i].code;
    return "unknown";
}

/* Returns NULL if memory runs out. */
static struct MHD_Response *error_response(struct MHD_Connection *connection, unsigned status, const char *message)
{
    struct reply_buffer reply_buffer;
    struct error ignored;

    if (!reply_buffer_begin(&reply_buffer))
        return NULL;
    struct json_writer json = {reply_buffer.out};
    json_open_object(&json, NULL);
    if (request_header(connection, "Content-Type")) {
        json_write_string(&json, "code", connect_code_of(status));
        json_write_string(&json, "message", message);
    } else {
        json_write_string(&json, "error", message);
    }
    json_finish(&json, &ignored); /* If memory has run out, the status is still worth sending. */
    return response_of(&reply_buffer);
}

enum MHD_Result reply_error(struct MHD_Connection *connection, unsigned status, const char *message)
{
    return reply_send(connection, status, error_response(connection, status, message), JSON_TYPE, false);
}

enum MHD_Result reply_wrong_method(struct MHD_Connection *connection, const char *allowed)
{
    char message[64];

    snprintf(message, sizeof message, "this path takes only %s", allowed);
    struct MHD_Response *response = error_response(connection, MHD_HTTP_METHOD_NOT_ALLOWED, message);
    if (response)
        MHD_add_response_header(response, "Allow", allowed);
    return reply_send(connection, MHD_HTTP_METHOD_NOT_ALLOWED, response, JSON_TYPE, false);
}
