/* decoders/gzip.c: libdeflate compresses a whole buffer in one call. */
#include "decoders/gzip.h"

#include <libdeflate.h>

#define GZIP_LEVEL 6

bool gzip_compress(struct bytes plain, struct arena *arena, struct bytes *out, struct error *err)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);

    if (!compressor)
        return error_set(err, ERROR_SYSTEM, "out of memory");
    size_t capacity = libdeflate_gzip_compress_bound(compressor, plain.size);
    uint8_t *data = arena_resize(arena, NULL, capacity);
    if (data)
        *out = (struct bytes){data, libdeflate_gzip_compress(compressor, plain.data, plain.size, data, capacity)};
    libdeflate_free_compressor(compressor);
    return data || arena_error(arena, err);
}
