/* server/reply_body.c: compresses with zlib at its fastest level, which makes folded text or JSON five to fifty times
 * smaller, and keeps up with the reports that write them. */
#include "server/reply_body.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "server/replies.h"

#define MEMORY_BYTES (256 * KIB) /* A larger body waits in a temporary file. */
#define MAX_BYTES (256 * MIB)
#define BLOCK_BYTES (128 * KIB)    /* A body in a file is sent in blocks of this size. */
#define GZIP_WINDOW_BITS (15 + 16) /* Adding 16 asks zlib for the gzip format. */
#define ZLIB_MEMORY_LEVEL 8

/* The header is a list such as "br, gzip;q=0.5". A weight of 0 refuses an encoding. */
static bool accepts_gzip(const char *header)
{
    for (const char *item = header; item && *item; item += strcspn(item, ",")) {
        item += strspn(item, ", \t");
        if (strcspn(item, ",; \t") != strlen("gzip") || strncasecmp(item, "gzip", strlen("gzip")) != 0)
            continue;
        const char *weight = item + strcspn(item, ",=");
        return *weight != '=' || strtod(weight + 1, NULL) > 0;
    }
    return false;
}

void reply_body_begin(struct reply_body *body, struct MHD_Connection *connection)
{
    *body =
        (struct reply_body){.is_compressed = connection && accepts_gzip(request_header(connection, "Accept-Encoding"))};
    spool_init(&body->spool, MEMORY_BYTES);
}

static bool append(struct reply_body *body, struct bytes bytes, struct error *err)
{
    if (body->spool.source.size + bytes.size > MAX_BYTES)
        return error_set(err, ERROR_INPUT, "the reply would be over %zu MiB; select less, or set max_nodes or limit",
                         MAX_BYTES / MIB);
    return !bytes.size || body->spool.sink.write(&body->spool.sink, bytes, err);
}

static bool compress_bytes(struct reply_body *body, struct bytes bytes, int flush, struct error *err)
{
    z_stream *stream = &body->stream;
    uint8_t block[16 * KIB];

    if (!body->has_stream &&
        deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return error_set(err, ERROR_SYSTEM, "out of memory");
    body->has_stream = true;
    stream->next_in = (uint8_t *)bytes.data;
    stream->avail_in = (unsigned)bytes.size;
    do {
        stream->next_out = block;
        stream->avail_out = sizeof block;
        deflate(stream, flush);
        if (!append(body, (struct bytes){block, sizeof block - stream->avail_out}, err))
            return false;
    } while (!stream->avail_out);
    return true;
}

bool reply_body_write(struct reply_body *body, struct bytes bytes, struct error *err)
{
    return body->is_compressed ? compress_bytes(body, bytes, Z_NO_FLUSH, err) : append(body, bytes, err);
}

static void end_compression(struct reply_body *body)
{
    if (body->has_stream)
        deflateEnd(&body->stream);
    body->has_stream = false;
}

bool reply_body_end(struct reply_body *body, struct error *err)
{
    bool ok = !body->is_compressed || compress_bytes(body, (struct bytes){0}, Z_FINISH, err);

    end_compression(body);
    return ok;
}

static ssize_t read_block(void *context, uint64_t offset, char *block, size_t size)
{
    ssize_t count = pread(((struct reply_body *)context)->spool.fd, block, size, (off_t)offset);

    return count > 0 ? count : MHD_CONTENT_READER_END_WITH_ERROR;
}

enum MHD_Result reply_body_send(struct reply_body *body, struct MHD_Connection *connection, const char *content_type)
{
    const struct spool *spool = &body->spool;
    struct MHD_Response *response =
        spool->is_on_disk
            ? MHD_create_response_from_callback(spool->source.size, BLOCK_BYTES, read_block, body, NULL)
            : MHD_create_response_from_buffer(spool->memory.count, spool->memory.items, MHD_RESPMEM_PERSISTENT);

    if (response)
        MHD_add_response_header(response, "Vary", "Accept-Encoding");
    if (response && body->is_compressed)
        MHD_add_response_header(response, "Content-Encoding", "gzip");
    return reply_send(connection, MHD_HTTP_OK, response, content_type, false);
}

void reply_body_release(struct reply_body *body)
{
    end_compression(body);
    spool_release(&body->spool);
}

/* A result of 0 sets the stream's error flag, which makes a long report stop early. */
static ssize_t write_to_body(void *context, const char *data, size_t size)
{
    struct reply_stream *stream = context;

    if (!stream->has_failed)
        stream->has_failed =
            !deadline_check(stream->deadline, &stream->failure) ||
            !reply_body_write(stream->body, (struct bytes){(const uint8_t *)data, size}, &stream->failure);
    return stream->has_failed ? 0 : (ssize_t)size;
}

bool reply_stream_open(struct reply_stream *stream, struct reply_body *body, const struct deadline *deadline,
                       struct error *err)
{
    stream->body = body;
    stream->deadline = deadline;
    stream->has_failed = false;
    stream->out = fopencookie(stream, "w", (cookie_io_functions_t){.write = write_to_body});
    if (!stream->out)
        return error_errno(err, "open the reply");
    setvbuf(stream->out, stream->buffer, _IOFBF, sizeof stream->buffer);
    return true;
}

bool reply_stream_close(struct reply_stream *stream, struct error *err)
{
    fclose(stream->out);
    if (stream->has_failed)
        *err = stream->failure;
    return !stream->has_failed;
}
