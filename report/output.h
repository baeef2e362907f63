/* report/output.h: the output formats, and how reports spell values in them. */
#pragma once

#include <stdio.h>

#include "core/json.h"
#include "query/ranking.h"

enum output_format { AS_TEXT, AS_JSON, AS_CSV, AS_DOT, AS_SVG, AS_HTML, AS_PPROF, AS_OTLP, AS_DB, OUTPUT_FORMAT_COUNT };

/* This ends a list of formats. */
#define END_OF_FORMATS OUTPUT_FORMAT_COUNT

struct output_format_type {
    const char *name;         /* It is the value of --format, and the extension of a file. */
    const char *content_type; /* It is NULL if the API does not serve the format. */
    const char *api_refusal;  /* In that case, the API answers with this message. */
    bool avoids_terminal;     /* The command refuses to write it to a terminal. */
    bool is_written_by_path;  /* It cannot be streamed, so the report itself creates the file at the output's `path`. */
};

extern const struct output_format_type output_formats[OUTPUT_FORMAT_COUNT];

/* Where a report goes, and how it shows its values. */
struct output {
    FILE *out;
    const char *path; /* It is the file that the user named, or NULL. Only a format that is written by path uses it. */
    enum output_format format;
    const char *unit;   /* Values are shown in this unit, which may be "auto". */
    bool mean;          /* Each value is divided by its count. */
    bool by_cumulative; /* Rows are ranked by their cumulative value, and not by self. */
    size_t limit;       /* At most this many rows or nodes are shown. 0 means all. */
    bool has_default_limit;
};

#define DEFAULT_TEXT_ROWS 30

static inline int64_t output_value(const struct output *output, struct amount amount)
{
    return output->mean ? amount_mean(amount) : amount.value;
}

static inline struct ranking_order output_order(const struct output *output)
{
    return (struct ranking_order){.by_cumulative = output->by_cumulative, .by_mean = output->mean};
}

/* How many of `count` rows are shown. */
static inline size_t output_row_count(const struct output *output, size_t count)
{
    return output->limit ? MIN(output->limit, count) : count;
}

/* How many rows each of `group_count` groups shows. */
size_t output_rows_per_group(const struct output *output, size_t group_count);
/* Adds the name of a group, and its `values` by key, to the object that is open in `json`. */
void output_group_json(struct json_writer *json, const struct grouping *grouping, uint32_t group);
/* Writes a line that says how many of `count` rows the limit leaves out, if it leaves out any. */
void output_write_omitted(const struct output *output, size_t count);
/* Does the same for `count` rows that are all left out. */
void output_write_rest(const struct output *output, size_t count);
/* Spells a value in `unit` for people, such as "1.50ms". */
struct label output_label(const struct output *output, const char *unit, int64_t value);
/* Spells a value in `unit` for programs. It is the exact integer, unless another unit was asked for. */
struct label output_number(const struct output *output, const char *unit, int64_t value);
/* The unit of what output_number() gives. */
const char *output_unit(const struct output *output, const char *unit);
/* Spells a rate, in the scope's rate unit per second, for people, such as "0.35 cores" or "12MB/s". */
struct label output_rate_label(const struct scope *scope, double rate);
/* Converts a rate, in `unit` per second, for programs. Nanoseconds per second become seconds per second. */
double output_rate(const char *unit, double rate);
/* The unit of what output_rate() gives for the scope's rates. */
const char *output_rate_unit(const struct scope *scope);
/* Spells a time or a duration in seconds, to the millisecond. */
struct label output_time(int64_t time_ms);

/* Writes `text` in quotes. Text that a spreadsheet would run as a formula gets a ' in front. */
void csv_write_field(FILE *out, const char *text);
