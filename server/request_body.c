#include "server/request_body.h"

#include <strings.h>

#include "core/units.h"
#include "decoders/decompress.h"
#include "server/replies.h"

#define BODY_MEMORY_BYTES (256 * KIB)
#define TYPE_CONFIG_MAX_BYTES (16 * KIB)
#define FORM_BUFFER_BYTES (16 * KIB)

static enum MHD_Result take_part(void *context, enum MHD_ValueKind kind, const char *key, const char *file_name,
                                 const char *content_type, const char *transfer_encoding, const char *data,
                                 uint64_t offset, size_t size)
{
    struct upload *upload = context;
    struct spool *part = !key || !size                                            ? NULL
                         : strcmp(key, "profile") == 0 || strcmp(key, "jfr") == 0 ? &upload->body
                         : strcmp(key, "sample_type_config") == 0                 ? &upload->type_config
                                                                                  : NULL;
    struct error *err = &upload->failure;

    if (size && key && strcmp(key, "prev_profile") == 0)
        return error_set(err, ERROR_INPUT, "prev_profile is not taken; a later SDK sends differences instead");
    if (part && offset != part->source.size)
        return error_set(err, ERROR_INPUT, "the form has more than one %s", key);
    if (part == &upload->type_config && offset + size > TYPE_CONFIG_MAX_BYTES)
        return error_set(err, ERROR_LIMIT, "sample_type_config is larger than the limit of 16 KiB");
    return !part || part->sink.write(&part->sink, (struct bytes){(const uint8_t *)data, size}, err);
}

void upload_begin(struct upload *upload, struct MHD_Connection *connection)
{
    const char *type = request_header(connection, "Content-Type"),
               *encoding = request_header(connection, "Content-Encoding");

    *upload = (struct upload){.is_gzipped = encoding && strcasecmp(encoding, "gzip") == 0};
    spool_init(&upload->body, BODY_MEMORY_BYTES);
    spool_init(&upload->type_config, TYPE_CONFIG_MAX_BYTES);
    if (encoding && !upload->is_gzipped && strcasecmp(encoding, "identity") != 0)
        error_set(&upload->failure, ERROR_INPUT, "the only Content-Encoding that is taken is gzip");
    if (type && strncasecmp(type, "multipart/", strlen("multipart/")) == 0 &&
        !(upload->form = MHD_create_post_processor(connection, FORM_BUFFER_BYTES, take_part, upload)))
        error_set(&upload->failure, ERROR_INPUT, "a form must be multipart/form-data, with a boundary");
}

static void blame_form(struct upload *upload)
{
    if (!upload->failure.kind)
        error_set(&upload->failure, ERROR_INPUT, "the multipart form is malformed or cut short");
}

void upload_add(struct upload *upload, struct bytes piece)
{
    upload->size += piece.size;
    if (upload->failure.kind)
        return;
    if (!upload->form)
        upload->body.sink.write(&upload->body.sink, piece, &upload->failure);
    else if (MHD_post_process(upload->form, (const char *)piece.data, piece.size) != MHD_YES)
        blame_form(upload);
}

void upload_end(struct upload *upload)
{
    if (!upload->form)
        return;
    if (MHD_destroy_post_processor(upload->form) != MHD_YES)
        blame_form(upload);
    upload->form = NULL;
    if (!upload->failure.kind && !upload->body.source.size)
        error_set(&upload->failure, ERROR_INPUT, "the form has no part named profile or jfr");
}

struct bounded_array {
    struct byte_sink sink;
    struct arena *arena;
    byte_array bytes;
    size_t max_bytes;
};

static bool append(struct byte_sink *sink, struct bytes bytes, struct error *err)
{
    struct bounded_array *out = (struct bounded_array *)sink;

    if (out->bytes.count + bytes.size > out->max_bytes)
        return error_set(err, ERROR_LIMIT, "it decompresses to more than the limit of %s",
                         size_label((int64_t)out->max_bytes).text);
    byte_array_append(out->arena, &out->bytes, bytes.data, bytes.size);
    return arena_check(out->arena, err);
}

bool upload_read(const struct upload *upload, size_t max_bytes, struct arena *arena, struct bytes *out,
                 struct error *err)
{
    struct bounded_array plain = {{append}, arena, .max_bytes = max_bytes};
    bool cut_short;

    if (!upload->is_gzipped || !upload->body.source.size)
        return source_read_all(&upload->body.source, max_bytes, arena, out, err);
    if (!decompress(FORMAT_GZIP, &upload->body.source, &plain.sink, &cut_short, err))
        return false;
    *out = byte_array_view(&plain.bytes);
    return !cut_short || error_set(err, ERROR_INPUT, "the gzip data is cut short");
}

void upload_release(struct upload *upload)
{
    if (upload->form)
        MHD_destroy_post_processor(upload->form);
    spool_release(&upload->body);
    spool_release(&upload->type_config);
}
