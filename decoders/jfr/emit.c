/* decoders/jfr/emit.c: the last step of a pass, which turns its tallies into a profile.
 *
 * By then all constants and settings of the pass are known. For each group, this file decides once which event, unit
 * and period its tallies have, and which window and thread they go to. Each tally then becomes a sample. Last come idle
 * windows, for the time in which a type was being recorded but had no events, and the metrics. */
#include <assert.h>
#include <inttypes.h>

#include "decoders/jfr/state.h"

/* A pass that covers more windows than this adds no idle ones, so a false duration cannot use up memory. */
#define MAX_IDLE_WINDOWS (DAY_MS / JFR_WINDOW_MS)
/* A snapshot stands for the time since the previous one, if that is at most this long. */
#define LONGEST_SNAPSHOT_MS (61 * MINUTE_MS)
/* Otherwise it stands for this long, as a pprof snapshot that comes alone does. */
#define LONE_SNAPSHOT_MS (15 * SECOND_MS)

/* A window of the profile. Samples with different periods go to different windows, even at the same time. */
struct placed_window {
    struct window_key {
        int64_t series, number, period_ns;
    } key;
    uint32_t id;
};

struct type_series {
    struct type_series_key {
        const char *event, *unit; /* They are compared by address. The profile merges series of equal text. */
    } key;
    uint32_t id_plus_one;
};

struct emitter {
    struct jfr_pass *pass;
    struct profile *profile;
    struct jfr_result *result;
    int64_t observed_from_ms, observed_to_ms;
    const char *shown_event; /* Unless this is NULL, only the samples of this list of events get their stacks. */
    bool has_incomplete;
    TABLE(struct placed_window) windows;
    TABLE(struct type_series) series;
};

/* How the tallies of a group add to one event. */
struct measure {
    const char *event; /* It is NULL if they are left out. */
    const char *unit;
    enum kind kind;
    bool count_is_amount, value_is_amount; /* Where one is false, the number of events is used instead. */
    int64_t period_ns;
    int64_t value_per_event; /* Unless this is 0, the value is the number of events times this. */
};

/* Where the tallies of a group go. They can count twice: as the usual event of their type, and, if the options ask for
 * the type, as an event under the type's own name. */
struct destination {
    struct measure measures[2];
    uint32_t windows[2]; /* A window is NO_ID if its measure has no event. */
    bool is_shown[2];    /* The samples of that measure get their stacks and attributes. */
    struct jfr_resolved thread;
    const char *state; /* It is the thread's state if the samples are of the wall clock, and otherwise NULL. */
};

/* Returns the time that one sample of the group stands for, or 0 if that is not known. */
static int64_t period_of(const struct jfr_pass *pass, const struct jfr_event_type *type, const struct group *group,
                         bool wall)
{
    const struct jfr_chunk *chunk = pass->chunk;

    if (type->role == ROLE_CPU_TIME) {
        /* Each sample states its own period, in ticks. Rounding to microseconds removes the error of the conversion. */
        int64_t period_ns = jfr_span_ns(pass, type->plan.fields[SLOT_VARIANT], group->key.variant);
        return MAX((period_ns + 500) / 1000 * 1000, 0);
    }
    if (type->role == ROLE_WALL || (type->role == ROLE_EXECUTION && !chunk->types.from_jdk)) {
        int64_t period_ns = jfr_settings_profiler_period_ns(&chunk->settings, wall);
        if (period_ns)
            return period_ns;
    }
    return jfr_settings_period_ns(&chunk->settings, type->plan.type->name, group->last_ns);
}

/* This is for async-profiler when it counts something other than time, and takes one sample for every `interval`
 * occurrences. */
static struct measure counter_measure(const struct jfr_settings *settings)
{
    int64_t interval = jfr_settings_counter_interval(settings);

    return (struct measure){settings->counter_name, interval ? "count" : UNIT_SAMPLES, KIND_DELTA,
                            .value_per_event = interval};
}

static struct measure usual_measure(const struct jfr_pass *pass, const struct jfr_event_type *type,
                                    const struct group *group, const char *state)
{
    const char *name = jfr_event_of(pass->chunk, type->role, state, group->last_ns);

    if (!name)
        return (struct measure){0};
    if (name == pass->chunk->settings.counter_name)
        return counter_measure(&pass->chunk->settings);

    const struct event_type *event = event_type_find(name);
    assert(event);
    struct measure measure = {.event = event->name,
                              .unit = event->unit,
                              .kind = event->kind,
                              .value_is_amount = strcmp(event->unit, UNIT_SAMPLES) != 0};
    if (event->is_sampled_time) {
        /* One wall-clock event of async-profiler stands for as many samples as its weight says. */
        bool is_batched = type->role == ROLE_WALL && type->plan.fields[SLOT_WEIGHT];
        measure.count_is_amount = measure.value_is_amount = is_batched;
        measure.period_ns = period_of(pass, type, group, strcmp(name, EVENT_WALL) == 0);
    }
    /* The periods of CPU-time samples differ, so their numbers would not rank stacks by their time. */
    if (type->role == ROLE_CPU_TIME && type->plan.fields[SLOT_VARIANT] && !pass->chunk->options->raw) {
        measure.unit = UNIT_NS;
        measure.value_per_event = measure.period_ns;
        measure.value_is_amount = true; /* The amount is 0, and so is the time of a sample that has no period. */
    }
    return measure;
}

/* A type that is collected on request is measured in time if it has a duration and no weight. Otherwise it is
 * counted. */
static struct measure extra_measure(const struct jfr_pass *pass, const struct jfr_event_type *type,
                                    const struct group *group)
{
    const char *event = type->plan.type->name;

    if (!type->is_extra)
        return (struct measure){0};
    if (type->plan.fields[SLOT_DURATION] && !type->plan.fields[SLOT_WEIGHT])
        return (struct measure){event, UNIT_NS, KIND_DELTA, .value_is_amount = true};
    return (struct measure){event, UNIT_SAMPLES, KIND_DELTA,
                            .period_ns = type->role == ROLE_WALL ? 0 : period_of(pass, type, group, false)};
}

static uint32_t find_series(struct emitter *emitter, const struct measure *measure)
{
    struct type_series_key key = {measure->event, measure->unit};
    uint32_t id = table_intern(&emitter->pass->scratch, &emitter->series, &key);

    if (id == NO_ID)
        return NO_ID;
    if (!emitter->series.items[id].id_plus_one) {
        struct series series = profile_series(emitter->profile, measure->event, measure->unit, measure->kind);
        emitter->series.items[id].id_plus_one = profile_intern_series(emitter->profile, &series) + 1;
    }
    return emitter->series.items[id].id_plus_one - 1;
}

/* Returns the profile's window with this number, or NO_ID if memory runs out. A new window is idle, and covers the part
 * of its time that this pass has observed. `idle` is the window before it, or NO_ID. If that one is idle and in the
 * same group of windows, it is lengthened instead. */
static uint32_t find_window(struct emitter *emitter, const struct measure *measure, int64_t number, uint32_t idle)
{
    struct window_key key = {find_series(emitter, measure), number, measure->period_ns};
    size_t known = emitter->windows.count;
    uint32_t id = table_intern(&emitter->pass->scratch, &emitter->windows, &key);

    if (id != known)
        return id == NO_ID ? NO_ID : emitter->windows.items[id].id;

    int64_t opens_ms = (number - 1) * JFR_WINDOW_MS, closes_ms = opens_ms + JFR_WINDOW_MS;
    int64_t from_ms = MIN(MAX(emitter->observed_from_ms, opens_ms), closes_ms);
    int64_t to_ms = MAX(MIN(emitter->observed_to_ms, closes_ms), from_ms);
    struct window window = {(uint32_t)key.series, true, from_ms, to_ms, from_ms, to_ms, measure->period_ns};
    struct window *before = idle == NO_ID ? NULL : &emitter->profile->windows.items[idle];
    if (before && before->idle && before->end_ms == from_ms && before->period_ns == window.period_ns &&
        windows_are_in_one_group(before, &window))
        before->end_ms = before->observed_end_ms = to_ms;
    else
        idle = profile_add_window(emitter->profile, &window);
    return emitter->windows.items[id].id = idle;
}

/* Returns the window of the snapshot that the group is a part of, or NO_ID if memory runs out. */
static uint32_t find_snapshot(struct emitter *emitter, const struct measure *measure, const struct group *group)
{
    const struct jfr_pass *pass = emitter->pass;
    int64_t end_ms = group->last_ns / NS_PER_MS;
    struct window_key key = {find_series(emitter, measure), end_ms};
    size_t known = emitter->windows.count;
    uint32_t id = table_intern(&emitter->pass->scratch, &emitter->windows, &key);

    if (id != known)
        return id == NO_ID ? NO_ID : emitter->windows.items[id].id;

    enum jfr_role role = pass->chunk->types.table.items[group->key.type].role;
    const struct jfr_reading *previous = jfr_reading_before(pass, reading_type_of_gauge(role), group->last_ns);
    int64_t start_ms = previous ? MIN(jfr_pass_time_ns(pass, previous) / NS_PER_MS, end_ms - 1) : 0;
    if (!previous || start_ms < end_ms - LONGEST_SNAPSHOT_MS) {
        /* An earlier snapshot may be stored that this reader knows nothing of, but only for a time before its own. */
        struct jfr_reading first = {pass->chunk->settings.read_from_ns};
        start_ms = MIN(MAX(end_ms - LONE_SNAPSHOT_MS, jfr_pass_time_ns(pass, &first) / NS_PER_MS), end_ms - 1);
    }
    return emitter->windows.items[id].id = profile_add_window(
               emitter->profile, &(struct window){(uint32_t)key.series, false, start_ms, end_ms, start_ms, end_ms});
}

/* Returns the group's window, or NO_ID. A window with events runs from the first of them to the last. */
static uint32_t widen_window(struct emitter *emitter, const struct measure *measure, const struct group *group)
{
    struct jfr_result *result = emitter->result;

    if (measure->kind == KIND_GAUGE)
        return find_snapshot(emitter, measure, group);

    uint32_t id = measure->event ? find_window(emitter, measure, group->key.window, NO_ID) : NO_ID;

    if (id == NO_ID)
        return NO_ID;
    struct window *window = &emitter->profile->windows.items[id];
    int64_t first_ms = group->first_ns / NS_PER_MS, last_ms = divide_up(group->last_ns, NS_PER_MS);
    window->start_ms = window->idle ? first_ms : MIN(window->start_ms, first_ms);
    window->end_ms = window->idle ? last_ms : MAX(window->end_ms, last_ms);
    window->idle = false;
    /* A batch can reach back before this pass. Its time was observed, even if the chunks of that time are not read. */
    if (measure->count_is_amount && !emitter->pass->chunk->options->raw && first_ms <= emitter->observed_from_ms)
        window->observed_start_ms =
            MIN(window->observed_start_ms, first_ms - MIN(measure->period_ns / NS_PER_MS, WINDOW_GROUP_MS));
    result->earliest_ns = result->has_events ? MIN(result->earliest_ns, group->first_ns) : group->first_ns;
    result->latest_ns = MAX(result->latest_ns, group->last_ns);
    result->has_events = true;
    return id;
}

static bool is_shown(const struct emitter *emitter, const char *event)
{
    return event && (!emitter->shown_event || event_list_has(emitter->shown_event, event));
}

static struct destination find_destination(struct emitter *emitter, const struct group *group)
{
    const struct jfr_pass *pass = emitter->pass;
    const struct jfr_event_type *type = &pass->chunk->types.table.items[group->key.type];
    const char *state =
        type->role == ROLE_EXECUTION || type->role == ROLE_WALL || type->role == ROLE_DATADOG_WALL
            ? jfr_stacks_text(&emitter->pass->stacks, type->plan.fields[SLOT_VARIANT], group->key.variant)
            : "";
    struct destination destination = {{usual_measure(pass, type, group, state), extra_measure(pass, type, group)}};

    for (size_t i = 0; i < COUNT_OF(destination.windows); i++) {
        destination.windows[i] = widen_window(emitter, &destination.measures[i], group);
        destination.is_shown[i] = is_shown(emitter, destination.measures[i].event);
    }
    if (destination.measures[0].event && strcmp(destination.measures[0].event, EVENT_WALL) == 0)
        destination.state = state;
    if (pass->chunk->options->split_threads && type->plan.fields[SLOT_THREAD])
        destination.thread =
            jfr_stacks_thread(&emitter->pass->stacks, type->plan.fields[SLOT_THREAD], group->key.thread);
    return destination;
}

static void note_incomplete_event(struct emitter *emitter, uint32_t window)
{
    const char *event = profile_string(emitter->profile, profile_window_series(emitter->profile, window)->event);
    struct jfr_result *result = emitter->result;

    result->incomplete_event = !emitter->has_incomplete || result->incomplete_event == event ? event : NULL;
    emitter->has_incomplete = true;
}

static void add_tally(struct emitter *emitter, const struct tally *tally, const struct destination *destination)
{
    const struct jfr_pass *pass = emitter->pass;
    const struct jfr_event_type *type = &pass->chunk->types.table.items[pass->groups.items[tally->key.group].key.type];
    struct jfr_attribute_sources sources = {&type->attribute_plan, destination->state, tally->key.class,
                                            tally->key.details};
    bool is_incomplete = false;

    for (size_t i = 0; i < COUNT_OF(destination->windows); i++) {
        const struct measure *measure = &destination->measures[i];
        if (destination->windows[i] == NO_ID)
            continue;
        struct jfr_resolved stack =
            destination->is_shown[i]
                ? jfr_stacks_node(&emitter->pass->stacks, type->plan.fields[SLOT_STACK], tally->key.stack)
                : jfr_stacks_node(&emitter->pass->stacks, NULL, 0);
        struct sample sample = {
            .window = destination->windows[i],
            .thread = destination->thread.id,
            .attributes = destination->is_shown[i] ? jfr_attributes_resolve(&emitter->pass->attributes, &sources) : 0,
            .node = stack.id,
            .count = measure->count_is_amount ? tally->amount : tally->count,
            .value = measure->value_is_amount ? tally->amount : tally->count,
        };
        if (measure->value_per_event)
            sample.value = clamp_to_int64((int128_t)tally->count * measure->value_per_event);
        array_add(emitter->profile->arena, &emitter->profile->samples, sample);
        /* An old object often outlives its thread, which the JVM then no longer describes. */
        if (stack.is_incomplete || (destination->thread.is_incomplete && type->role != ROLE_OLD_OBJECT)) {
            is_incomplete = true;
            note_incomplete_event(emitter, sample.window);
        }
    }
    if (is_incomplete)
        emitter->result->incomplete_events += tally->count;
}

static void add_tallies(struct emitter *emitter)
{
    struct jfr_pass *pass = emitter->pass;
    struct destination *destinations = arena_array(&pass->scratch, pass->groups.count, sizeof *destinations);

    if (!destinations)
        return;
    for (size_t i = 0; i < pass->groups.count; i++) {
        destinations[i] = find_destination(emitter, &pass->groups.items[i]);
        if (pass->chunk->options->shows_default_event && destinations[i].windows[0] != NO_ID &&
            strcmp(destinations[i].measures[0].event, EVENT_CPU) == 0)
            emitter->shown_event = EVENT_CPU;
    }
    for (size_t i = 0; i < pass->tallies.count && !emitter->profile->arena->failure && !pass->scratch.failure; i++)
        add_tally(emitter, &pass->tallies.items[i], &destinations[pass->tallies.items[i].key.group]);
}

/* Makes sure that each event that was being recorded has a window for all of the observed time. Without idle windows, a
 * rate would be divided only by the time in which something happened. */
static void add_idle_windows(struct emitter *emitter)
{
    const struct jfr_chunk *chunk = emitter->pass->chunk;
    int64_t first = emitter->observed_from_ms / JFR_WINDOW_MS + 1;
    int64_t last = divide_up(emitter->observed_to_ms, JFR_WINDOW_MS);

    if (emitter->observed_from_ms >= emitter->observed_to_ms || last - first >= MAX_IDLE_WINDOWS)
        return;
    for (size_t i = 0; i < chunk->types.table.count; i++) {
        const struct jfr_event_type *type = &chunk->types.table.items[i];
        if (!type->gives_samples || !jfr_type_is_on(chunk, type))
            continue;
        uint32_t latest[] = {NO_ID, NO_ID};
        for (int64_t number = first; number <= last; number++) {
            struct group nothing = {.last_ns = number * WINDOW_NS};
            struct measure measures[] = {usual_measure(emitter->pass, type, &nothing, "STATE_DEFAULT"),
                                         extra_measure(emitter->pass, type, &nothing)};
            for (size_t j = 0; j < COUNT_OF(measures); j++)
                if (measures[j].event && measures[j].kind == KIND_DELTA)
                    latest[j] = find_window(emitter, &measures[j], number, latest[j]);
        }
    }
}

static void count_events(const struct profile *profile, struct jfr_result *result)
{
    result->counts = arena_array(profile->arena, profile->series.count, sizeof *result->counts);
    if (!result->counts)
        return;
    result->event_count = profile->series.count;
    for (size_t i = 0; i < profile->series.count; i++)
        result->counts[i].event = profile_string(profile, profile->series.items[i].event);
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct jfr_count *count = &result->counts[profile->windows.items[profile->samples.items[i].window].series];
        count->samples = add_saturating(count->samples, profile->samples.items[i].count);
    }
}

bool jfr_pass_emit(struct jfr_pass *pass, int64_t observed_from_ns, struct profile *profile, struct jfr_result *result,
                   struct error *err)
{
    struct jfr_chunk *chunk = pass->chunk;
    struct emitter emitter = {
        .pass = pass,
        .profile = profile,
        .result = result,
        .shown_event = chunk->options->shown_event,
        .observed_from_ms = MAX(observed_from_ns, pass->after_ns) / NS_PER_MS,
        .observed_to_ms = (pass->start_ns + pass->header->duration_ns) / NS_PER_MS,
    };

    *result = (struct jfr_result){
        .capped_threads = is_shown(&emitter, EVENT_ALLOC) ? pass->capped_threads : 0,
        .capped_bytes = pass->capped_bytes,
        .lost_samples = jfr_event_of(chunk, ROLE_CPU_TIME, "", 0) ? pass->lost_samples : 0,
        .lost_bytes = pass->lost_bytes,
    };
    add_tallies(&emitter);
    add_idle_windows(&emitter);
    count_events(profile, result);
    jfr_pass_emit_metrics(pass, (struct time_range){emitter.observed_from_ms, emitter.observed_to_ms}, profile);
    profile_sort_windows(profile);
    if (!arena_check(&pass->scratch, err) || !jfr_pools_check(&chunk->pools, err) || !profile_normalize(profile, err))
        return false;
    if (chunk->options->strict && result->incomplete_events)
        return error_set(err, ERROR_INPUT,
                         "%" PRId64 " events refer to a stack, method or thread that the chunk does not define; "
                         "without --strict they count under a placeholder",
                         result->incomplete_events);
    return true;
}
