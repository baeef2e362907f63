/* core/byte_source.h: input that can be read at any offset, a part at a time, so that its size does not decide how much
 * memory is used. An implementation has a byte_source as its first member. core/files.h has more of them. */
#pragma once

#include "core/bytes.h"
#include "core/error.h"

struct byte_source {
    uint64_t size;
    /* Reads all `size` bytes, or fails with an ERROR_SYSTEM: a file can shrink while it is read. */
    bool (*read)(const struct byte_source *source, uint64_t offset, void *out, size_t size, struct error *err);
};

struct memory_source {
    struct byte_source source;
    const uint8_t *data;
};

/* Borrows `bytes`. */
struct memory_source memory_source_of(struct bytes bytes);
