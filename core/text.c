/* core/text.c: walks UTF-8 one character at a time. Text is cleaned at two levels. Valid text, which is what gets
 * stored, is UTF-8 with no NUL. Printable text, which is what reaches a terminal or a log, also has no control
 * characters. */
#include "core/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define REPLACEMENT "\xef\xbf\xbd" /* U+FFFD, the replacement character. */

/* The length of the character at the start of `at`, or 0 if it is not UTF-8. */
static size_t character_size(const uint8_t *at, size_t left)
{
    uint8_t lead = at[0];
    if (lead < 0x80)
        return 1;

    size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || size > left)
        return 0;
    /* The range of the second byte rules out overlong forms, surrogates and what lies past U+10FFFF. */
    uint8_t least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (at[1] < least || at[1] > most)
        return 0;
    for (size_t i = 2; i < size; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    return size;
}

/* Whether the character at `at`, which must be complete, is a C0 or C1 control character or DEL. */
static bool is_control(const uint8_t *at)
{
    return at[0] < 0x20 || at[0] == 0x7f || (at[0] == 0xc2 && at[1] < 0xa0);
}

struct bytes text_take_printable(struct bytes *text)
{
    const uint8_t *at = text->data;
    size_t size = character_size(at, text->size);

    text->data += MAX(size, 1);
    text->size -= MAX(size, 1);
    if (!size)
        return bytes_of(REPLACEMENT);
    return is_control(at) ? bytes_of(" ") : (struct bytes){at, size};
}

/* Nearly all text is ASCII, which can be passed over 8 bytes at a time. Subtracting 1 sets the high bit of a NUL. */
static size_t count_plain_bytes(struct bytes text)
{
    const uint64_t ones = 0x0101010101010101U;
    size_t count = 0;

    for (uint64_t word; count + sizeof word <= text.size; count += sizeof word) {
        memcpy(&word, text.data + count, sizeof word);
        if ((word | (word - ones)) & ones << 7)
            break;
    }
    return count;
}

bool text_is_valid(struct bytes text)
{
    if (text.size > TEXT_MAX_BYTES)
        return false;
    for (size_t at = count_plain_bytes(text), size; at < text.size; at += size) {
        size = character_size(text.data + at, text.size - at);
        if (!size || !text.data[at])
            return false;
    }
    return true;
}

void text_append_valid(struct arena *arena, byte_array *out, struct bytes text)
{
    size_t written = 0;

    for (size_t at = 0; at < text.size;) {
        size_t size = character_size(text.data + at, text.size - at);
        struct bytes valid = {text.data + at, size};
        if (!size)
            valid = bytes_of(REPLACEMENT);
        else if (!text.data[at])
            valid = bytes_of(" ");
        written += valid.size;
        if (written > TEXT_MAX_BYTES)
            return;
        byte_array_append(arena, out, valid.data, valid.size);
        at += MAX(size, 1);
    }
}

void text_append_code_point(struct arena *arena, byte_array *out, uint32_t code_point)
{
    static const uint8_t lead_bits[] = {0, 0x00, 0xc0, 0xe0, 0xf0};
    uint8_t encoded[4];

    if (code_point > 0x10ffff || (code_point >= 0xd800 && code_point < 0xe000)) /* UTF-8 has no surrogates. */
        code_point = 0xfffd;
    size_t size = code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--, code_point >>= 6)
        encoded[i] = 0x80 | (code_point & 0x3f);
    encoded[0] = (uint8_t)(lead_bits[size] | code_point);
    byte_array_append(arena, out, encoded, size);
}

const char *text_collapsed(struct arena *arena, const char *name)
{
    const uint8_t *at = (const uint8_t *)name;

    while (*at && *at != ';' && !is_control(at))
        at++;
    char *copy = *at ? arena_copy(arena, bytes_of(name)) : NULL;
    if (!copy)
        return name;
    text_printable(copy, strlen(name) + 1, bytes_of(name));
    for (char *separator = copy; (separator = strchr(separator, ';'));)
        *separator = ':';
    return copy;
}

void text_printable(char *out, size_t out_size, struct bytes text)
{
    size_t length = 0;

    while (text.size) {
        struct bytes character = text_take_printable(&text);
        if (length + character.size >= out_size)
            break;
        memcpy(out + length, character.data, character.size);
        length += character.size;
    }
    out[length] = '\0';
}

void text_print(FILE *out, const char *text, size_t width)
{
    size_t printed = 0;

    for (struct bytes rest = bytes_of(text); rest.size; printed++) {
        struct bytes character = text_take_printable(&rest);
        fwrite(character.data, 1, character.size, out);
    }
    for (; printed < width; printed++)
        fputc(' ', out);
}

const char *text_shell_word(struct arena *arena, const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@%";
    byte_array word = {0};

    if (*text && !text[strspn(text, plain)])
        return text;
    for (const char *at = text; *at; at++)
        byte_array_append(arena, &word, *at == '\'' ? "'\\''" : at, *at == '\'' ? strlen("'\\''") : 1);
    return arena_printf(arena, "'%.*s'", (int)word.count, (const char *)byte_array_view(&word).data);
}

size_t text_width(const char *text)
{
    size_t width = 0;

    for (; *text; text++)
        width += (*text & 0xc0) != 0x80; /* Every byte but a continuation byte starts a character. */
    return width;
}

int text_compare_pointers(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

bool text_starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (bytes_start_with(bytes_of(text), prefixes[i]))
            return true;
    return false;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);

    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

void text_join(char *list, size_t list_size, const char *separator, const char *word)
{
    size_t length = strlen(list);

    snprintf(list + length, list_size - length, "%s%s", length ? separator : "", word);
}

bool text_parse_integer(const char *text, int64_t least, int64_t most, int64_t *out, struct error *err)
{
    char *end;

    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || *end || errno || value < least || value > most)
        return error_set(err, ERROR_INPUT, "\"%s\" is not a whole number from %" PRId64 " to %" PRId64, text, least,
                         most);
    *out = value;
    return true;
}

/* The Levenshtein distance, computed with one row of the usual matrix. */
size_t text_distance(const char *a, const char *b)
{
    size_t row[64], a_length = strnlen(a, COUNT_OF(row) - 1), b_length = strnlen(b, COUNT_OF(row) - 1);

    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            size_t changed = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN(changed, MIN(row[j], row[j + 1]) + 1);
        }
    }
    return row[b_length];
}
