/* decoders/decompress.h: recognizes and decompresses gzip and zstd, in bounded memory. An input may have any number of
 * members (zstd calls them frames). The functions keep no state, and block only if the source or the sink does. */
#pragma once

#include "core/byte_source.h"

enum compression { COMPRESSION_NONE, COMPRESSION_GZIP, COMPRESSION_ZSTD, COMPRESSION_COUNT };

/* Returns the compression of an input that begins with `start`. Four bytes are enough to tell. */
enum compression compression_detect(struct bytes start);
const char *compression_name(enum compression compression);
/* Writes the decompressed bytes to `sink`, which can limit their size by failing. Input that ends early is not an
 * error: `sink` gets what there is, and `cut_short` is set. */
bool decompress(enum compression compression, const struct byte_source *source, struct byte_sink *sink, bool *cut_short,
                struct error *err);
