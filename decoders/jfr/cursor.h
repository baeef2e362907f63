/* decoders/jfr/cursor.h: reads the numbers and strings of JFR's wire format from memory that the caller owns. A
 * cursor's failure sticks, so callers read a whole structure and check once. Most of it is inline, because the scan
 * calls it for each event. */
#pragma once

#include <endian.h>

#include "core/arena.h"

/* Once a cursor has failed, it is at its end and every read yields 0. */
struct cursor {
    const uint8_t *next, *end;
    bool failed;
};

/* The first byte of a string. A reference is followed by a key into the pool of java.lang.String. The last three are
 * followed by a count, and then by that many bytes or, for UTF-16, varints. */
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

static inline struct bytes cursor_bytes(struct cursor *in, uint64_t size)
{
    if (size > cursor_left(in))
        size = cursor_fail(in);
    in->next += size;
    return (struct bytes){in->next - size, size};
}

/* A varint has its lowest bits first. Each of the first eight bytes gives 7 bits, and its top bit says that another
 * byte follows. Unlike in protocol buffers, a ninth byte gives all 8 bits and always ends the number. */
#define VARINT_MAX_BYTES 9
#define VARINT_TOP_BITS UINT64_C(0x8080808080808080)

/* Reads a varint and advances `*at`. The caller guarantees that VARINT_MAX_BYTES can be read there. Most varints have
 * one or two bytes. A longer one is decoded from a 64-bit word, with no loop. */
static ALWAYS_INLINE uint64_t read_varint_unchecked(const uint8_t **at)
{
    const uint8_t *bytes = *at;
    uint64_t word;

    if (__builtin_expect(bytes[0] < 0x80, 1)) {
        *at = bytes + 1;
        return bytes[0];
    }
    if (bytes[1] < 0x80) {
        *at = bytes + 2;
        return (bytes[0] & 0x7fU) | (uint64_t)bytes[1] << 7;
    }
    memcpy(&word, bytes, sizeof word);
    word = le64toh(word);
    /* `ends` has a bit in each byte that could end a varint. The mask keeps the bytes up to the first such byte (all
     * eight if there is none), and clears their top bits. */
    uint64_t ends = ~word & VARINT_TOP_BITS;
    word &= ((ends - 1) ^ ends) & ~VARINT_TOP_BITS;
    /* These steps close the holes that the top bits leave: first in each pair of bytes, then in each group of four, and
     * then in the whole word. Subtracting half of the upper byte of a pair shifts it down by one bit. */
    word -= (word & 0x7f007f007f007f00U) >> 1;
    word = (word & 0x00003fff00003fffU) | (word & 0x3fff00003fff0000U) >> 2;
    word = (uint32_t)word | (word >> 32) << 28;
    if (__builtin_expect(!ends, 0)) {
        *at = bytes + VARINT_MAX_BYTES;
        return word | (uint64_t)bytes[8] << 56;
    }
    *at = bytes + (unsigned)__builtin_ctzll(ends) / 8 + 1;
    return word;
}

static inline uint64_t cursor_varint(struct cursor *in)
{
    uint64_t value = 0;

    if (cursor_left(in) >= VARINT_MAX_BYTES)
        return read_varint_unchecked(&in->next);
    /* Fewer than nine bytes are left, so the rule for a ninth byte cannot apply. */
    for (int shift = 0; in->next < in->end; shift += 7) {
        value |= (uint64_t)(*in->next & 0x7f) << shift;
        if (*in->next++ < 0x80)
            return value;
    }
    return cursor_fail(in);
}

/* Reads a count of items. It fails on a count above the bytes left, so that no input can make a long loop. */
static inline size_t cursor_count(struct cursor *in)
{
    uint64_t count = cursor_varint(in);

    return count <= cursor_left(in) ? count : cursor_fail(in);
}

static inline void cursor_skip_varints(struct cursor *in, size_t count)
{
    /* Each round counts the varints that end in the next eight bytes, and steps past the last of them. At most eight
     * can end there, so it never skips too many. A varint of nine bytes is read the ordinary way. */
    while (count >= sizeof(uint64_t) && cursor_left(in) >= sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, in->next, sizeof word);
        uint64_t ends = ~le64toh(word) & VARINT_TOP_BITS;
        if (ends) {
            /* The multiplication adds up the eight end bits in the top byte. */
            count -= ((ends >> 7) * (VARINT_TOP_BITS >> 7)) >> 56;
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
        cursor_bytes(in, cursor_varint(in));
        break;
    case STRING_UTF16:
        cursor_skip_varints(in, cursor_count(in));
        break;
    default:
        cursor_fail(in);
    }
}

/* Reads a string that is written in place, and appends it to `out` as UTF-8, which is not validated. At most
 * TEXT_MAX_BYTES of its bytes or units are used. A null string appends nothing, and a reference fails the cursor. */
void jfr_string_read(struct cursor *in, struct arena *arena, byte_array *out);
