/* decoders/jfr/cursor.h: reads JFR's numbers and steps over its strings. Failure sticks, so callers check once. */
#pragma once

#include <endian.h>

#include "core/bytes.h"

/* Once failed, every read yields 0. */
struct cursor {
    const uint8_t *next, *end;
    bool failed;
};

enum string_encoding { STRING_NULL, STRING_EMPTY, STRING_REFERENCE, STRING_UTF8, STRING_UTF16, STRING_LATIN1 };

static inline uint64_t cursor_fail(struct cursor *in)
{
    in->next = in->end;
    in->failed = true;
    return 0;
}

static inline size_t cursor_left(const struct cursor *in)
{
    return (size_t)(in->end - in->next);
}

static inline uint8_t cursor_u8(struct cursor *in)
{
    return in->next < in->end ? *in->next++ : (uint8_t)cursor_fail(in);
}

static inline struct bytes cursor_take(struct cursor *in, uint64_t size)
{
    if (size > cursor_left(in))
        size = cursor_fail(in);
    in->next += size;
    return (struct bytes){in->next - size, size};
}

/* Eight groups of 7 bits, low first, and then one of 8. */
#define VARINT_MAX_BYTES 9

static inline __attribute__((always_inline)) uint64_t cursor_varint(struct cursor *in)
{
    uint64_t value = 0;

#pragma GCC unroll 8
    for (int shift = 0; shift < 56; shift += 7) {
        if (__builtin_expect(in->next == in->end, 0))
            return cursor_fail(in);
        uint8_t byte = *in->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return value | (uint64_t)cursor_u8(in) << 56;
}

/* Fails on a count above the bytes left, so that no input can make a long loop. */
static inline size_t cursor_count(struct cursor *in)
{
    uint64_t count = cursor_varint(in);

    return count <= cursor_left(in) ? count : cursor_fail(in);
}

static inline void cursor_skip_varints(struct cursor *in, size_t count)
{
    const uint64_t top_bits = 0x8080808080808080U;

    /* A word at a time, up to the end of the last varint in it. One of nine bytes takes the slow way. */
    while (count >= sizeof(uint64_t) && cursor_left(in) >= sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, in->next, sizeof word);
        uint64_t ends = ~le64toh(word) & top_bits;
        if (ends) {
            count -= ((ends >> 7) * (top_bits >> 7)) >> 56;
            in->next += sizeof word - (size_t)__builtin_clzll(ends) / 8;
        } else {
            cursor_varint(in);
            count--;
        }
    }
    for (; count > 0 && !in->failed; count--)
        cursor_varint(in);
}

static inline void cursor_skip_string(struct cursor *in)
{
    switch (cursor_u8(in)) {
    case STRING_NULL:
    case STRING_EMPTY:
        break;
    case STRING_REFERENCE:
        cursor_varint(in);
        break;
    case STRING_UTF8:
    case STRING_LATIN1:
        cursor_take(in, cursor_varint(in));
        break;
    case STRING_UTF16:
        cursor_skip_varints(in, cursor_count(in));
        break;
    default:
        cursor_fail(in);
    }
}
