/* core/byte_source.h: input that is read in pieces, so that its size does not decide how much memory is used. */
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
