/* exchange/otlp/pushes.c: the body of a request is the same as a file, so ingest() decodes it. This file has OTLP's
 * rules for the reply.
 *
 * A sender tries again only after status 429, 502, 503 or 504, and then sends all of the request, of which ingest()
 * drops what it has. Profiles that are refused for good, beside others that are accepted, make a partial success. */
#include "exchange/otlp/pushes.h"

#include "core/text.h"
#include "decoders/otlp/profiles.pb-c.h"
#include "decoders/protobuf/codec.h"
#include "server/replies.h"

/* The profiler of a host sends a profile for each process that has run, and a collector may batch many hosts. */
#define REQUEST_MAX_PROFILES 20000

static bool check_content_type(const char *content_type, struct error *err)
{
    return content_type_starts_with(content_type, OTLP_PROTO_TYPE) ||
           content_type_starts_with(content_type, JSON_TYPE) ||
           error_set(err, ERROR_INPUT,
                     "the Content-Type must be " OTLP_PROTO_TYPE " or " JSON_TYPE
                     "; a sender that speaks only gRPC needs a collector in between");
}

static enum encoding encoding_for(const char *content_type)
{
    return content_type_starts_with(content_type, JSON_TYPE) ? ENCODING_JSON : ENCODING_PROTO;
}

static const char *type_of(enum encoding encoding)
{
    return encoding == ENCODING_JSON ? JSON_TYPE : OTLP_PROTO_TYPE;
}

static bool write_reply(struct push_request *request, enum encoding encoding, struct error *err)
{
    const struct push *push = &request->push;
    Otlp__PartialSuccess partial = OTLP__PARTIAL_SUCCESS__INIT;
    Otlp__Reply reply = OTLP__REPLY__INIT;

    request->reply_type = type_of(encoding);
    request->reply = bytes_of(encoding == ENCODING_JSON ? "{}" : "");
    if (!push->refused_count && !push->warning)
        return true;
    partial.rejected_profiles = (int64_t)push->refused_count;
    partial.error_message = (char *)(push->refused_count ? push->refusals->items[0].cause.message : push->warning);
    reply.partial_success = &partial;
    return message_encode(&reply.base, encoding, push->arena, &request->reply, err);
}

static bool decode(struct push_request *request, struct error *err)
{
    enum encoding encoding = encoding_for(request->content_type);
    struct push *push = &request->push;
    struct bytes body;

    if (!request_body_read(&request->body, request->body.rules.max_bytes, push->arena, &body, err))
        return false;

    struct memory_source source = memory_source_of(body);
    push->profile = (struct pushed_profile){
        .source = &source.source,
        .origin = {UNKNOWN_SERVICE, push->peer, LABELS_NONE},
        .format = encoding == ENCODING_JSON ? FORMAT_OTLP_JSON : FORMAT_OTLP,
        .max_profiles = REQUEST_MAX_PROFILES,
    };
    bool ok = push_store(push, err);
    push->profile.source = NULL;
    push->profile.origin.service = NULL; /* The request may have named any number of services. */
    return ok && push_sync(push, err) && write_reply(request, encoding, err);
}

static enum MHD_Result send_error(struct MHD_Connection *connection, unsigned status, const char *message)
{
    enum encoding encoding = encoding_for(request_header(connection, "Content-Type"));
    Otlp__Status reply = OTLP__STATUS__INIT;
    struct arena arena = {0};
    struct bytes body = bytes_of("");
    struct error ignored;
    char text[sizeof ignored.message];

    text_printable(text, sizeof text, bytes_of(message)); /* A protocol buffer's string must be UTF-8. */
    reply.message = text;
    message_encode(&reply.base, encoding, &arena, &body, &ignored); /* The status is worth sending in any case. */
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);
    arena_release(&arena);
    return reply_send(connection, status, response, type_of(encoding), false);
}

const struct push_protocol otlp_push_protocol = {
    .decode = decode,
    .check_content_type = check_content_type,
    .send_error = send_error,
};
