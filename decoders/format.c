/* decoders/format.c: detection first rules out the well-known kinds of file in foreign.c, and then asks each
 * row in turn. pprof has no signature and accepts all binary data, so only unknown text is left over. The error for it
 * quotes the text, which is often a server's error page. */
#include "decoders/format.h"

#include <assert.h>
#include <ctype.h>

#include "core/scanner.h"
#include "core/text.h"
#include "decoders/foreign.h"
#include "decoders/jfr/header.h"
#include "decoders/legacy/legacy.h"
#include "decoders/otlp/otlp.h"
#include "decoders/pprof/pprof.h"
#include "decoders/text/cpuprofile.h"
#include "decoders/text/folded.h"
#include "decoders/text/goroutines.h"
#include "decoders/text/perf_script.h"

/* In practice a protocol buffer has a control character this early, because its keys and lengths are small numbers. */
#define TEXT_BYTES 64

const struct input_format input_formats[FORMAT_COUNT] = {
    [FORMAT_JFR] = {"JFR recording", jfr_sniff, NULL},
    [FORMAT_LEGACY] = {"legacy profile", legacy_sniff, legacy_read, legacy_describe},
    [FORMAT_OTLP] = {"file of OTLP profiles", otlp_sniff, .split = otlp_split},
    [FORMAT_OTLP_JSON] = {"file of OTLP profiles in JSON", otlp_json_sniff, .split = otlp_json_split},
    [FORMAT_CPUPROFILE] = {"V8 CPU profile", cpuprofile_sniff, cpuprofile_read},
    [FORMAT_PERF_SCRIPT] = {"perf script text", perf_script_sniff, perf_script_read},
    [FORMAT_GOROUTINES] = {"goroutine dump", goroutines_sniff, goroutines_read},
    [FORMAT_FOLDED] = {"folded text", folded_sniff, folded_read},
    [FORMAT_PPROF] = {"pprof profile", pprof_sniff, pprof_read},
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

static bool refuse_text(struct bytes text, struct error *err)
{
    char shown[48];

    scan_end(&text);
    text_printable(shown, sizeof shown, text);
    return error_set(err, ERROR_INPUT, FOREIGN_MESSAGE "%s that starts \"%s\"",
                     bytes_start_with(text, "<") ? "HTML" : "text", shown);
}

static bool find_row(const struct format_probe *probe, enum format *format, struct error *err)
{
    for (enum format row = FORMAT_UNKNOWN + 1; row < FORMAT_COUNT; row++) {
        if (input_formats[row].sniff(probe)) {
            *format = row;
            return true;
        }
    }
    return refuse_text(probe->text, err);
}

/* Text needs a longer look than binary data: one stack can be very long, and a dump can follow other output. */
bool format_detect(const struct format_probe *probe, enum format *format, struct error *err)
{
    struct arena arena = {0};
    size_t size = probe->is_text ? MIN(probe->source->size, FORMAT_TEXT_PROBE_BYTES) : 0;
    uint8_t *text = size ? arena_resize(&arena, NULL, size) : NULL;
    struct format_probe longer = {probe->source, probe->start, probe->is_text,
                                  text ? (struct bytes){text, size} : bytes_of("")};
    bool ok = arena_check(&arena, err) && (!text || probe->source->read(probe->source, 0, text, size, err));

    if (ok) {
        scan_byte_order_mark(&longer.text);
        ok = foreign_check_start(longer.start, err) && foreign_check_text(longer.text, err) &&
             find_row(&longer, format, err);
    }
    arena_release(&arena);
    return ok;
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
