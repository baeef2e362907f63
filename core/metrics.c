/* core/metrics.c: one row for each metric. The settings of a recording are written as a JSON object, such as
 * {"io":[1000000,300],"lock":[10000000,0],"thread_time":true}. Databases store that text, so its members must stay. */
#include "core/metrics.h"

#include <inttypes.h>

#include "core/text.h"
#include "core/units.h"

#define THREAD_TIME_MEMBER "thread_time"
/* The times of a window are rounded outwards to milliseconds, so it can be this much longer than its pause. */
#define ROUNDING_MS 2

const struct metric_type metric_types[] = {
    {METRIC_PROCESS_CPU, UNIT_NS, .is_cpu_time = true, .has_no_holes = true,
     .source = "jdk.CPULoad and jdk.CPUInformation"},
    {METRIC_GC_PAUSE, UNIT_NS, .source = "jdk.GCPhasePause"},
    {METRIC_GC_CPU, UNIT_NS, .is_cpu_time = true, .source = "jdk.GCCPUTime, of JDK 21 and later"},
    {METRIC_HEAP_AFTER_GC, UNIT_BYTES, .is_reading = true, .source = "jdk.GCHeapSummary"},
    {METRIC_RESIDENT_MEMORY, UNIT_BYTES, .is_reading = true, .source = "jdk.ResidentSetSize, of JDK 21 and later"},
    {METRIC_CPU_THROTTLED, UNIT_NS, .has_no_holes = true,
     .source = "jdk.ContainerCPUThrottling, in a JVM with a CPU quota"},
};

const size_t metric_type_count = COUNT_OF(metric_types);

const char *const threshold_events[THRESHOLD_EVENT_COUNT] = {EVENT_LOCK,  EVENT_PARK, EVENT_IO,
                                                             EVENT_SLEEP, EVENT_WAIT, EVENT_PINNED};

const struct metric_type *metric_type_find(const char *name)
{
    for (size_t i = 0; i < metric_type_count; i++)
        if (strcmp(metric_types[i].name, name) == 0)
            return &metric_types[i];
    return NULL;
}

const struct metric_type *metric_type_of(const struct profile *profile, const struct series *series)
{
    return series->kind == KIND_METRIC ? metric_type_find(profile_string(profile, series->event)) : NULL;
}

bool series_is_settings(const struct profile *profile, const struct series *series)
{
    return series->kind == KIND_METRIC && strcmp(profile_string(profile, series->unit), UNIT_SETTINGS) == 0;
}

bool metric_is_long_pause(const struct metric_type *type, const struct window *window, int64_t value)
{
    int64_t value_ms = value / NS_PER_MS;

    return type && strcmp(type->name, METRIC_GC_PAUSE) == 0 && value_ms >= LONG_PAUSE_MS &&
           value_ms >= time_range_length_ms(window_span(window)) - ROUNDING_MS;
}

const char *recording_settings_format(const struct recording_settings *settings, struct arena *arena)
{
    json_t *members = json_object();

    if (settings->samples_thread_time)
        json_object_set_new(members, THREAD_TIME_MEMBER, json_true());
    for (size_t i = 0; i < THRESHOLD_EVENT_COUNT; i++)
        if (settings->thresholds_ns[i] || settings->most_per_second[i])
            json_object_set_new(
                members, threshold_events[i],
                json_pack("[I, I]", (json_int_t)settings->thresholds_ns[i], (json_int_t)settings->most_per_second[i]));

    const char *name = !members || json_object_size(members) ? labels_format(arena, members) : NULL;
    json_decref(members);
    return name;
}

void recording_settings_add(struct recording_settings *settings, const char *name)
{
    json_t *members = labels_parse(name);

    settings->samples_thread_time |= json_is_true(json_object_get(members, THREAD_TIME_MEMBER));
    for (size_t i = 0; i < THRESHOLD_EVENT_COUNT; i++) {
        const json_t *limits = json_object_get(members, threshold_events[i]);
        int64_t most = json_integer_value(json_array_get(limits, 1));
        settings->thresholds_ns[i] = MAX(settings->thresholds_ns[i], json_integer_value(json_array_get(limits, 0)));
        if (most > 0 && (!settings->most_per_second[i] || most < settings->most_per_second[i]))
            settings->most_per_second[i] = most;
    }
    json_decref(members);
}

const char *recording_settings_describe(const struct recording_settings *settings, const char *events,
                                        struct arena *arena)
{
    char thresholds[256] = "", rates[256] = "";

    for (size_t i = 0; i < THRESHOLD_EVENT_COUNT; i++) {
        const char *event = threshold_events[i];
        if (events && !event_list_has(events, event))
            continue;
        if (settings->thresholds_ns[i])
            text_join(thresholds, sizeof thresholds, ", ",
                      arena_printf(arena, "%s %s", event,
                                   unit_label((double)settings->thresholds_ns[i], UNIT_NS, "auto").text));
        if (settings->most_per_second[i])
            text_join(rates, sizeof rates, " and ",
                      arena_printf(arena, "%" PRId64 " events a second of each type of %s",
                                   settings->most_per_second[i], event));
    }

    const char *line =
        *thresholds ? arena_printf(arena, "Waits under the recording's threshold are absent: %s.", thresholds) : NULL;
    return *rates ? arena_printf(arena, "%s%sThe JVM keeps at most %s.", line ? line : "", line ? " " : "", rates)
                  : line;
}

void recording_settings_add_profile(struct recording_settings *settings, const struct profile *profile)
{
    for (size_t i = 0; i < profile->series.count; i++)
        if (series_is_settings(profile, &profile->series.items[i]))
            recording_settings_add(settings, profile_string(profile, profile->series.items[i].event));
}
