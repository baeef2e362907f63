#include "decoders/pprof/events.h"

#include "core/units.h"

static const struct known_event {
    const char *name;
    enum kind kind; /* A cumulative one is a delta in a profile that has a duration. */
    const char *value_type;
    const char *count_types[2];
} known_events[] = {
    {EVENT_CPU, KIND_DELTA, "cpu", {"samples", "sample"}},
    {EVENT_WALL, KIND_DELTA, "wall", {"samples", "sample"}},
    {EVENT_WALL, KIND_DELTA, "time", {"samples", "sample"}},
    {EVENT_ALLOC, KIND_CUMULATIVE, "alloc_space", {"alloc_objects"}},
    {EVENT_ALLOC, KIND_CUMULATIVE, "alloc_size", {"alloc_samples"}},
    {EVENT_LOCK, KIND_CUMULATIVE, "delay", {"contentions"}},
    {EVENT_HEAP, KIND_GAUGE, "inuse_space", {"inuse_objects"}},
    {EVENT_HEAP, KIND_GAUGE, "space", {"objects"}},
    {EVENT_GROWTH, KIND_GAUGE, "growth_space", {"growth_objects"}},
    {EVENT_GOROUTINE, KIND_GAUGE, "goroutine", {0}},
};

static bool is_one_of(const char *name, const char *first, const char *second)
{
    return (first && strcmp(name, first) == 0) || (second && strcmp(name, second) == 0);
}

static size_t find_column(const struct pprof_header *header, const char *name, const char *other_name)
{
    for (size_t i = 0; i < header->type_count; i++)
        if (is_one_of(header->types[i].name, name, other_name))
            return i;
    return NO_COLUMN;
}

static bool has_name(const struct pprof_event *events, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(events[i].name, name) == 0)
            return true;
    return false;
}

static bool uses_column(const struct pprof_event *events, size_t count, size_t column)
{
    for (size_t i = 0; i < count; i++)
        if (events[i].value_column == column || events[i].count_column == column)
            return true;
    return false;
}

static bool is_time(const char *unit)
{
    return strcmp(unit_stored(unit), UNIT_NS) == 0;
}

static int64_t period_ns(const struct pprof_header *header)
{
    int64_t period;

    return header->period > 0 && is_time(header->period_type.unit) &&
                   unit_convert(header->period, header->period_type.unit, UNIT_NS, &period)
               ? period
               : 0;
}

static struct pprof_event event_of_column(const struct pprof_header *header, size_t column, const char *name,
                                          enum kind kind)
{
    const char *unit = header->types[column].unit;
    bool is_count = !*unit || is_one_of(unit, "count", UNIT_SAMPLES);
    bool is_sampled_time = is_one_of(name, EVENT_CPU, EVENT_WALL);
    struct pprof_event event = {
        .name = name,
        .unit = *unit ? unit_stored(unit) : "count",
        .kind = kind == KIND_CUMULATIVE && header->has_duration ? KIND_DELTA : kind,
        .count_column = is_count ? column : NO_COLUMN,
        .value_column = column,
        .period_ns = is_sampled_time ? period_ns(header) : 0,
    };

    if (is_count && (is_sampled_time || strcmp(name, EVENT_GOROUTINE) == 0))
        event.unit = UNIT_SAMPLES;
    unit_convert(1, unit, event.unit, &event.value_factor);
    return event;
}

/* For a column that no rule has claimed. */
static struct pprof_event other_event(const struct pprof_header *header, size_t column,
                                      const struct pprof_event *earlier, size_t earlier_count, struct arena *arena)
{
    const char *name = *header->types[column].name ? header->types[column].name : "unnamed";
    enum kind kind = header->has_duration ? KIND_DELTA : KIND_GAUGE;

    /* Some CPU profilers give only counts, and say in the period type what they sampled. */
    if (is_one_of(name, "samples", "sample") && is_one_of(header->period_type.name, EVENT_CPU, EVENT_WALL)) {
        name = header->period_type.name;
        kind = KIND_DELTA;
    }
    while (has_name(earlier, earlier_count, name) && !arena->failure)
        name = arena_printf(arena, "%s_%zu", name, column);
    return event_of_column(header, column, name, kind);
}

size_t pprof_events_plan(const struct pprof_header *header, const struct decode_options *options, struct arena *arena,
                         struct pprof_event *events)
{
    size_t count = 0;

    for (const struct known_event *known = known_events; known < known_events + COUNT_OF(known_events); known++) {
        size_t column = find_column(header, known->value_type, NULL);
        const char *name = known->name;
        if (strcmp(name, EVENT_LOCK) == 0 && options->contention_is_block)
            name = EVENT_BLOCK;
        if (strcmp(known->value_type, "time") == 0 && strcmp(header->period_type.name, EVENT_CPU) == 0)
            name = EVENT_CPU;
        if (column == NO_COLUMN || has_name(events, count, name))
            continue;
        bool is_difference = known->kind == KIND_CUMULATIVE && options->has_differences;
        events[count] = event_of_column(header, column, name, is_difference ? KIND_DELTA : known->kind);
        size_t count_column = find_column(header, known->count_types[0], known->count_types[1]);
        if (count_column != NO_COLUMN)
            events[count].count_column = count_column;
        count++;
    }
    for (size_t column = 0; column < header->type_count; column++) {
        if (!uses_column(events, count, column)) {
            events[count] = other_event(header, column, events, count, arena);
            count++;
        }
    }
    return count;
}

const char *pprof_event_of_sample_type(const char *name, bool *is_count)
{
    for (const struct known_event *known = known_events; known < known_events + COUNT_OF(known_events); known++) {
        *is_count = is_one_of(name, known->count_types[0], known->count_types[1]);
        if (*is_count || strcmp(name, known->value_type) == 0)
            return known->name;
    }
    return NULL;
}

const char *pprof_sample_types_of_event(const char *event, const char **count_type)
{
    const char *name = is_one_of(event, EVENT_BLOCK, EVENT_PARK) ? EVENT_LOCK : event;

    *count_type = "samples";
    for (const struct known_event *known = known_events; known < known_events + COUNT_OF(known_events); known++) {
        if (strcmp(known->name, name) == 0) {
            *count_type = known->count_types[0] ? known->count_types[0] : *count_type;
            return known->value_type;
        }
    }
    return event;
}
