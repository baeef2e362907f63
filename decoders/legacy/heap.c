/* The heap text of gperftools, jemalloc and Go. */
#include <math.h>

#include "decoders/legacy/records.h"

#define HEADER "heap profile:"
#define JEMALLOC_HEADER "heap_v2/"

/* In the order of a record's values. */
enum { IN_USE_OBJECTS, IN_USE_BYTES, ALLOCATED_OBJECTS, ALLOCATED_BYTES };

/* What follows the "@" of a header. A name comes before any that it starts with. */
static const struct heap_style {
    const char *name;
    int64_t rate_divisor;    /* 0 if every allocation is counted. */
    bool counts_allocations; /* Otherwise the bracket may only repeat what is in use. */
    const char *objects_type, *bytes_type;
} styles[] = {
    {"heapprofile", 0, true},
    {"heap_v2/", 1},
    {"heapz_v2/", 1},
    {"heap/", 2, true},
    {"growth", 0, false, "growth_objects", "growth_space"},
    {"fragmentation", 0, false, "fragmented_objects", "fragmented_space"},
};

bool legacy_is_heap(struct bytes start)
{
    return scan_literal(&start, HEADER) || scan_literal(&start, "%warn");
}

bool legacy_is_jemalloc(struct bytes start)
{
    return scan_literal(&start, JEMALLOC_HEADER);
}

/* "objects: bytes [objects: bytes]" */
static bool scan_values(struct bytes *line, int64_t values[LEGACY_MAX_VALUES])
{
    static const char *const followers[LEGACY_MAX_VALUES] = {":", "[", ":", "]"};

    for (size_t i = 0; i < LEGACY_MAX_VALUES; i++)
        if (!scan_decimal(line, &values[i]) || !scan_literal(line, followers[i]))
            return false;
    return true;
}

/* With a sample for each `rate` bytes on average, an object of some size is sampled with the chance
 * 1 - exp(-size / rate). */
static bool unsample(int64_t *objects, int64_t *bytes, int64_t rate, struct error *err)
{
    if (rate <= 1 || !*objects || !*bytes)
        return true;

    double scale = 1 / (1 - exp(-(double)*bytes / (double)*objects / (double)rate));
    if (!((double)MAX(*objects, *bytes) * scale < 0x1p62))
        return error_set(err, ERROR_INPUT, "unsampled, its values are more than 63 bits can hold");
    *objects = (int64_t)((double)*objects * scale);
    *bytes = (int64_t)((double)*bytes * scale);
    return true;
}

static bool set_values(const struct legacy *legacy, struct legacy_record *record, int64_t values[LEGACY_MAX_VALUES],
                       struct error *err)
{
    for (size_t i = 0; i < legacy->type_count; i += 2)
        if (!unsample(&values[i], &values[i + 1], legacy->period, err))
            return false;
    memcpy(record->values, values, sizeof record->values);
    return true;
}

static void set_types(struct legacy *legacy, const struct heap_style *style, bool has_allocations)
{
    legacy->types[IN_USE_OBJECTS] =
        (struct sample_type){style->objects_type ? style->objects_type : "inuse_objects", "count"};
    legacy->types[IN_USE_BYTES] = (struct sample_type){style->bytes_type ? style->bytes_type : "inuse_space", "bytes"};
    legacy->types[ALLOCATED_OBJECTS] = (struct sample_type){"alloc_objects", "count"};
    legacy->types[ALLOCATED_BYTES] = (struct sample_type){"alloc_space", "bytes"};
    legacy->type_count = has_allocations ? 4 : 2;
    legacy->default_type = IN_USE_BYTES;
    legacy->period_type = (struct sample_type){"space", "bytes"};
    legacy->counts_are_estimates = legacy->period > 1;
}

static bool parse_record(struct legacy *legacy, struct bytes line, void *unused, struct error *err)
{
    int64_t values[LEGACY_MAX_VALUES];
    struct legacy_record *record = scan_values(&line, values) ? legacy_add_stack(legacy, line, err) : NULL;

    return record && set_values(legacy, record, values, err);
}

bool legacy_parse_heap(struct legacy *legacy, struct error *err)
{
    const struct heap_style *style = styles;
    struct bytes line = bytes_of("");
    int64_t totals[LEGACY_MAX_VALUES];

    while (legacy_next_line(legacy, &line) && bytes_start_with(line, "%warn"))
        continue;
    if (!scan_literal(&line, HEADER) || !scan_values(&line, totals) || !scan_literal(&line, "@"))
        return error_set(err, ERROR_INPUT, "line %zu: the header is malformed", legacy->line_number);
    while (!scan_literal(&line, style->name))
        if (++style == styles + COUNT_OF(styles))
            return error_set(err, ERROR_INPUT, "line %zu: the header names an unknown way of sampling",
                             legacy->line_number);
    if (style->rate_divisor && !scan_decimal(&line, &legacy->period))
        return error_set(err, ERROR_INPUT, "line %zu: the header has no sampling rate", legacy->line_number);
    if (style->rate_divisor == 1 && !legacy->period && !totals[IN_USE_OBJECTS])
        return error_set(err, ERROR_INPUT,
                         "heap sampling is off; start the program with TCMALLOC_SAMPLE_PARAMETER=524288");

    legacy->period /= MAX(style->rate_divisor, 1);
    set_types(legacy, style,
              style->counts_allocations || (style->rate_divisor && totals[ALLOCATED_BYTES] > totals[IN_USE_BYTES]));
    return legacy_parse_body(legacy, parse_record, NULL, err);
}

/* A stack is followed by its values: "t*:" for all threads, and then "t0:" and so on for each. */
static bool parse_jemalloc_line(struct legacy *legacy, struct bytes line, void *unused, struct error *err)
{
    int64_t values[LEGACY_MAX_VALUES], thread;

    if (scan_literal(&line, "t*:")) {
        if (!scan_values(&line, values))
            return false;
        if (legacy->records.count)
            return set_values(legacy, &legacy->records.items[legacy->records.count - 1], values, err);
        set_types(legacy, &(struct heap_style){0}, values[ALLOCATED_BYTES] > 0); /* They are 0 without prof_accum. */
        return true;
    }
    if (scan_literal(&line, "t"))
        return scan_decimal(&line, &thread) && scan_literal(&line, ":");
    return scan_literal(&line, "f:") || legacy_add_stack(legacy, line, err); /* "f:" is one object, with its age. */
}

bool legacy_parse_jemalloc(struct legacy *legacy, struct error *err)
{
    struct bytes line;

    if (!legacy_next_line(legacy, &line) || !scan_literal(&line, JEMALLOC_HEADER) ||
        !scan_decimal(&line, &legacy->period))
        return error_set(err, ERROR_INPUT, "line %zu: the header has no sampling rate", legacy->line_number);
    set_types(legacy, &(struct heap_style){0}, false);
    return legacy_parse_body(legacy, parse_jemalloc_line, NULL, err);
}
