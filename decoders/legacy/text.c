/* The lines that all text formats have: stacks, and the comments in which Go names them. */
#include <inttypes.h>
#include <math.h>

#include "core/text.h"
#include "decoders/legacy/records.h"
#include "decoders/pprof/pprof.h"

static bool next_line(struct legacy *legacy, struct bytes *line)
{
    while (scan_line(&legacy->rest, line)) {
        legacy->line_number++;
        if (line->size)
            return true;
    }
    return false;
}

static struct legacy_record *add_stack(struct legacy *legacy, struct bytes line, struct error *err)
{
    struct legacy_record record = {.first_address = legacy->addresses.count, .first_frame = legacy->frames.count};

    if (!scan_literal(&line, "@"))
        return NULL;
    for (uint64_t address; scan_hex(&line, &address);) {
        if (address) /* Go pads the stacks that it did not record with zeros. */
            array_add(legacy->arena, &legacy->addresses, address - 1);
        if (legacy->addresses.count - record.first_address > PPROF_MAX_SAMPLE_FRAMES) {
            error_set(err, ERROR_INPUT, "a stack has more than %d frames", PPROF_MAX_SAMPLE_FRAMES);
            return NULL;
        }
    }
    record.depth = legacy->addresses.count - record.first_address;
    array_add(legacy->arena, &legacy->records, record);
    return scan_end(&line) && arena_check(legacy->arena, err) ? &legacy->records.items[legacy->records.count - 1]
                                                              : NULL;
}

/* Cuts `text` at its last `separator`, and returns what followed that. */
static struct bytes cut_at_last(struct bytes *text, char separator)
{
    const uint8_t *found = memrchr(text->data, separator, text->size), *end = text->data + text->size;

    if (!found)
        return bytes_of("");
    text->size = (size_t)(found - text->data);
    return (struct bytes){found + 1, (size_t)(end - found - 1)};
}

/* "0xADDRESS <tab> name+0xOFFSET <tabs> file:line", or the address alone. */
static bool parse_frame(struct bytes line, struct legacy_frame *frame)
{
    uint64_t offset = 0;

    if (!scan_literal(&line, "0x") || !scan_hex(&line, &frame->address) || !frame->address)
        return false;
    scan_end(&line);
    frame->name = scan_until(&line, '\t');
    scan_end(&line);
    frame->file = line;

    struct bytes offset_text = cut_at_last(&frame->name, '+'), line_text = cut_at_last(&frame->file, ':');
    scan_hex(&offset_text, &offset);
    scan_decimal(&line_text, &frame->line);
    frame->function_start = frame->address - offset;
    return true;
}

static void parse_comment(struct legacy *legacy, struct bytes line)
{
    struct legacy_record *record = legacy->records.count ? &legacy->records.items[legacy->records.count - 1] : NULL;
    struct legacy_frame frame = {0};

    if (record && scan_literal(&line, "labels:")) {
        record->labels = line;
    } else if (record && parse_frame(line, &frame)) {
        array_add(legacy->arena, &legacy->frames, frame);
        record->frame_count = legacy->frames.count - record->first_frame;
    }
}

static bool refuse_line(const struct legacy *legacy, struct bytes line, struct error *err)
{
    char shown[48];

    text_printable(shown, sizeof shown, line);
    if (!err->kind)
        error_set(err, ERROR_INPUT, "\"%s\" is not a record of this format", shown);
    return error_wrap(err, "line %zu", legacy->line_number);
}

static bool parse_body(struct legacy *legacy,
                       bool (*parse)(struct legacy *legacy, struct bytes line, void *context, struct error *err),
                       void *context, struct error *err)
{
    for (struct bytes from_line = legacy->rest, line; next_line(legacy, &line); from_line = legacy->rest) {
        if (legacy_starts_maps(line)) {
            legacy_parse_maps(legacy, from_line);
            break;
        }
        *err = (struct error){0};
        if (scan_literal(&line, "#"))
            parse_comment(legacy, line);
        else if (!legacy->rest.size && from_line.data[from_line.size - 1] != '\n')
            return error_set(err, ERROR_INPUT, "line %zu: it is cut short", legacy->line_number);
        else if (!parse(legacy, line, context, err))
            return refuse_line(legacy, line, err);
    }
    return arena_check(legacy->arena, err);
}

#define HEAP_HEADER "heap profile:"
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
    return scan_literal(&start, HEAP_HEADER) || scan_literal(&start, "%warn");
}

bool legacy_is_jemalloc(struct bytes start)
{
    return scan_literal(&start, JEMALLOC_HEADER);
}

/* "objects: bytes [objects: bytes]" */
static bool scan_heap_values(struct bytes *line, int64_t values[LEGACY_MAX_VALUES])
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

static bool set_heap_values(const struct legacy *legacy, struct legacy_record *record,
                            int64_t values[LEGACY_MAX_VALUES], struct error *err)
{
    for (size_t i = 0; i < legacy->type_count; i += 2)
        if (!unsample(&values[i], &values[i + 1], legacy->period, err))
            return false;
    memcpy(record->values, values, sizeof record->values);
    return true;
}

static void set_heap_types(struct legacy *legacy, const struct heap_style *style, bool has_allocations)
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

static bool parse_heap_line(struct legacy *legacy, struct bytes line, void *unused, struct error *err)
{
    int64_t values[LEGACY_MAX_VALUES];
    struct legacy_record *record = scan_heap_values(&line, values) ? add_stack(legacy, line, err) : NULL;

    return record && set_heap_values(legacy, record, values, err);
}

bool legacy_parse_heap(struct legacy *legacy, struct error *err)
{
    const struct heap_style *style = styles;
    struct bytes line = bytes_of("");
    int64_t totals[LEGACY_MAX_VALUES];

    while (next_line(legacy, &line) && bytes_start_with(line, "%warn"))
        continue;
    if (!scan_literal(&line, HEAP_HEADER) || !scan_heap_values(&line, totals) || !scan_literal(&line, "@"))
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
    set_heap_types(legacy, style,
                   style->counts_allocations ||
                       (style->rate_divisor && totals[ALLOCATED_BYTES] > totals[IN_USE_BYTES]));
    return parse_body(legacy, parse_heap_line, NULL, err);
}

/* A stack is followed by its values: "t*:" for all threads, and then "t0:" and so on for each. */
static bool parse_jemalloc_line(struct legacy *legacy, struct bytes line, void *unused, struct error *err)
{
    int64_t values[LEGACY_MAX_VALUES], thread;

    if (scan_literal(&line, "t*:")) {
        if (!scan_heap_values(&line, values))
            return false;
        if (legacy->records.count)
            return set_heap_values(legacy, &legacy->records.items[legacy->records.count - 1], values, err);
        set_heap_types(legacy, &(struct heap_style){0},
                       values[ALLOCATED_BYTES] > 0); /* They are 0 without prof_accum. */
        return true;
    }
    if (scan_literal(&line, "t"))
        return scan_decimal(&line, &thread) && scan_literal(&line, ":");
    return scan_literal(&line, "f:") || add_stack(legacy, line, err); /* "f:" is one object, with its age. */
}

bool legacy_parse_jemalloc(struct legacy *legacy, struct error *err)
{
    struct bytes line;

    if (!next_line(legacy, &line) || !scan_literal(&line, JEMALLOC_HEADER) || !scan_decimal(&line, &legacy->period))
        return error_set(err, ERROR_INPUT, "line %zu: the header has no sampling rate", legacy->line_number);
    set_heap_types(legacy, &(struct heap_style){0}, false);
    return parse_body(legacy, parse_jemalloc_line, NULL, err);
}

enum { WAITS, DELAY };

bool legacy_is_contention(struct bytes start)
{
    return scan_literal(&start, "--- contention") || scan_literal(&start, "--- mutex");
}

static bool scan_setting(struct bytes line, const char *name, int64_t *value)
{
    return scan_literal(&line, name) && scan_literal(&line, "=") && scan_decimal(&line, value);
}

/* "name = value", or "cycles waits @ stack". */
static bool parse_contention_line(struct legacy *legacy, struct bytes line, void *cycles_per_second, struct error *err)
{
    int64_t cycles, waits, ignored;

    if (!scan_decimal(&line, &cycles))
        return scan_setting(line, "cycles/second", cycles_per_second) ||
               scan_setting(line, "sampling period", &legacy->period) ||
               scan_setting(line, "ms since reset", &ignored) || scan_setting(line, "discarded samples", &ignored);

    struct legacy_record *record = scan_decimal(&line, &waits) ? add_stack(legacy, line, err) : NULL;
    if (record) {
        record->values[WAITS] = waits;
        record->values[DELAY] = cycles;
    }
    return record;
}

/* Newer versions of Go multiply by the period as they record, and still state it. Counts of cycles are otherwise as
 * good as random, so they would not all be multiples of it. */
static bool is_scaled_already(const struct legacy *legacy)
{
    for (size_t i = 0; i < legacy->records.count; i++)
        if (legacy->records.items[i].values[WAITS] % legacy->period ||
            legacy->records.items[i].values[DELAY] % legacy->period)
            return false;
    return true;
}

bool legacy_parse_contention(struct legacy *legacy, struct error *err)
{
    struct bytes header = bytes_of("");
    int64_t cycles_per_second = 0;

    next_line(legacy, &header);
    legacy->types[WAITS] = legacy->period_type = (struct sample_type){"contentions", "count"};
    legacy->types[DELAY] = (struct sample_type){"delay", "nanoseconds"};
    legacy->type_count = 2;
    legacy->default_type = DELAY;
    legacy->duration_ms = legacy->options->contention_duration_ms;
    if (!parse_body(legacy, parse_contention_line, &cycles_per_second, err))
        return false;
    if (!cycles_per_second)
        return error_set(err, ERROR_INPUT, "it states no cycles/second, so its delays cannot be given as time");

    legacy->period = MAX(legacy->period, 1);
    int64_t scale = bytes_start_with(header, "--- mutex") && is_scaled_already(legacy) ? 1 : legacy->period;
    for (size_t i = 0; i < legacy->records.count; i++) {
        int64_t *values = legacy->records.items[i].values;
        double delay_ns = (double)values[DELAY] * (double)scale / ((double)cycles_per_second / 1e9);
        if (delay_ns >= 0x1p62 || __builtin_mul_overflow(values[WAITS], scale, &values[WAITS]))
            return error_set(err, ERROR_INPUT, "unsampled, its values are more than 63 bits can hold");
        values[DELAY] = (int64_t)delay_ns;
    }
    return true;
}

/* "NAME profile: total N" */
static bool parse_count_header(struct bytes line, struct bytes *name, int64_t *total)
{
    *name = scan_word(&line);
    return scan_literal(&line, "profile: total") && scan_decimal(&line, total);
}

bool legacy_is_count(struct bytes start)
{
    return parse_count_header(start, &(struct bytes){0}, &(int64_t){0});
}

static bool parse_count_line(struct legacy *legacy, struct bytes line, void *sum, struct error *err)
{
    int64_t count;
    struct legacy_record *record = scan_decimal(&line, &count) ? add_stack(legacy, line, err) : NULL;

    if (record) {
        record->values[0] = count;
        *(int64_t *)sum = add_saturating(*(int64_t *)sum, count);
    }
    return record;
}

bool legacy_parse_count(struct legacy *legacy, struct error *err)
{
    struct bytes line, name;
    int64_t total, sum = 0;

    if (!next_line(legacy, &line) || !parse_count_header(line, &name, &total))
        return error_set(err, ERROR_INPUT, "line %zu: the header is malformed", legacy->line_number);
    legacy->types[legacy->type_count++] = legacy->period_type =
        (struct sample_type){arena_printf(legacy->arena, "%.*s", (int)name.size, name.data), "count"};
    legacy->period = 1;
    return parse_body(legacy, parse_count_line, &sum, err) &&
           (sum >= total || error_set(err, ERROR_INPUT, "line %zu: it is cut short, at %" PRId64 " of %" PRId64,
                                      legacy->line_number, sum, total));
}
