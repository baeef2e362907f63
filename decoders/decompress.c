/* decoders/decompress.c: the table of compressions is at the end of this file. zlib and zstd both work as streams, so
 * one loop, run_stream(), feeds either of them with blocks of input and passes on blocks of output. A small gzip input,
 * such as a scraped profile, takes a faster way through libdeflate. */
#include "decoders/decompress.h"

#include <assert.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <zlib.h>
#include <zstd.h>

#include "core/arena.h"

#define STEP_BYTES (64 * KIB)
#define WHOLE_GZIP_MAX_BYTES (4 * MIB)
#define GZIP_LEAST_BYTES 18               /* The header and the trailer take this much. */
#define ZLIB_GZIP_WINDOW (16 + MAX_WBITS) /* Adding 16 tells zlib to expect a gzip header. */
#define ZSTD_WINDOW_MAX_LOG 27            /* A frame may make zstd allocate a window of at most 128 MiB. */

/* The outcome of one call of a streaming library. */
struct step {
    size_t consumed, produced;
    bool at_member_end;
    const char *failure;
};

/* Decompresses some of `in` into `out`, which has space for STEP_BYTES. */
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
        inflateReset(zlib); /* Another member may follow. */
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

    /* After a step that filled the output, the library may hold more output even though all input is consumed. */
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

/* libdeflate is about twice as fast as zlib, but works only on whole buffers. This function serves the usual case of
 * one small, valid member. For any other input it returns no data, and zlib then reads it or says what is wrong. */
static struct bytes try_whole_gzip(const struct byte_source *source, struct arena *arena)
{
    struct error ignored;
    uint8_t trailer[4];

    if (source->size < GZIP_LEAST_BYTES || source->size > WHOLE_GZIP_MAX_BYTES ||
        !source->read(source, source->size - sizeof trailer, trailer, sizeof trailer, &ignored))
        return (struct bytes){0};
    /* A gzip member ends with its decompressed size, in little-endian order. */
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

static bool decompress_zstd(const struct byte_source *source, struct byte_sink *sink, bool *cut_short,
                            struct error *err)
{
    ZSTD_DCtx *zstd = ZSTD_createDCtx();

    if (!zstd)
        return error_set(err, ERROR_SYSTEM, "out of memory");
    ZSTD_DCtx_setParameter(zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_MAX_LOG);
    bool ok = run_stream("zstd", step_zstd, zstd, source, sink, cut_short, err);
    ZSTD_freeDCtx(zstd);
    return ok;
}

static bool sniff_gzip(struct bytes start)
{
    return bytes_start_with(start, "\x1f\x8b");
}

static bool sniff_zstd(struct bytes start)
{
    /* pzstd starts with a skippable frame, whose magic number is one of 0x184d2a50 to 0x184d2a5f. */
    bool is_skippable_frame =
        start.size >= 4 && (start.data[0] & 0xf0) == 0x50 && memcmp(start.data + 1, "\x2a\x4d\x18", 3) == 0;

    return bytes_start_with(start, "\x28\xb5\x2f\xfd") || is_skippable_frame;
}

static const struct {
    const char *name;
    bool (*sniff)(struct bytes start);
    bool (*decompress)(const struct byte_source *source, struct byte_sink *sink, bool *cut_short, struct error *err);
} compressions[COMPRESSION_COUNT] = {
    [COMPRESSION_GZIP] = {"gzip", sniff_gzip, decompress_gzip},
    [COMPRESSION_ZSTD] = {"zstd", sniff_zstd, decompress_zstd},
};

enum compression compression_detect(struct bytes start)
{
    for (enum compression row = COMPRESSION_NONE + 1; row < COMPRESSION_COUNT; row++)
        if (compressions[row].sniff(start))
            return row;
    return COMPRESSION_NONE;
}

const char *compression_name(enum compression compression)
{
    assert(compression != COMPRESSION_NONE);
    return compressions[compression].name;
}

bool decompress(enum compression compression, const struct byte_source *source, struct byte_sink *sink, bool *cut_short,
                struct error *err)
{
    assert(compression != COMPRESSION_NONE);
    *cut_short = false;
    return compressions[compression].decompress(source, sink, cut_short, err);
}
