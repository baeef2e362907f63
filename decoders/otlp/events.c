/* decoders/otlp/events.c: OTLP has no fixed names for sample types, and most producers use pprof's. So the others are
 * translated into those, and the rules of decoders/pprof/events.h do the rest. Unlike pprof's columns, profiles each
 * have a period of their own, and can count events by their timestamps. */
#include "decoders/otlp/events.h"

#include "core/text.h"
#include "core/units.h"

/* A profile named "EVENT_samples" has the counts of an event for which pprof has no such name. */
#define COUNTS_SUFFIX "_samples"

static struct sample_type type_of(const Otlp__Dictionary *dictionary, const Otlp__ValueType *type, struct arena *arena)
{
    char name[LABEL_MAX_BYTES + 1], unit[LABEL_MAX_BYTES + 1];

    text_printable(name, sizeof name, bytes_of(otlp_string(dictionary, type ? type->type_strindex : 0)));
    text_printable(unit, sizeof unit, bytes_of(otlp_string(dictionary, type ? type->unit_strindex : 0)));
    /* OpenTelemetry's other signals write units in UCUM, where a count is "1" or a word in braces. */
    bool is_count = strcmp(unit, "1") == 0 || *unit == '{';
    return (struct sample_type){arena_printf(arena, "%s", name), strcmp(unit, "By") == 0 ? UNIT_BYTES
                                                                 : is_count              ? "count"
                                                                            : arena_printf(arena, "%s", unit)};
}

static bool has_values(const Otlp__Profile *profile)
{
    return !profile->n_samples || profile->samples[0]->n_values;
}

/* Returns a profile's sample type as pprof would name it. */
static struct sample_type column_of(const Otlp__Dictionary *dictionary, const Otlp__Profile *profile,
                                    struct arena *arena)
{
    struct sample_type type = type_of(dictionary, profile->sample_type, arena);
    const char *sampled = type_of(dictionary, profile->period_type, arena).name;

    if (strcmp(type.name, "samples") == 0 && event_is_sampled_time(sampled))
        type.name = arena_printf(arena, "%s" COUNTS_SUFFIX, sampled);
    /* Each timestamp counts 1, which cannot have been meant as a nanosecond. */
    if (event_is_sampled_time(type.name) && !has_values(profile))
        type.unit = "count";
    for (const struct event_type *event = event_types; event < event_types + event_type_count; event++) {
        for (size_t i = 0; i < EVENT_MAX_OTLP_NAMES && event->otlp[i]; i++) {
            bool is_count = strcmp(type.unit, "count") == 0;
            if (strcmp(type.name, event->otlp[i]) == 0)
                type.name = is_count ? event->pprof[0].count_types[0] : event->pprof[0].value_type;
        }
    }
    return type;
}

/* Makes each event that is named "EVENT_samples" the counts of EVENT. If that is missing, and a timer takes its
 * samples, the counts are that event. Returns how many events are left. */
static size_t join_counts(struct pprof_event *events, size_t count, struct arena *arena)
{
    for (size_t i = count; i-- > 0;) {
        if (events[i].count_column != events[i].value_column || !text_ends_with(events[i].name, COUNTS_SUFFIX))
            continue;
        const char *name =
            arena_printf(arena, "%.*s", (int)(strlen(events[i].name) - strlen(COUNTS_SUFFIX)), events[i].name);
        size_t counted = pprof_events_find(events, count, name);
        if (counted < count && events[counted].count_column == NO_COLUMN) {
            events[counted].count_column = events[i].count_column;
            memmove(&events[i], &events[i + 1], (--count - i) * sizeof *events);
        } else if (counted == count && event_is_sampled_time(name)) {
            events[i].name = name;
            events[i].unit = UNIT_SAMPLES;
        }
    }
    return count;
}

size_t otlp_events_plan(const Otlp__Dictionary *dictionary, Otlp__Profile *const *profiles, size_t count,
                        const struct decode_options *options, struct arena *arena, struct pprof_event *events)
{
    struct sample_type columns[OTLP_MAX_COLUMNS];
    struct pprof_header header = {columns, count, {"", ""}};

    for (size_t i = 0; i < count; i++)
        columns[i] = column_of(dictionary, profiles[i], arena);
    size_t event_count = join_counts(events, pprof_events_plan(&header, options, arena, events), arena);
    for (struct pprof_event *event = events; event < events + event_count; event++) {
        const Otlp__Profile *profile = profiles[event->value_column];
        struct otlp_attribute kind;
        if (event_is_sampled_time(event->name) || strcmp(event->unit, UNIT_SAMPLES) == 0)
            event->period_ns = unit_period_ns(profile->period, type_of(dictionary, profile->period_type, arena).unit);
        if (otlp_attribute_find(&kind, dictionary, profile->attribute_indices, profile->n_attribute_indices, OTLP_KIND))
            event->kind = strcmp(kind.value, kind_names[KIND_GAUGE]) == 0 ? KIND_GAUGE : KIND_DELTA;
        else if (!event_type_find(event->name) && event_name_suggests_level(event->name))
            event->kind = KIND_GAUGE;
    }
    return event_count;
}

struct otlp_types otlp_types_of_event(const char *event, const char *unit, bool has_period, struct arena *arena)
{
    const struct event_type *type = event_type_find(event);
    const struct pprof_names *names = type && type->pprof[0].value_type && !type->is_sampled_time ? type->pprof : NULL;
    bool counts_samples = strcmp(unit, UNIT_SAMPLES) == 0;
    struct otlp_types types = {
        {names ? names->value_type : event, strcmp(unit, UNIT_NS) == 0 ? "nanoseconds" : unit},
        {names && names->count_types[0] ? names->count_types[0] : arena_printf(arena, "%s" COUNTS_SUFFIX, event),
         "count"},
    };

    if (counts_samples && type)
        types.values.unit = "count";
    /* OpenTelemetry's own profiler writes CPU samples this way, so every receiver knows it. */
    if (counts_samples && has_period && strcmp(event, EVENT_CPU) == 0)
        types.values.name = "samples";
    return types;
}
