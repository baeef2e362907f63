/* core/scanner.c: each function measures what it accepts at one end of the view, and then shortens the view by it.
 * The text need not end in a NUL, which is why strtol() and its relatives are not used. */
#include "core/scanner.h"

#include <ctype.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

bool scan_end(struct bytes *text)
{
    while (text->size && isspace(*text->data))
        bytes_take(text, 1);
    return !text->size;
}

struct bytes scan_until(struct bytes *text, char separator)
{
    const uint8_t *found = memchr(text->data, separator, text->size);
    struct bytes taken = bytes_take(text, found ? (size_t)(found - text->data) : text->size);

    if (found)
        bytes_take(text, 1);
    return taken;
}

struct bytes scan_after_last(struct bytes *text, char separator)
{
    const uint8_t *found = memrchr(text->data, separator, text->size), *end = text->data + text->size;

    if (!found)
        return (struct bytes){end, 0};
    text->size = (size_t)(found - text->data);
    return (struct bytes){found + 1, (size_t)(end - found - 1)};
}

bool scan_suffix(struct bytes *text, const char *suffix)
{
    size_t size = strlen(suffix);

    if (text->size < size || memcmp(text->data + text->size - size, suffix, size) != 0)
        return false;
    text->size -= size;
    return true;
}

struct bytes scan_innermost_name(struct bytes *names)
{
    const uint8_t *end = names->data + names->size;

    for (struct bytes before = *names; before.size; before.size--) {
        struct bytes rest = before;
        if (scan_suffix(&rest, "--") && !scan_suffix(&(struct bytes){rest.data, rest.size}, "operator")) {
            *names = rest;
            return (struct bytes){before.data + before.size, (size_t)(end - before.data) - before.size};
        }
    }
    return bytes_take(names, names->size);
}

struct bytes scan_trimmed(struct bytes text)
{
    scan_end(&text);
    while (text.size && isspace(text.data[text.size - 1]))
        text.size--;
    return text;
}

struct bytes scan_last_word(struct bytes *text)
{
    struct bytes word = scan_trimmed(*text);
    size_t start = word.size;

    while (start && !isspace(word.data[start - 1]))
        start--;
    *text = scan_trimmed(bytes_take(&word, start));
    return word;
}

bool scan_contains(struct bytes text, const char *part)
{
    return memmem(text.data, text.size, part, strlen(part)) != NULL;
}

bool scan_is_made_of(struct bytes text, const char *characters)
{
    for (size_t i = 0; i < text.size; i++)
        if (!text.data[i] || !strchr(characters, text.data[i]))
            return false;
    return text.size > 0;
}

void scan_byte_order_mark(struct bytes *text)
{
    if (bytes_start_with(*text, BYTE_ORDER_MARK))
        bytes_take(text, strlen(BYTE_ORDER_MARK));
}

bool scan_line(struct bytes *text, struct bytes *line)
{
    size_t size = 0;

    if (!text->size)
        return false;
    while (size < text->size && text->data[size] != '\n' && text->data[size] != '\r')
        size++;
    *line = scan_trimmed(bytes_take(text, size));
    bytes_take(text, bytes_start_with(*text, "\r\n") ? 2 : MIN(text->size, 1));
    return true;
}

bool scan_filled_line(struct bytes *text, struct bytes *line, size_t *line_number)
{
    while (scan_line(text, line)) {
        ++*line_number;
        scan_byte_order_mark(line); /* Files that were joined can have one before any line. */
        if (line->size)
            return true;
    }
    return false;
}

struct bytes scan_word(struct bytes *text)
{
    size_t size = 0;

    scan_end(text);
    while (size < text->size && !isspace(text->data[size]))
        size++;
    return bytes_take(text, size);
}

bool scan_literal(struct bytes *text, const char *literal)
{
    scan_end(text);
    if (!bytes_start_with(*text, literal))
        return false;
    bytes_take(text, strlen(literal));
    return true;
}

bool scan_decimal(struct bytes *text, int64_t *value)
{
    size_t size = 0;

    scan_end(text);
    for (*value = 0; size < text->size && isdigit(text->data[size]); size++)
        if (__builtin_mul_overflow(*value, 10, value) || __builtin_add_overflow(*value, text->data[size] - '0', value))
            return false;
    return bytes_take(text, size).size;
}

bool scan_signed(struct bytes *text, int64_t *value)
{
    struct bytes rest = *text;
    bool is_negative = scan_literal(&rest, "-");

    if (!scan_decimal(&rest, value))
        return false;
    *value = is_negative ? -*value : *value;
    *text = rest;
    return true;
}

bool scan_hex(struct bytes *text, uint64_t *value)
{
    scan_end(text);
    size_t first = bytes_start_with(*text, "0x") ? 2 : 0, size = first;

    for (*value = 0; size < text->size && isxdigit(text->data[size]); size++) {
        uint8_t digit = text->data[size];
        if (*value >> 60) /* One more digit would overflow. */
            return false;
        *value = *value << 4 | (uint64_t)(digit <= '9' ? digit - '0' : tolower(digit) - 'a' + 10);
    }
    return size > first && bytes_take(text, size).size;
}
