/* ingest/content.c: content_open() removes one layer of compression at a time, until what is left is not compressed,
 * and then looks its format up in the table of decoders/format.h. Each layer is decompressed into a spool, which moves
 * from memory to a temporary file when it grows. A limit on the size of a layer stops decompression bombs. */
#include "ingest/content.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "core/threads.h"
#include "decoders/decompress.h"
#include "decoders/foreign.h"
#include "decoders/jfr/header.h"

/* A larger layer goes to a temporary file. */
#define LAYER_MEMORY_BYTES (4 * MIB)
/* Real recordings are compressed by a factor of less than 20. */
#define RECORDING_MAX_EXPANSION 200
#define RECORDING_MAX_BYTES (16384 * MIB)

/* Writes to a spool up to a limit. The output's first bytes show whether the higher limit of a recording applies. */
struct bounded_sink {
    struct byte_sink sink;
    struct spool *spool;
    const char *compression;
    uint64_t limit_bytes, recording_limit_bytes;
};

static bool write_bounded(struct byte_sink *sink, struct bytes bytes, struct error *err)
{
    struct bounded_sink *bounded = (struct bounded_sink *)sink;
    const struct byte_source *written = &bounded->spool->source;

    /* An archive can be huge, so it is refused by its first bytes, and not after all of it has been decompressed. */
    if (!written->size && !foreign_check_start(bytes, err))
        return error_wrap(err, "after %s", bounded->compression);
    if (written->size + bytes.size > bounded->limit_bytes && jfr_header_is_at(written, 0))
        bounded->limit_bytes = bounded->recording_limit_bytes;
    if (written->size + bytes.size > bounded->limit_bytes)
        return error_set(err, ERROR_LIMIT, "it decompresses to more than the limit of %" PRIu64 " MiB",
                         bounded->limit_bytes / MIB);
    return bounded->spool->sink.write(&bounded->spool->sink, bytes, err);
}

/* Decompresses `content->source` into `layer`, which then becomes the source. */
static bool decompress_layer(struct content *content, enum compression compression, struct spool *layer,
                             uint64_t raw_bytes, struct error *err)
{
    struct bounded_sink bounded = {
        .sink.write = write_bounded,
        .spool = layer,
        .compression = compression_name(compression),
        .limit_bytes = MAX(content->limit_bytes, LAYER_MEMORY_BYTES),
        .recording_limit_bytes = MIN(content->limit_bytes + RECORDING_MAX_EXPANSION * raw_bytes, RECORDING_MAX_BYTES),
    };
    bool cut_short;

    spool_init(layer, LAYER_MEMORY_BYTES);
    if (!decompress(compression, content->source, &bounded.sink, &cut_short, err))
        return false;
    content->cut_short |= cut_short;
    if (!content->compression)
        content->compression = compression_name(compression);
    /* The first chunks of a recording are usable without the rest. The first part of a snapshot is not. */
    if (content->cut_short && !jfr_header_is_at(&layer->source, 0))
        return error_set(err, ERROR_INPUT, "offset %" PRIu64 ": the %s data is cut short", raw_bytes,
                         content->compression);
    content->source = &layer->source;
    return true;
}

/* This tells the user that an offset in the message counts decompressed bytes. Returns false. */
static bool prefix_error_with_compression(const struct content *content, struct error *err)
{
    if (content->compression)
        error_prepend(err, "after %s", content->compression);
    return false;
}

/* Leaves `probe` at the start of the decompressed bytes. */
static bool unpack(struct content *content, const struct byte_source *raw, size_t limit_bytes,
                   struct format_probe *probe, struct error *err)
{
    ASSERT_MAY_BLOCK();
    *content = (struct content){.source = raw, .limit_bytes = limit_bytes};
    for (size_t depth = 0; format_probe_init(probe, content->source, err); depth++) {
        enum compression compression = compression_detect(probe->start);
        if (compression == COMPRESSION_NONE)
            return true;
        if (depth == CONTENT_MAX_LAYERS)
            return error_set(err, ERROR_INPUT, "it is compressed more than %d times over", CONTENT_MAX_LAYERS);
        if (!decompress_layer(content, compression, &content->layers[depth], raw->size, err))
            return false;
    }
    return prefix_error_with_compression(content, err);
}

bool content_unpack(struct content *content, const struct byte_source *raw, size_t limit_bytes, struct error *err)
{
    struct format_probe probe;

    return unpack(content, raw, limit_bytes, &probe, err);
}

bool content_open(struct content *content, const struct byte_source *raw, size_t limit_bytes, struct error *err)
{
    struct format_probe probe;

    return unpack(content, raw, limit_bytes, &probe, err) &&
           (format_detect(&probe, &content->format, err) || prefix_error_with_compression(content, err));
}

void content_close(struct content *content)
{
    for (size_t i = 0; i < CONTENT_MAX_LAYERS; i++)
        spool_release(&content->layers[i]);
}

bool content_split(const struct content *content, const struct decode_options *options, const struct origin *origin,
                   struct part_sink *sink, struct error *err)
{
    struct arena scratch = {.limit_bytes = content->limit_bytes};
    struct bytes bytes;

    ASSERT_MAY_BLOCK();
    bool ok = source_read_all(content->source, content->limit_bytes, &scratch, &bytes, err) &&
              input_formats[content->format].split(bytes, options, origin, content->limit_bytes, sink, err);
    arena_release(&scratch);
    return ok;
}

bool content_read_part(struct snapshot_part *part, const struct decode_options *options, struct arena *arena,
                       struct snapshot *snapshot, struct error *err)
{
    if (!part->decode(part, arena, snapshot, err))
        return false;
    kinds_decide(snapshot, &(struct claims){0}, options->raw);
    return arena_check(arena, err);
}

void content_hash(struct bytes bytes, uint64_t seed, char hash[CONTENT_HASH_BYTES])
{
    XXH128_hash_t sum = XXH3_128bits_withSeed(bytes.data, bytes.size, seed);

    snprintf(hash, CONTENT_HASH_BYTES, "%016" PRIx64 "%016" PRIx64, sum.high64, sum.low64);
}

bool content_read_snapshot(const struct content *content, const struct decode_options *options,
                           const struct claims *claims, const struct origin *origin, struct arena *arena,
                           struct snapshot *snapshot, char hash[CONTENT_HASH_BYTES], struct error *err)
{
    const struct input_format *format = &input_formats[content->format];
    struct arena scratch = {.limit_bytes = content->limit_bytes};
    struct bytes bytes;

    ASSERT_MAY_BLOCK();
    assert(content->format != FORMAT_UNKNOWN);
    if (!format->decode)
        return error_set(err, ERROR_INPUT, "it is a %s, not a pprof profile", format->name);
    bool ok = source_read_all(content->source, content->limit_bytes, &scratch, &bytes, err) &&
              format->decode(bytes, options, origin, arena, snapshot, err);
    if (ok) {
        kinds_decide(snapshot, claims ? claims : &(struct claims){0}, options->raw);
        ok = arena_check(arena, err);
    }
    if (ok && hash)
        content_hash(bytes, 0, hash);
    arena_release(&scratch);
    return ok;
}
