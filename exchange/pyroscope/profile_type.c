/* exchange/pyroscope/profile_type.c: an event that Pyroscope knows has its names in the table of events. Any other gets
 * names that are made from its own. The series' unit then decides which of the two columns exist. */
#include "exchange/pyroscope/profile_type.h"

#include <ctype.h>

/* Replaces all but letters and digits, because an id is split at colons and Pyroscope refuses a dash. */
static const char *as_word(const char *text, struct arena *arena)
{
    char *word = arena_copy(arena, bytes_of(text));

    for (char *at = word; at && *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    return word ? word : "";
}

struct profile_type profile_type_of(const struct profile *profile, const struct series *series, bool has_period,
                                    struct arena *arena)
{
    const char *event = profile_string(profile, series->event), *unit = profile_string(profile, series->unit);
    bool is_count = strcmp(unit, UNIT_SAMPLES) == 0 || strcmp(unit, "count") == 0;
    const char *word = as_word(event, arena);
    const char *value_unit = is_count || strcmp(unit, UNIT_NS) == 0 ? "nanoseconds" : as_word(unit, arena);
    const struct event_type *known = event_type_find(event);
    struct pyroscope_names names = {.name = word,
                                    .count_type = is_count ? word : "samples",
                                    .value_type = is_count ? "time" : word,
                                    .period_type = word,
                                    .period_unit = "count"};

    /* Grafana knows the meaning of the standard names, and above all which of them are gauges. */
    if (known && known->pyroscope.name)
        names = known->pyroscope;
    struct profile_type type = {
        names.name, {names.count_type, names.value_type, value_unit, names.period_type, names.period_unit}, is_count};
    /* A series of counts has a column of values only if its samples can be converted to time. */
    if (is_count && !(has_period && strcmp(unit, UNIT_SAMPLES) == 0))
        type.columns.value_type = type.columns.value_unit = NULL;
    if (!is_count && !series->has_counts)
        type.columns.count_type = NULL;
    return type;
}

const char *profile_type_id(const struct profile_type *type, bool of_counts, struct arena *arena)
{
    const char *column = of_counts ? type->columns.count_type : type->columns.value_type;

    if (!column)
        return NULL;
    return arena_printf(arena, "%s:%s:%s:%s:%s", type->name, column, of_counts ? "count" : type->columns.value_unit,
                        type->columns.period_type, type->columns.period_unit);
}
