/* decoders/format.c: detection first rules out a few well-known kinds of file that are not profiles, and then asks each
 * row in turn. pprof has no signature and accepts all binary data, so only unknown text is left over. The error for it
 * quotes the text, which is often a server's error page. */
#include "decoders/format.h"

#include <assert.h>
#include <ctype.h>

#include "core/text.h"
#include "decoders/jfr/header.h"
#include "decoders/legacy/legacy.h"
#include "decoders/pprof/pprof.h"
#include "decoders/text/folded.h"

/* In practice a protocol buffer has a control character this early, because its keys and lengths are small numbers. */
#define TEXT_BYTES 64

const struct input_format input_formats[FORMAT_COUNT] = {
    [FORMAT_JFR] = {"JFR recording", jfr_sniff, NULL},
    [FORMAT_LEGACY] = {"legacy profile", legacy_sniff, legacy_read, legacy_describe},
    [FORMAT_FOLDED] = {"folded text", folded_sniff, folded_read},
    [FORMAT_PPROF] = {"pprof profile", pprof_sniff, pprof_read},
};

/* Without this list, these files would be refused as damaged pprof profiles, which would not help the user. */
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

bool format_probe_init(struct format_probe *probe, const struct byte_source *source, struct error *err)
{
    probe->source = source;
    probe->start = (struct bytes){probe->buffer, MIN(source->size, sizeof probe->buffer)};
    if (source->size == 0)
        return error_set(err, ERROR_INPUT, "offset 0: it is empty");
    if (!source->read(source, 0, probe->buffer, probe->start.size, err))
        return false;
    probe->is_text = is_text(probe->start);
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

bool format_detect(const struct format_probe *probe, enum format *format, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(foreign_signatures); i++)
        if (bytes_start_with(probe->start, foreign_signatures[i].start))
            return error_set(err, ERROR_INPUT, "offset 0: not a JFR recording or a pprof profile, but %s",
                             foreign_signatures[i].description);
    for (enum format row = FORMAT_UNKNOWN + 1; row < FORMAT_COUNT; row++) {
        if (input_formats[row].sniff(probe)) {
            *format = row;
            return true;
        }
    }
    return refuse_text(probe->start, err);
}

const char *format_describe(enum format format, const struct byte_source *source)
{
    const struct input_format *row = &input_formats[format];
    const char *member = NULL;
    struct format_probe probe;
    struct error ignored;

    assert(format != FORMAT_UNKNOWN);
    if (row->describe && format_probe_init(&probe, source, &ignored))
        member = row->describe(probe.start);
    return member ? member : row->name;
}
