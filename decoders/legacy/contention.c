/* Contention text, from C++ servers and from Go's mutex and block profiles. */
#include "decoders/legacy/records.h"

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
static bool parse_line(struct legacy *legacy, struct bytes line, void *cycles_per_second, struct error *err)
{
    int64_t cycles, waits, ignored;

    if (!scan_decimal(&line, &cycles))
        return scan_setting(line, "cycles/second", cycles_per_second) ||
               scan_setting(line, "sampling period", &legacy->period) ||
               scan_setting(line, "ms since reset", &ignored) || scan_setting(line, "discarded samples", &ignored);

    struct legacy_record *record = scan_decimal(&line, &waits) ? legacy_add_stack(legacy, line, err) : NULL;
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

    legacy_next_line(legacy, &header);
    legacy->types[WAITS] = legacy->period_type = (struct sample_type){"contentions", "count"};
    legacy->types[DELAY] = (struct sample_type){"delay", "nanoseconds"};
    legacy->type_count = 2;
    legacy->default_type = DELAY;
    legacy->duration_ms = legacy->options->contention_duration_ms;
    if (!legacy_parse_body(legacy, parse_line, &cycles_per_second, err))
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
