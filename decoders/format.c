#include "decoders/format.h"

#include <ctype.h>

#include "core/text.h"
#include "decoders/legacy/legacy.h"

/* If this much has no control character, it is no protocol buffer. */
#define TEXT_BYTES 64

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

static bool refuse_text(struct bytes start, struct error *err)
{
    char shown[48];

    while (start.size && isspace(*start.data))
        start = (struct bytes){start.data + 1, start.size - 1};
    text_printable(shown, sizeof shown, start);
    return error_set(err, ERROR_INPUT, "offset 0: not a JFR recording or a pprof profile, but %s that starts \"%s\"",
                     bytes_start_with(start, "<") ? "HTML" : "text", shown);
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
    return *format == FORMAT_LEGACY || !is_text(start) || refuse_text(start, err);
}
