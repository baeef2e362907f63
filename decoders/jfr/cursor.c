/* decoders/jfr/cursor.c: converts JFR's three string encodings to UTF-8. Java stores a character above U+FFFF as a
 * surrogate pair of two UTF-16 units, and two of the encodings keep those units apart. They are joined here. */
#include "decoders/jfr/cursor.h"

#include "core/text.h"

#define SURROGATE_PAIR_BYTES 6

static bool is_surrogate_pair(uint32_t high, uint32_t low)
{
    return (high & ~0x3ffU) == 0xd800 && (low & ~0x3ffU) == 0xdc00;
}

static uint32_t combine_surrogates(uint32_t high, uint32_t low)
{
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

/* Decodes three bytes of UTF-8 that start with 0xed, as those of every surrogate do. Returns 0 for any others. */
static uint32_t unit_at(const uint8_t *at)
{
    return at[0] == 0xed && (at[1] & 0xc0) == 0x80 && (at[2] & 0xc0) == 0x80
               ? 0xd000U | (at[1] & 0x3fU) << 6 | (at[2] & 0x3fU)
               : 0;
}

/* The JVM's symbols are modified UTF-8, in which each half of a surrogate pair has three bytes of its own. All else is
 * copied as it is. */
static void append_modified_utf8(struct arena *arena, byte_array *out, struct bytes text)
{
    const uint8_t *at = text.data, *end = at + MIN(text.size, TEXT_MAX_BYTES);

    for (const uint8_t *lead; (lead = memchr(at, 0xed, (size_t)(end - at))) && end - lead >= SURROGATE_PAIR_BYTES;) {
        if (is_surrogate_pair(unit_at(lead), unit_at(lead + 3))) {
            byte_array_append(arena, out, at, (size_t)(lead - at));
            text_append_code_point(arena, out, combine_surrogates(unit_at(lead), unit_at(lead + 3)));
            at = lead + SURROGATE_PAIR_BYTES;
        } else {
            byte_array_append(arena, out, at, (size_t)(lead + 1 - at));
            at = lead + 1;
        }
    }
    byte_array_append(arena, out, at, (size_t)(end - at));
}

static void append_utf16(struct cursor *in, struct arena *arena, byte_array *out)
{
    size_t count = cursor_count(in), kept = MIN(count, TEXT_MAX_BYTES);

    for (size_t i = 0; i < kept; i++) {
        uint32_t unit = (uint16_t)cursor_varint(in);
        struct cursor ahead = *in;
        uint32_t next = unit >= 0xd800 && i + 1 < kept ? (uint16_t)cursor_varint(&ahead) : 0;
        if (is_surrogate_pair(unit, next)) {
            unit = combine_surrogates(unit, next);
            *in = ahead;
            i++;
        }
        text_append_code_point(arena, out, unit);
    }
    cursor_skip_varints(in, count - kept);
}

void jfr_string_read(struct cursor *in, struct arena *arena, byte_array *out)
{
    struct bytes text;

    switch (cursor_u8(in)) {
    case STRING_NULL:
    case STRING_EMPTY:
        break;
    case STRING_UTF8:
        append_modified_utf8(arena, out, cursor_bytes(in, cursor_varint(in)));
        break;
    case STRING_UTF16:
        append_utf16(in, arena, out);
        break;
    case STRING_LATIN1:
        text = cursor_bytes(in, cursor_varint(in));
        for (size_t i = 0; i < MIN(text.size, TEXT_MAX_BYTES); i++)
            text_append_code_point(arena, out, text.data[i]);
        break;
    default:
        cursor_fail(in);
    }
}
