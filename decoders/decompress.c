#include "decoders/decompress.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <zlib.h>
#include <zstd.h>

#include "core/arena.h"

#define STEP_BYTES (64 * KIB)
#define WHOLE_GZIP_MAX_BYTES (4 * MIB)
#define GZIP_LEAST_BYTES 18
#define ZLIB_GZIP_WINDOW (16 + MAX_WBITS)
#define ZSTD_WINDOW_MAX_LOG 27

/* What one call of a streaming library did. */
struct step {
    size_t consumed, produced;
    bool at_member_end;
    const char *failure;
};

typedef struct step step_function(void *stream, struct bytes in, uint8_t *out);

static struct step step_gzip(void *stream, struct bytes in, uint8_t *out)
{
    z_stream *zlib = stream;

    zlib->next_in = (Bytef *)in.data;
    zlib->avail_in = (uInt)in.size;
    zlib->next_out = out;
    zlib->avail_out = STEP_BYTES;
    int result = inflate(zlib, Z_NO_FLUSH);
    struct step step = {in.size - zlib->avail_in, STEP_BYTES - zlib->avail_out, result == Z_STREAM_END, NULL};
    if (result == Z_STREAM_END)
        inflateReset(zlib);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        step.failure = zlib->msg ? zlib->msg : zError(result);
    return step;
}

static struct step step_zstd(void *stream, struct bytes in, uint8_t *out)
{
    ZSTD_inBuffer input = {in.data, in.size, 0};
    ZSTD_outBuffer output = {out, STEP_BYTES, 0};
    size_t result = ZSTD_decompressStream(stream, &output, &input);

    return (struct step){input.pos, output.pos, result == 0, ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL};
}

static bool run_stream(const char *name, step_function *step_once, void *stream, const struct byte_source *source,
                       struct byte_sink *sink, bool *cut_short, struct error *err)
{
    uint8_t input[STEP_BYTES], output[STEP_BYTES];
    struct bytes pending = {input, 0};
    struct step step = {0};
    uint64_t offset = 0;

    while (offset < source->size || (step.produced == STEP_BYTES && !step.at_member_end)) {
        if (!pending.size) {
            pending = (struct bytes){input, MIN(sizeof input, source->size - offset)};
            if (!source->read(source, offset, input, pending.size, err))
                return false;
        }
        step = step_once(stream, pending, output);
        pending = (struct bytes){pending.data + step.consumed, pending.size - step.consumed};
        offset += step.consumed;
        if (step.failure)
            return error_set(err, ERROR_INPUT, "offset %" PRIu64 ": damaged %s data: %s", offset, name, step.failure);
        if (!sink->write(sink, (struct bytes){output, step.produced}, err))
            return false;
    }
    *cut_short = !step.at_member_end;
    return true;
}

/* libdeflate is about twice as fast as zlib, but works only on whole buffers. This serves the usual case of one small,
 * sound member, and returns no data for any other. */
static struct bytes try_whole_gzip(const struct byte_source *source, struct arena *arena)
{
    struct error ignored;
    uint8_t trailer[4];

    if (source->size < GZIP_LEAST_BYTES || source->size > WHOLE_GZIP_MAX_BYTES ||
        !source->read(source, source->size - sizeof trailer, trailer, sizeof trailer, &ignored))
        return (struct bytes){0};
    size_t size = trailer[0] | trailer[1] << 8 | trailer[2] << 16 | (size_t)trailer[3] << 24, consumed;
    if (size > WHOLE_GZIP_MAX_BYTES)
        return (struct bytes){0};

    uint8_t *input = arena_resize(arena, NULL, source->size), *output = arena_resize(arena, NULL, size);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool ok = input && output && inflater && source->read(source, 0, input, source->size, &ignored) &&
              libdeflate_gzip_decompress_ex(inflater, input, source->size, output, size, &consumed, NULL) ==
                  LIBDEFLATE_SUCCESS &&
              consumed == source->size;
    libdeflate_free_decompressor(inflater);
    return (struct bytes){ok ? output : NULL, size};
}

static bool decompress_gzip(const struct byte_source *source, struct byte_sink *sink, bool *cut_short,
                            struct error *err)
{
    struct arena arena = {0};
    struct bytes whole = try_whole_gzip(source, &arena);
    bool ok = whole.data && sink->write(sink, whole, err);
    z_stream zlib = {0};

    arena_release(&arena);
    if (whole.data)
        return ok;
    if (inflateInit2(&zlib, ZLIB_GZIP_WINDOW) != Z_OK)
        return error_set(err, ERROR_SYSTEM, "out of memory");
    ok = run_stream("gzip", step_gzip, &zlib, source, sink, cut_short, err);
    inflateEnd(&zlib);
    return ok;
}

bool decompress(enum format format, const struct byte_source *source, struct byte_sink *sink, bool *cut_short,
                struct error *err)
{
    *cut_short = false;
    if (format == FORMAT_GZIP)
        return decompress_gzip(source, sink, cut_short, err);

    ZSTD_DCtx *zstd = ZSTD_createDCtx();
    if (!zstd)
        return error_set(err, ERROR_SYSTEM, "out of memory");
    ZSTD_DCtx_setParameter(zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_MAX_LOG);
    bool ok = run_stream("zstd", step_zstd, zstd, source, sink, cut_short, err);
    ZSTD_freeDCtx(zstd);
    return ok;
}
