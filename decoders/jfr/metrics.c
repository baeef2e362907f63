/* decoders/jfr/metrics.c: turns what a JVM has measured about itself into metrics.
 *
 * jdk.CPULoad says what share of all the host's processors the JVM has used since the previous such event. Multiplied
 * by that time and by the number of processors, which jdk.CPUInformation gives, it is the process's CPU time.
 * jdk.ContainerCPUThrottling has a counter, of which the previous value is subtracted. The others are taken as they
 * are. */
#include "decoders/jfr/state.h"

/* The JDK's settings files and async-profiler all report the load this often. */
#define USUAL_LOAD_PERIOD_NS (SECOND_MS * NS_PER_MS)
/* No event stands for a longer time than this, whatever it says. */
#define LONGEST_SPAN_NS (DAY_MS * NS_PER_MS)

/* Returns 0 unless the field is a number from 0 to 1. */
static double read_share(struct jfr_pass *pass, struct jfr_value event, const char *name)
{
    double share = jfr_value_real(jfr_value_member(&pass->chunk->pools, event, name));

    return share > 0 ? MIN(share, 1) : 0;
}

void jfr_note_metric(struct jfr_pass *pass, const struct jfr_event_type *type, struct bytes body, int64_t duration_ns)
{
    const uint64_t *values = type->slots.values;
    struct jfr_value fields = {type->plan.type, {body.data, body.data + body.size, false}};
    struct metric_event event = {type->role, .end_ns = jfr_end_time_ns(pass, type, duration_ns),
                                 .value = MAX((int64_t)values[SLOT_WEIGHT], 0), .variant = values[SLOT_VARIANT]};

    if (type->role == ROLE_CPU_LOAD) {
        event.share = read_share(pass, fields, "jvmUser") + read_share(pass, fields, "jvmSystem");
        jfr_note_reading(pass, READING_CPU_LOAD, event.end_ns, 0);
    } else if (type->role == ROLE_THROTTLING && (int64_t)values[SLOT_WEIGHT] >= 0) { /* It is -1 if it is not known. */
        jfr_note_reading(pass, READING_THROTTLING, event.end_ns, event.value);
    } else if (type->role == ROLE_GC_PAUSE) {
        event.value = MAX(duration_ns, 0);
    } else if (type->role == ROLE_GC_CPU) {
        /* The event is written when the collection is over, and says how long that took. */
        event.value = add_saturating(event.value, MAX((int64_t)values[SLOT_FALLBACK_WEIGHT], 0));
        duration_ns = (int64_t)values[SLOT_VARIANT];
    }
    event.start_ns = event.end_ns - MIN(MAX(duration_ns, 0), LONGEST_SPAN_NS);
    if (event.end_ns > pass->after_ns)
        array_add(&pass->scratch, &pass->metric_events, event);
}

static void add_row(struct profile *profile, const char *name, const char *unit, struct time_range span, int64_t value)
{
    struct series series = profile_series(profile, name, unit, KIND_METRIC);

    series.has_counts = false;
    span.from_ms = MAX(span.from_ms, 0);
    profile_add_metric(profile,
                       &(struct window){profile_intern_series(profile, &series), false, span.from_ms, span.to_ms,
                                        span.from_ms, span.to_ms},
                       value);
}

static void add_metric(struct profile *profile, const char *name, int64_t start_ns, int64_t end_ns, int64_t value)
{
    /* A pause's times are rounded outwards. Other rows are rounded alike at both ends, so that they do not overlap. */
    int64_t start_ms = strcmp(name, METRIC_GC_PAUSE) == 0 ? start_ns / NS_PER_MS : divide_up(start_ns, NS_PER_MS);

    add_row(profile, name, metric_type_find(name)->unit, (struct time_range){start_ms, divide_up(end_ns, NS_PER_MS)},
            value);
}

/* Returns the start of the time that a jdk.CPULoad event covers. If it covers no time, that is its end. */
static int64_t start_of_load_ns(const struct jfr_pass *pass, const struct metric_event *load)
{
    const struct jfr_chunk *chunk = pass->chunk;
    const struct jfr_reading *previous = jfr_reading_before(pass, READING_CPU_LOAD, load->end_ns);
    bool is_in_chunk = previous && previous->time_ns >= chunk->readings[READING_CPU_LOAD].items[0].time_ns;

    if (!is_in_chunk && load->share == 0) /* The first load of a recording is 0, and means nothing. */
        return load->end_ns;
    /* async-profiler may have been started again for this chunk, and has then measured only since that. */
    if (is_in_chunk || (previous && chunk->types.from_jdk))
        return MAX(jfr_pass_time_ns(pass, previous), load->end_ns - LONGEST_SPAN_NS);

    int64_t period_ns = jfr_settings_period_ns(&chunk->settings, "jdk.CPULoad", load->end_ns);
    return load->end_ns - (period_ns ? MIN(period_ns, HOUR_MS * NS_PER_MS) : USUAL_LOAD_PERIOD_NS);
}

static void add_process_cpu(const struct jfr_pass *pass, const struct metric_event *load, struct profile *profile)
{
    int64_t processors = pass->chunk->settings.processor_count, start_ns = start_of_load_ns(pass, load);
    double cpu_ns = load->share * (double)processors * (double)(load->end_ns - start_ns);

    if (processors > 0 && start_ns < load->end_ns)
        add_metric(profile, METRIC_PROCESS_CPU, start_ns, load->end_ns, llround(fmin(cpu_ns, 0x1p62)));
}

static void add_throttling(const struct jfr_pass *pass, const struct metric_event *counter, struct profile *profile)
{
    const struct jfr_reading *previous = jfr_reading_before(pass, READING_THROTTLING, counter->end_ns);

    if (previous && previous->value >= 0 && previous->value <= counter->value)
        add_metric(profile, METRIC_CPU_THROTTLED,
                   MAX(jfr_pass_time_ns(pass, previous), counter->end_ns - LONGEST_SPAN_NS), counter->end_ns,
                   counter->value - previous->value);
}

static bool is_after_gc(struct jfr_pass *pass, const struct metric_event *summary)
{
    const struct jfr_event_type *type = jfr_event_type_of(&pass->chunk->types, ROLE_HEAP_SUMMARY);

    return type &&
           strcmp(jfr_stacks_text(&pass->stacks, type->plan.fields[SLOT_VARIANT], summary->variant), "After GC") == 0;
}

/* The rows end at each full minute, so that a report on a short range soon finds one. */
static void add_settings(struct jfr_pass *pass, struct time_range observed, struct profile *profile)
{
    observed.from_ms = MAX(observed.from_ms, observed.to_ms - LONGEST_SPAN_NS / NS_PER_MS);
    for (int64_t from_ms = observed.from_ms, to_ms; from_ms < observed.to_ms; from_ms = to_ms) {
        to_ms = MIN((from_ms / MINUTE_MS + 1) * MINUTE_MS, observed.to_ms);
        struct recording_settings settings =
            jfr_recording_settings(pass->chunk, from_ms * NS_PER_MS, to_ms * NS_PER_MS);
        const char *name = recording_settings_format(&settings, &pass->scratch);
        if (name)
            add_row(profile, name, UNIT_SETTINGS, (struct time_range){from_ms, to_ms}, 0);
    }
}

void jfr_pass_emit_metrics(struct jfr_pass *pass, struct time_range observed, struct profile *profile)
{
    static const char *const names[ROLE_COUNT] = {
        [ROLE_GC_PAUSE] = METRIC_GC_PAUSE,
        [ROLE_GC_CPU] = METRIC_GC_CPU,
        [ROLE_HEAP_SUMMARY] = METRIC_HEAP_AFTER_GC,
        [ROLE_RESIDENT_SIZE] = METRIC_RESIDENT_MEMORY,
    };

    for (size_t i = 0; i < pass->metric_events.count; i++) {
        const struct metric_event *event = &pass->metric_events.items[i];
        if (event->role == ROLE_CPU_LOAD)
            add_process_cpu(pass, event, profile);
        else if (event->role == ROLE_THROTTLING)
            add_throttling(pass, event, profile);
        else if (event->role != ROLE_HEAP_SUMMARY || is_after_gc(pass, event))
            add_metric(profile, names[event->role], event->start_ns, event->end_ns, event->value);
    }
    add_settings(pass, observed, profile);
}
