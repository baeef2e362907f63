/* core/leb128.h: writes unsigned numbers as LEB128, the varint of protocol buffers. Each byte has seven bits of the
 * number, from the lowest up, and its top bit says whether another byte follows. */
#pragma once

#include "core/arena.h"

#define LEB128_MAX_BYTES 10

/* `out` must have room for LEB128_MAX_BYTES. Returns how many bytes were written. */
static inline size_t leb128_write(uint8_t *out, uint64_t number)
{
    size_t size = 0;

    for (; number >= 0x80; number >>= 7)
        out[size++] = (uint8_t)(number | 0x80);
    out[size++] = (uint8_t)number;
    return size;
}

/* If the array cannot grow, this appends nothing. */
static inline void leb128_append(struct arena *arena, byte_array *out, uint64_t number)
{
    if (array_reserve(arena, out, LEB128_MAX_BYTES))
        out->count += leb128_write(out->items + out->count, number);
}
