#include "ingest/content.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "decoders/decompress.h"
#include "decoders/jfr/header.h"
#include "decoders/legacy/legacy.h"
#include "decoders/pprof/pprof.h"
#include "decoders/text/folded.h"

#define LAYER_MEMORY_BYTES (4 * MIB)
/* Real recordings shrink less than 20 times. */
#define RECORDING_MAX_EXPANSION 200
#define RECORDING_MAX_BYTES (16384 * MIB)

struct bounded_sink {
    struct byte_sink sink;
    struct spool *spool;
    uint64_t limit_bytes, recording_limit_bytes;
};

static bool write_bounded(struct byte_sink *sink, struct bytes bytes, struct error *err)
{
    struct bounded_sink *bounded = (struct bounded_sink *)sink;
    const struct byte_source *written = &bounded->spool->source;

    if (written->size + bytes.size > bounded->limit_bytes && jfr_header_is_at(written, 0))
        bounded->limit_bytes = bounded->recording_limit_bytes;
    if (written->size + bytes.size > bounded->limit_bytes)
        return error_set(err, ERROR_LIMIT, "it decompresses to more than the limit of %" PRIu64 " MiB",
                         bounded->limit_bytes / MIB);
    return bounded->spool->sink.write(&bounded->spool->sink, bytes, err);
}

bool content_open(struct content *content, const struct byte_source *raw, size_t limit_bytes, struct error *err)
{
    *content = (struct content){.source = raw, .limit_bytes = limit_bytes};
    for (struct spool *layer = content->layers;; layer++) {
        if (!format_detect(content->source, &content->format, err))
            return content->compression && error_wrap(err, "after %s", content->compression);
        if (content->format != FORMAT_GZIP && content->format != FORMAT_ZSTD)
            return true;
        if (layer == content->layers + CONTENT_MAX_LAYERS)
            return error_set(err, ERROR_INPUT, "it is compressed more than %d times over", CONTENT_MAX_LAYERS);

        struct bounded_sink bounded = {
            .sink.write = write_bounded,
            .spool = layer,
            .limit_bytes = MAX(limit_bytes, LAYER_MEMORY_BYTES),
            .recording_limit_bytes = MIN(limit_bytes + RECORDING_MAX_EXPANSION * raw->size, RECORDING_MAX_BYTES),
        };
        bool cut_short;
        spool_init(layer, LAYER_MEMORY_BYTES);
        if (!decompress(content->format, content->source, &bounded.sink, &cut_short, err))
            return false;
        content->cut_short |= cut_short;
        if (!content->compression)
            content->compression = content->format == FORMAT_GZIP ? "gzip" : "zstd";
        /* A recording's first chunks are good without the rest. Nothing else is. */
        if (content->cut_short && !jfr_header_is_at(&layer->source, 0))
            return error_set(err, ERROR_INPUT, "offset %" PRIu64 ": the %s data is cut short", raw->size,
                             content->compression);
        content->source = &layer->source;
    }
}

void content_close(struct content *content)
{
    for (size_t i = 0; i < CONTENT_MAX_LAYERS; i++)
        spool_release(&content->layers[i]);
}

bool content_read_snapshot(const struct content *content, const struct decode_options *options,
                           const struct origin *origin, struct arena *arena, struct snapshot *snapshot,
                           char hash[CONTENT_HASH_BYTES], struct error *err)
{
    struct arena scratch = {.limit_bytes = content->limit_bytes};
    struct bytes bytes;

    if (content->format == FORMAT_JFR)
        return error_set(err, ERROR_INPUT, "it is a JFR recording, not a pprof profile");
    bool ok = source_read_all(content->source, content->limit_bytes, &scratch, &bytes, err) &&
              (content->format == FORMAT_LEGACY   ? legacy_read
               : content->format == FORMAT_FOLDED ? folded_read
                                                  : pprof_read)(bytes, options, origin, arena, snapshot, err);
    if (ok && hash) {
        XXH128_hash_t sum = XXH3_128bits(bytes.data, bytes.size);
        snprintf(hash, CONTENT_HASH_BYTES, "%016" PRIx64 "%016" PRIx64, sum.high64, sum.low64);
    }
    arena_release(&scratch);
    return ok;
}
