/* ingest/content.h: an input after it has been decompressed and its format has been detected. Every file, reply and
 * push is opened this way. The calls read the input and may write temporary files, so they block: never make them on
 * the loop thread. */
#pragma once

#include "core/files.h"
#include "decoders/format.h"
#include "ingest/kinds.h"

/* An input can be compressed twice, as when a gzipped profile is sent in a compressed body. */
#define CONTENT_MAX_LAYERS 2
#define CONTENT_HASH_BYTES 33 /* 32 hexadecimal digits and a NUL. */

/* It must not move while it is open, because `source` may point into `layers`. A caller that knows the format of an
 * uncompressed input may set `source`, `format` and `limit_bytes` itself instead of calling content_open(). */
struct content {
    const struct byte_source *source; /* It gives the decompressed bytes. */
    enum format format;
    const char *compression; /* It names the outermost compression, or is NULL if there was none. */
    bool cut_short;          /* The compressed data ends early. Only a recording is accepted in that state. */
    size_t limit_bytes;
    struct spool layers[CONTENT_MAX_LAYERS]; /* Each holds the output of one decompression. */
};

/* Borrows `raw`. A snapshot may decompress to `limit_bytes`. A recording may be far larger, because it is never held in
 * memory. Call content_close() even if this fails. */
bool content_open(struct content *content, const struct byte_source *raw, size_t limit_bytes, struct error *err);
/* Does the same for bytes that are not a profile, and leaves their format unknown. */
bool content_unpack(struct content *content, const struct byte_source *raw, size_t limit_bytes, struct error *err);
void content_close(struct content *content);
/* Passes each part to `sink`. The content must be of a format that holds many profiles, as OTLP does. */
bool content_split(const struct content *content, const struct decode_options *options, const struct origin *origin,
                   struct part_sink *sink, struct error *err);
/* Decodes one of those parts into `arena`, and leaves out gauges that cannot be right. */
bool content_read_part(struct snapshot_part *part, const struct decode_options *options, struct arena *arena,
                       struct snapshot *snapshot, struct error *err);
/* Writes the 128-bit hash of `bytes` as text. `bytes` may be the old contents of `hash`. */
void content_hash(struct bytes bytes, uint64_t seed, char hash[CONTENT_HASH_BYTES]);
/* Decodes the content into `arena`, and decides its kinds. It refuses a JFR recording and OTLP. `claims` may be NULL.
 * Unless `hash` is NULL, it receives a hash of the decompressed bytes, by which the same input can be recognized later.
 */
bool content_read_snapshot(const struct content *content, const struct decode_options *options,
                           const struct claims *claims, const struct origin *origin, struct arena *arena,
                           struct snapshot *snapshot, char hash[CONTENT_HASH_BYTES], struct error *err);
