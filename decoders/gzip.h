/* decoders/gzip.h: compresses what Stackwell writes or sends. The functions keep no state. */
#pragma once

#include "core/arena.h"

/* The result lives in `arena`. Equal input gives equal output. */
bool gzip_compress(struct bytes plain, struct arena *arena, struct bytes *out, struct error *err);
