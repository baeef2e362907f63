/* decoders/format.h: the table of input formats, and how a format is recognized. Only the content counts, never a
 * file's name. The functions keep no state, so any thread that may read the source may call them.
 *
 * To add a format, write its sniff and decode functions in a file of its own. Then give it a name in `enum format` and
 * a row in format.c. Files, scrapes, pushes and `inspect` all find it there. */
#pragma once

#include "core/byte_source.h"
#include "decoders/options.h"
#include "decoders/snapshot.h"

/* The rows of `input_formats`, in the order in which they are tried. The first that matches wins, so the two formats
 * that have no signature come last. */
enum format {
    FORMAT_UNKNOWN,
    FORMAT_JFR,
    FORMAT_LEGACY,
    FORMAT_OTLP,
    FORMAT_OTLP_JSON,
    FORMAT_CPUPROFILE,
    FORMAT_PERF_SCRIPT,
    FORMAT_GOROUTINES,
    FORMAT_FOLDED,
    FORMAT_PPROF,
    FORMAT_COUNT,
};

#define FORMAT_PROBE_BYTES 512
#define FORMAT_TEXT_PROBE_BYTES MIB

/* The start of an input, which is read once for all the sniff functions. It must not move, as it points into itself. */
struct format_probe {
    const struct byte_source *source;
    struct bytes start; /* It is never empty. */
    bool is_text;       /* The input starts like text, not like binary data. */
    /* While a sniff function runs, this has up to FORMAT_TEXT_PROBE_BYTES of a text, without its byte order mark. It is
     * empty for binary data. */
    struct bytes text;
    uint8_t buffer[FORMAT_PROBE_BYTES];
};

/* Decodes a whole, uncompressed input. The snapshot's profile is normalized, lives in `arena`, and keeps no pointer
 * into `input`. `origin` may be NULL. */
typedef bool format_decode_function(struct bytes input, const struct decode_options *options,
                                    const struct origin *origin, struct arena *arena, struct snapshot *snapshot,
                                    struct error *err);

/* Gives each part of a whole, uncompressed input to `sink`. `origin` is the default for whatever the input does not
 * state. The work takes up to `limit_bytes` of memory besides that of the snapshots. */
typedef bool format_split_function(struct bytes input, const struct decode_options *options,
                                   const struct origin *origin, size_t limit_bytes, struct part_sink *sink,
                                   struct error *err);

struct input_format {
    const char *name; /* Messages and `inspect` show it to people. */
    bool (*sniff)(const struct format_probe *probe);
    /* It is NULL for a JFR recording, which may be larger than memory and is read chunk by chunk (jfr/chunk.h). */
    format_decode_function *decode;
    /* A row that stands for a family of formats names the member here. Other rows leave it NULL. */
    const char *(*describe)(struct bytes start);
    format_split_function *split; /* A format whose inputs have several snapshots has this in place of `decode`. */
};

extern const struct input_format input_formats[FORMAT_COUNT];

/* Reads the start of `source`, which the probe borrows. An empty input is an error. */
bool format_probe_init(struct format_probe *probe, const struct byte_source *source, struct error *err);
/* Finds the format of an input that is not compressed. If there is none, the error says what the input looks like. A
 * match is no promise that the input can be decoded. */
bool format_detect(const struct format_probe *probe, enum format *format, struct error *err);
/* Returns the most exact name for `source`, whose format has been detected. */
const char *format_describe(enum format format, const struct byte_source *source);
/* Whether `source` starts like text, and not like a protocol buffer or compressed data. */
bool format_is_text(const struct byte_source *source);
