/* decoders/decompress.h: gzip and zstd, of any number of members, in bounded memory. */
#pragma once

#include "decoders/format.h"

/* Input that ends early is no error: `sink` gets what there is, and `cut_short` is set. */
bool decompress(enum format format, const struct byte_source *source, struct byte_sink *sink, bool *cut_short,
                struct error *err);
