#include "exchange/pyroscope/profile_type.h"

#include <ctype.h>

/* Grafana knows the meaning of these, above all which are gauges. */
static const struct standard_type {
    const char *event;
    struct profile_type type;
} standard_types[] = {
    {EVENT_CPU, {"process_cpu", "samples", "cpu", "nanoseconds", "cpu", "nanoseconds"}},
    {EVENT_WALL, {"wall", "samples", "wall", "nanoseconds", "wall", "nanoseconds"}},
    {EVENT_ALLOC, {"memory", "alloc_objects", "alloc_space", "bytes", "space", "bytes"}},
    {EVENT_HEAP, {"memory", "inuse_objects", "inuse_space", "bytes", "space", "bytes"}},
    {EVENT_LOCK, {"mutex", "contentions", "delay", "nanoseconds", "contentions", "count"}},
    {EVENT_BLOCK, {"block", "contentions", "delay", "nanoseconds", "contentions", "count"}},
    {EVENT_PARK, {"block", "contentions", "delay", "nanoseconds", "block", "count"}},
    {EVENT_GOROUTINE, {"goroutines", "goroutine", "value", "count", "goroutine", "count"}},
};

/* An id is split at colons, and Pyroscope refuses a dash. */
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
    struct profile_type type = {word, is_count ? word : "samples", is_count ? "time" : word, value_unit, word, "count"};

    for (size_t i = 0; i < COUNT_OF(standard_types); i++)
        if (strcmp(event, standard_types[i].event) == 0)
            type = standard_types[i].type;
    type.value_unit = value_unit;
    type.counts_are_values = is_count;
    if (is_count && !(has_period && strcmp(unit, UNIT_SAMPLES) == 0))
        type.value_type = type.value_unit = NULL;
    if (!is_count && !series->has_counts)
        type.count_type = NULL;
    return type;
}

const char *profile_type_id(const struct profile_type *type, bool of_counts, struct arena *arena)
{
    const char *column = of_counts ? type->count_type : type->value_type;

    return column ? arena_printf(arena, "%s:%s:%s:%s:%s", type->name, column, of_counts ? "count" : type->value_unit,
                                 type->period_type, type->period_unit)
                  : NULL;
}
