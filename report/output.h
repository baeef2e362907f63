/* report/output.h: how reports spell values, and text from outside in JSON and CSV. */
#pragma once

#include <stdio.h>

#include "query/selection.h"

enum output_format { AS_TEXT, AS_JSON, AS_CSV, AS_DOT, AS_SVG, AS_HTML, AS_PPROF, AS_DB, OUTPUT_FORMAT_COUNT };

extern const char *const output_format_names[OUTPUT_FORMAT_COUNT];

/* What all reports are told about their output. */
struct output {
    FILE *out;
    enum output_format format;
    const char *unit; /* To show values in, or "auto". */
    bool mean;        /* Show each value divided by its count. */
    bool by_cumulative;
    size_t limit; /* Of rows or nodes; 0 for none. */
};

static inline int64_t output_value(const struct output *output, struct amount amount)
{
    return output->mean && amount.count ? amount.value / amount.count : amount.value;
}

static inline size_t output_row_count(const struct output *output, size_t count)
{
    return output->limit ? MIN(output->limit, count) : count;
}

/* For people: says how many of `count` rows the limit leaves out, if any. */
void output_write_omitted(const struct output *output, size_t count);
/* For people: "1.50ms". */
struct label output_label(const struct output *output, const char *unit, int64_t value);
/* For programs: the exact integer, unless a unit was asked for. output_unit() says what it is in. */
struct label output_number(const struct output *output, const char *unit, int64_t value);
const char *output_unit(const struct output *output, const char *unit);
/* For people, a rate in the scope's unit for each second: "0.35 cores", "12MB/s". */
struct label output_rate_label(const char *event, const char *unit, double rate);
/* For programs. Time for each second has no unit, so it is divided down. */
double output_rate(const char *unit, double rate);
const char *output_rate_unit(const char *event, const char *unit);
/* Unix seconds, to the millisecond. */
struct label output_time(int64_t time_ms);

/* In quotes. It is also safe inside an HTML script element, and on a terminal. */
void json_write_string(FILE *out, const char *text);
/* `prefix`, then "key": and the string, or null. */
void json_write_member(FILE *out, const char *prefix, const char *key, const char *text);
/* In quotes. Text that a spreadsheet would run as a formula gets a ' in front. */
void csv_write_field(FILE *out, const char *text);

/* For the items of a list: nothing before the first, and a comma before the others. */
static inline const char *comma(size_t index)
{
    return index ? "," : "";
}
