#include "decoders/format.h"

#include <ctype.h>

#include "core/text.h"
#include "decoders/text/folded.h"
#include "decoders/legacy/legacy.h"

/* If this much has no control character, it is no protocol buffer. */
#define TEXT_BYTES 64
#define FIRST_STACK_MAX_BYTES MIB

static const struct {
    const char *start;
    enum format format;
} signatures[] = {{"\x1f\x8b", FORMAT_GZIP}, {"\x28\xb5\x2f\xfd", FORMAT_ZSTD}, {"FLR", FORMAT_JFR}};

static const struct {
    const char *start, *description;
} foreign_signatures[] = {
    {"PK\x03\x04", "a zip archive; unpack it first"},
    {"\x04\x22\x4d\x18", "LZ4 data; decompress it first"},
    {"\xfd\x37zXZ", "xz data; decompress it first"},
    {"BZh", "bzip2 data; decompress it first"},
    {"SQLite format", "an SQLite database; name it with --db"},
    {"\x7f\x45LF", "an executable"},
};

static bool is_text(struct bytes start)
{
    for (size_t i = 0; i < MIN(start.size, TEXT_BYTES); i++)
        if (start.data[i] < ' ' && !isspace(start.data[i]))
            return false;
    return true;
}

bool format_is_text(const struct byte_source *source)
{
    uint8_t buffer[TEXT_BYTES];
    struct bytes start = {buffer, MIN(source->size, sizeof buffer)};
    struct error ignored;

    return source->read(source, 0, buffer, start.size, &ignored) && is_text(start);
}

static bool refuse_text(struct bytes start, struct error *err)
{
    char shown[48];

    while (start.size && isspace(*start.data))
        start = (struct bytes){start.data + 1, start.size - 1};
    text_printable(shown, sizeof shown, start);
    return error_set(err, ERROR_INPUT, "offset 0: not a JFR recording or a pprof profile, but %s that starts \"%s\"",
                     bytes_start_with(start, "<") ? "HTML" : "text", shown);
}

/* One stack can be far longer than any signature. */
static bool is_folded(const struct byte_source *source)
{
    struct arena arena = {0};
    struct error ignored;
    size_t size = MIN(source->size, FIRST_STACK_MAX_BYTES);
    uint8_t *start = arena_resize(&arena, NULL, size);
    bool is_one = start && source->read(source, 0, start, size, &ignored) && folded_is_at((struct bytes){start, size});

    arena_release(&arena);
    return is_one;
}

bool format_detect(const struct byte_source *source, enum format *format, struct error *err)
{
    uint8_t buffer[LEGACY_SIGNATURE_BYTES];
    struct bytes start = {buffer, MIN(source->size, sizeof buffer)};

    if (source->size == 0)
        return error_set(err, ERROR_INPUT, "offset 0: it is empty");
    if (!source->read(source, 0, buffer, start.size, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        *format = signatures[i].format;
        if (bytes_start_with(start, signatures[i].start))
            return true;
    }
    /* pzstd starts with a frame that decoders skip. */
    *format = FORMAT_ZSTD;
    if (start.size >= 4 && (buffer[0] & 0xf0) == 0x50 && memcmp(buffer + 1, "\x2a\x4d\x18", 3) == 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(foreign_signatures); i++)
        if (bytes_start_with(start, foreign_signatures[i].start))
            return error_set(err, ERROR_INPUT, "offset 0: not a JFR recording or a pprof profile, but %s",
                             foreign_signatures[i].description);
    *format = legacy_describe(start) ? FORMAT_LEGACY : FORMAT_PPROF;
    if (*format == FORMAT_LEGACY || !is_text(start))
        return true;
    *format = FORMAT_FOLDED;
    return is_folded(source) || refuse_text(start, err);
}
