/* Go's text for goroutines, threads and whatever else a program counts. */
#include <inttypes.h>

#include "decoders/legacy/records.h"

/* "NAME profile: total N" */
static bool parse_header(struct bytes line, struct bytes *name, int64_t *total)
{
    *name = scan_word(&line);
    return scan_literal(&line, "profile: total") && scan_decimal(&line, total);
}

bool legacy_is_count(struct bytes start)
{
    return parse_header(start, &(struct bytes){0}, &(int64_t){0});
}

static bool parse_record(struct legacy *legacy, struct bytes line, void *sum, struct error *err)
{
    int64_t count;
    struct legacy_record *record = scan_decimal(&line, &count) ? legacy_add_stack(legacy, line, err) : NULL;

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

    if (!legacy_next_line(legacy, &line) || !parse_header(line, &name, &total))
        return error_set(err, ERROR_INPUT, "line %zu: the header is malformed", legacy->line_number);
    legacy->types[legacy->type_count++] = legacy->period_type =
        (struct sample_type){arena_printf(legacy->arena, "%.*s", (int)name.size, name.data), "count"};
    legacy->period = 1;
    return legacy_parse_body(legacy, parse_record, &sum, err) &&
           (sum >= total || error_set(err, ERROR_INPUT, "line %zu: it is cut short, at %" PRId64 " of %" PRId64,
                                      legacy->line_number, sum, total));
}
