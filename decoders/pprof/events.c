/* decoders/pprof/events.c: first each row of the table of events claims the columns that have its pprof names. Each
 * column that is left then becomes an event of its own, under the column's name. The kinds are only the usual ones,
 * which ingest/kinds.c corrects. */
#include "decoders/pprof/events.h"

#include "core/units.h"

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

size_t pprof_events_find(const struct pprof_event *events, size_t count, const char *name)
{
    size_t index = 0;

    while (index < count && strcmp(events[index].name, name) != 0)
        index++;
    return index;
}

static bool uses_column(const struct pprof_event *events, size_t count, size_t column)
{
    for (size_t i = 0; i < count; i++)
        if (events[i].value_column == column || events[i].count_column == column)
            return true;
    return false;
}

static struct pprof_event event_of_column(const struct pprof_header *header, size_t column, const char *name,
                                          enum kind kind)
{
    const char *unit = header->types[column].unit;
    bool is_count = !*unit || is_one_of(unit, "count", UNIT_SAMPLES);
    const struct event_type *type = event_type_find(name);
    bool is_sampled_time = type && type->is_sampled_time;
    struct pprof_event event = {
        .name = name,
        .unit = *unit ? unit_stored(unit) : "count",
        .kind = kind,
        .count_column = is_count ? column : NO_COLUMN,
        .value_column = column,
        .period_ns = is_sampled_time ? unit_period_ns(header->period, header->period_type.unit) : 0,
    };

    if (is_count && type && strcmp(type->unit, UNIT_SAMPLES) == 0)
        event.unit = UNIT_SAMPLES;
    unit_convert(1, unit, event.unit, &event.value_factor);
    return event;
}

/* Makes the event for a column that no known event has claimed. A name that is in use gets the column's number
 * added. */
static struct pprof_event other_event(const struct pprof_header *header, size_t column,
                                      const struct pprof_event *earlier, size_t earlier_count, struct arena *arena)
{
    const char *name = *header->types[column].name ? header->types[column].name : "unnamed";

    /* Some CPU profilers give only counts, and say in the period type what they sampled. */
    if (is_one_of(name, "samples", "sample") && event_is_sampled_time(header->period_type.name))
        name = header->period_type.name;
    while (pprof_events_find(earlier, earlier_count, name) < earlier_count && !arena->failure)
        name = arena_printf(arena, "%s_%zu", name, column);
    const struct event_type *type = event_type_find(name);
    return event_of_column(header, column, name, type ? type->kind : KIND_DELTA);
}

/* Appends the event that has these names to the `count` in `events`, if the profile has it. Returns the new count. */
static size_t add_known_event(const struct pprof_header *header, const struct decode_options *options,
                              const struct event_type *type, const struct pprof_names *names,
                              struct pprof_event *events, size_t count)
{
    size_t column = find_column(header, names->value_type, NULL);
    const char *name = type->name;

    if (strcmp(name, EVENT_LOCK) == 0 && options->contention_is_block)
        name = EVENT_BLOCK;
    /* A column called "time" is wall-clock time, unless the period type says that CPU time was sampled. */
    if (strcmp(names->value_type, "time") == 0 && strcmp(header->period_type.name, EVENT_CPU) == 0)
        name = EVENT_CPU;
    if (column == NO_COLUMN || pprof_events_find(events, count, name) < count)
        return count;

    size_t count_column = find_column(header, names->count_types[0], names->count_types[1]);
    events[count] = event_of_column(header, column, name, type->is_counter_in_pprof ? KIND_CUMULATIVE : type->kind);
    if (count_column != NO_COLUMN)
        events[count].count_column = count_column;
    return count + 1;
}

size_t pprof_events_plan(const struct pprof_header *header, const struct decode_options *options, struct arena *arena,
                         struct pprof_event *events)
{
    size_t count = 0;

    for (const struct event_type *type = event_types; type < event_types + event_type_count; type++)
        for (size_t i = 0; i < EVENT_MAX_PPROF_NAMES && type->pprof[i].value_type; i++)
            count = add_known_event(header, options, type, &type->pprof[i], events, count);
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
    for (const struct event_type *type = event_types; type < event_types + event_type_count; type++) {
        for (size_t i = 0; i < EVENT_MAX_PPROF_NAMES && type->pprof[i].value_type; i++) {
            *is_count = is_one_of(name, type->pprof[i].count_types[0], type->pprof[i].count_types[1]);
            if (*is_count || strcmp(name, type->pprof[i].value_type) == 0)
                return type->name;
        }
    }
    return NULL;
}

static const struct event_type *written_type(const char *event)
{
    const struct event_type *type = event_type_find(event);

    return type && type->pprof_written_as ? event_type_find(type->pprof_written_as) : type;
}

bool pprof_writes_as_counter(const char *event)
{
    const struct event_type *type = written_type(event);

    return type && type->is_counter_in_pprof;
}

const char *pprof_sample_types_of_event(const char *event, const char **count_type)
{
    const struct event_type *type = written_type(event);

    *count_type = type && type->pprof[0].count_types[0] ? type->pprof[0].count_types[0] : "samples";
    return type && type->pprof[0].value_type ? type->pprof[0].value_type : event;
}
