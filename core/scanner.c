/* core/scanner.c: each function measures what it accepts at the start of the view, and then advances the view past it.
 * The text need not end in a NUL, which is why strtol() and its relatives are not used. */
#include "core/scanner.h"

#include <ctype.h>

/* Removes the first `size` bytes from `text`, and returns them. */
static struct bytes take(struct bytes *text, size_t size)
{
    struct bytes taken = {text->data, size};

    *text = (struct bytes){text->data + size, text->size - size};
    return taken;
}

bool scan_end(struct bytes *text)
{
    while (text->size && isspace(*text->data))
        take(text, 1);
    return !text->size;
}

struct bytes scan_until(struct bytes *text, char separator)
{
    const uint8_t *found = memchr(text->data, separator, text->size);
    struct bytes taken = take(text, found ? (size_t)(found - text->data) : text->size);

    if (found)
        take(text, 1);
    return taken;
}

bool scan_line(struct bytes *text, struct bytes *line)
{
    if (!text->size)
        return false;
    *line = scan_until(text, '\n');
    scan_end(line);
    while (line->size && isspace(line->data[line->size - 1]))
        line->size--;
    return true;
}

struct bytes scan_word(struct bytes *text)
{
    size_t size = 0;

    scan_end(text);
    while (size < text->size && !isspace(text->data[size]))
        size++;
    return take(text, size);
}

bool scan_literal(struct bytes *text, const char *literal)
{
    scan_end(text);
    if (!bytes_start_with(*text, literal))
        return false;
    take(text, strlen(literal));
    return true;
}

bool scan_decimal(struct bytes *text, int64_t *value)
{
    size_t size = 0;

    scan_end(text);
    for (*value = 0; size < text->size && isdigit(text->data[size]); size++)
        if (__builtin_mul_overflow(*value, 10, value) || __builtin_add_overflow(*value, text->data[size] - '0', value))
            return false;
    return take(text, size).size;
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
    return size > first && take(text, size).size;
}
