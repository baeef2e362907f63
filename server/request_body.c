/* server/request_body.c: a body goes to a spool, which moves from memory to a temporary file as it grows. A multipart
 * form goes through libmicrohttpd's parser first, and only the parts that its layout names are kept.
 *
 * A reply cannot be sent in the middle of a body, and a client that is cut off while it sends never sees the reply. So
 * the first failure is remembered, the rest of the body is read and discarded, and the failure is reported at the end.
 */
#include "server/request_body.h"

#include <stdlib.h>
#include <strings.h>

#include "core/threads.h"
#include "core/units.h"
#include "decoders/decompress.h"
#include "server/replies.h"

#define CONTENT_MEMORY_BYTES (256 * KIB) /* Larger content waits in a temporary file. */
#define FORM_BUFFER_BYTES (16 * KIB)
/* At most this much is discarded beyond the limit, for the sake of a proper reply. */
#define MAX_DISCARDED_BYTES (64 * MIB)

/* Returns NULL for a part that is ignored. */
static struct spool *spool_of_part(struct request_body *body, const char *name)
{
    const struct form_layout *form = body->rules.form;

    for (size_t i = 0; i < COUNT_OF(form->content_names); i++)
        if (strcmp(name, form->content_names[i]) == 0)
            return &body->content;
    if (strcmp(name, form->labels_name) == 0)
        return &body->labels;
    return strcmp(name, form->metadata_name) == 0 ? &body->metadata : NULL;
}

static bool add_to_part(struct request_body *body, const char *name, uint64_t offset, struct bytes chunk,
                        struct error *err)
{
    struct spool *part = spool_of_part(body, name);

    if (strcmp(name, body->rules.form->refused_name) == 0)
        return error_set(err, ERROR_INPUT, "%s", body->rules.form->refusal);
    if (!part)
        return true;
    if (offset != part->source.size) /* The offset starts again at 0 with each part. */
        return error_set(err, ERROR_INPUT, "the form has more than one %s", name);
    if (part == &body->metadata && offset + chunk.size > FORM_METADATA_MAX_BYTES)
        return error_set(err, ERROR_LIMIT, "%s is larger than the limit of %zu KiB", name,
                         FORM_METADATA_MAX_BYTES / KIB);
    return part->sink.write(&part->sink, chunk, err);
}

static enum MHD_Result on_form_data(void *context, enum MHD_ValueKind kind, const char *name, const char *file_name,
                                    const char *content_type, const char *transfer_encoding, const char *data,
                                    uint64_t offset, size_t size)
{
    struct request_body *body = context;
    struct bytes chunk = {(const uint8_t *)data, size};

    if (!name || !size)
        return MHD_YES;
    return add_to_part(body, name, offset, chunk, &body->failure) ? MHD_YES : MHD_NO;
}

/* This failure replaces any earlier one. */
static void fail_as_too_large(struct request_body *body)
{
    error_set(&body->failure, ERROR_LIMIT, "the request is larger than %s, %s", body->rules.limit_name,
              size_label((int64_t)body->rules.max_bytes).text);
}

/* The parser also fails when on_form_data() does, which has then set a better message. */
static void fail_as_malformed(struct request_body *body)
{
    if (!body->failure.kind)
        error_set(&body->failure, ERROR_INPUT, "the multipart form is malformed or cut short");
}

bool request_body_begin(struct request_body *body, struct MHD_Connection *connection, struct body_rules rules)
{
    const char *type = request_header(connection, "Content-Type");
    const char *encoding = request_header(connection, "Content-Encoding");
    const char *length = request_header(connection, "Content-Length");

    ASSERT_LOOP_THREAD();
    *body = (struct request_body){.rules = rules, .is_gzipped = encoding && strcasecmp(encoding, "gzip") == 0};
    spool_init(&body->content, CONTENT_MEMORY_BYTES);
    spool_init(&body->labels, CONTENT_MEMORY_BYTES);
    spool_init(&body->metadata, FORM_METADATA_MAX_BYTES);
    if (encoding && !body->is_gzipped && strcasecmp(encoding, "identity") != 0)
        error_set(&body->failure, ERROR_INPUT, "the only supported Content-Encoding is gzip");
    if (rules.form && content_type_starts_with(type, "multipart/")) {
        body->form_parser = MHD_create_post_processor(connection, FORM_BUFFER_BYTES, on_form_data, body);
        if (!body->form_parser)
            error_set(&body->failure, ERROR_INPUT, "a form must be multipart/form-data, with a boundary");
    }

    /* A client that sends "Expect: 100-continue" waits for an answer before it sends, so it sees an early refusal. */
    uint64_t discardable_bytes = request_header(connection, "Expect") ? 0 : MAX_DISCARDED_BYTES;
    if (length && strtoull(length, NULL, 10) > rules.max_bytes + discardable_bytes) {
        fail_as_too_large(body);
        return false;
    }
    return true;
}

bool request_body_add(struct request_body *body, struct bytes chunk)
{
    ASSERT_LOOP_THREAD();
    body->size += chunk.size;
    if (body->size > body->rules.max_bytes) {
        fail_as_too_large(body);
        return body->size <= body->rules.max_bytes + MAX_DISCARDED_BYTES;
    }
    if (body->failure.kind)
        return true;
    if (!body->form_parser)
        body->content.sink.write(&body->content.sink, chunk, &body->failure);
    else if (MHD_post_process(body->form_parser, (const char *)chunk.data, chunk.size) != MHD_YES)
        fail_as_malformed(body);
    return true;
}

bool request_body_end(struct request_body *body)
{
    ASSERT_LOOP_THREAD();
    if (body->form_parser && body->size <= body->rules.max_bytes) {
        const char *const *names = body->rules.form->content_names;
        if (MHD_destroy_post_processor(body->form_parser) != MHD_YES)
            fail_as_malformed(body);
        body->form_parser = NULL;
        if (!body->failure.kind && !body->content.source.size)
            error_set(&body->failure, ERROR_INPUT, "the form has no part named %s or %s", names[0], names[1]);
    }
    return !body->failure.kind;
}

/* A sink that collects decompressed bytes in an arena, up to a limit. */
struct bounded_array {
    struct byte_sink sink;
    struct arena *arena;
    byte_array bytes;
    size_t max_bytes;
};

static bool append(struct byte_sink *sink, struct bytes bytes, struct error *err)
{
    struct bounded_array *out = CONTAINER_OF(sink, struct bounded_array, sink);

    if (out->bytes.count + bytes.size > out->max_bytes)
        return error_set(err, ERROR_LIMIT, "it decompresses to more than the limit of %s",
                         size_label((int64_t)out->max_bytes).text);
    byte_array_append(out->arena, &out->bytes, bytes.data, bytes.size);
    return arena_check(out->arena, err);
}

bool request_body_read(const struct request_body *body, size_t max_bytes, struct arena *arena, struct bytes *out,
                       struct error *err)
{
    struct bounded_array plain = {.sink = {append}, .arena = arena, .max_bytes = max_bytes};
    bool is_cut_short;

    ASSERT_MAY_BLOCK();
    assert(!body->failure.kind && !body->form_parser); /* request_body_end() has succeeded. */
    if (!body->is_gzipped || !body->content.source.size)
        return source_read_all(&body->content.source, max_bytes, arena, out, err);
    if (!decompress(COMPRESSION_GZIP, &body->content.source, &plain.sink, &is_cut_short, err))
        return false;
    *out = byte_array_view(&plain.bytes);
    return !is_cut_short || error_set(err, ERROR_INPUT, "the gzip data is cut short");
}

void request_body_release(struct request_body *body)
{
    if (body->form_parser)
        MHD_destroy_post_processor(body->form_parser);
    spool_release(&body->content);
    spool_release(&body->labels);
    spool_release(&body->metadata);
}

unsigned request_body_status_of_failure(const struct error *err)
{
    if (!error_is_about_input(err))
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    return err->kind == ERROR_LIMIT ? MHD_HTTP_CONTENT_TOO_LARGE : MHD_HTTP_BAD_REQUEST;
}
