/* Gives the tallies of a pass their meaning, now that all its constants and settings are known. */
#include <inttypes.h>

#include "decoders/jfr/names.h"
#include "decoders/jfr/state.h"

/* Past this, a pass records no windows in which nothing happened. */
#define MAX_IDLE_WINDOWS (DAY_MS / JFR_WINDOW_MS)

struct placed_window {
    struct window_key {
        uint32_t series, number;
        int64_t period_ns;
    } key;
    uint32_t id;
};

struct type_series {
    struct type_series_key {
        const char *event, *unit; /* By address: they are literals, or names in the metadata. */
    } key;
    uint32_t id_plus_one;
};

struct emitter {
    struct jfr_pass *pass;
    struct profile *profile;
    struct jfr_result *result;
    struct jfr_names names;
    int64_t observed_from_ms, observed_to_ms;
    TABLE(struct placed_window) windows;
    TABLE(struct type_series) series;
};

/* What a tally adds to one event. */
struct measure {
    const char *event, *unit;
    int64_t count, value, period_ns;
};

static bool is_on(const struct jfr_chunk *chunk, const struct jfr_event_type *type)
{
    return type && (type->count > 0 || jfr_settings_enabled(&chunk->settings, type->plan.type->name));
}

static bool role_is_on(const struct jfr_chunk *chunk, enum jfr_role role)
{
    return is_on(chunk, jfr_event_type_of(&chunk->types, role));
}

static bool execution_sample_is_wall(const struct jfr_chunk *chunk, const char *state)
{
    const struct jfr_settings *settings = &chunk->settings;

    /* When async-profiler runs both samplers, only the CPU one leaves the thread's state unset. */
    return !chunk->types.from_jdk && (settings->profiler_event == PROFILER_WALL ||
                                      (settings->profiler_wall_ns >= 0 && strcmp(state, "STATE_DEFAULT") != 0));
}

const char *jfr_event_of(const struct jfr_chunk *chunk, enum jfr_role role, const char *state)
{
    /* The two allocation families measure the same bytes. The TLAB pair is the finer one, if it is whole. */
    bool raw = chunk->options->raw, has_tlab_pair = role_is_on(chunk, ROLE_NEW_TLAB);

    switch (role) {
    case ROLE_EXECUTION:
        return execution_sample_is_wall(chunk, state) ? EVENT_WALL : EVENT_CPU;
    case ROLE_CPU_TIME:
        return role_is_on(chunk, ROLE_EXECUTION) ? NULL : EVENT_CPU;
    case ROLE_WALL:
        return EVENT_WALL;
    case ROLE_NEW_TLAB:
        return EVENT_ALLOC;
    case ROLE_OUTSIDE_TLAB:
        return raw || has_tlab_pair || !role_is_on(chunk, ROLE_ALLOCATION_SAMPLE) ? EVENT_ALLOC : NULL;
    case ROLE_ALLOCATION_SAMPLE:
        return raw || !has_tlab_pair ? EVENT_ALLOC : NULL;
    case ROLE_LOCK:
        return EVENT_LOCK;
    case ROLE_PARK:
        return EVENT_PARK;
    default:
        return NULL;
    }
}

static int64_t period_of(const struct jfr_pass *pass, const struct jfr_event_type *type, const struct tally *tally,
                         bool wall)
{
    const struct jfr_chunk *chunk = pass->chunk;

    if (type->role == ROLE_CPU_TIME) {
        /* Each sample states its own, in ticks. To the microsecond, equal periods are equal. */
        int64_t period_ns = jfr_span_ns(pass, type->plan.fields[SLOT_VARIANT], tally->key.variant);
        return MAX((period_ns + 500) / 1000 * 1000, 0);
    }
    if (type->role == ROLE_WALL || (type->role == ROLE_EXECUTION && !chunk->types.from_jdk)) {
        int64_t period_ns = jfr_settings_profiler_period_ns(&chunk->settings, wall);
        if (period_ns)
            return period_ns;
    }
    return jfr_settings_period_ns(&chunk->settings, type->plan.type->name, tally->last_ns);
}

static struct measure usual_measure(const struct jfr_pass *pass, const struct jfr_event_type *type,
                                    const struct tally *tally, const char *state)
{
    const char *event = jfr_event_of(pass->chunk, type->role, state);

    if (!event)
        return (struct measure){0};
    if (type->role == ROLE_LOCK || type->role == ROLE_PARK)
        return (struct measure){event, UNIT_NS, tally->count, tally->duration_ns, 0};
    if (strcmp(event, EVENT_ALLOC) == 0)
        return (struct measure){event, UNIT_BYTES, tally->count, tally->weight, 0};
    int64_t count = type->role == ROLE_WALL && type->plan.fields[SLOT_WEIGHT] ? tally->weight : tally->count;
    return (struct measure){event, UNIT_SAMPLES, count, count,
                            period_of(pass, type, tally, strcmp(event, EVENT_WALL) == 0)};
}

static struct measure extra_measure(const struct jfr_pass *pass, const struct jfr_event_type *type,
                                    const struct tally *tally)
{
    const char *event = type->plan.type->name;

    if (!type->is_extra)
        return (struct measure){0};
    if (type->plan.fields[SLOT_DURATION] && type->role != ROLE_WALL)
        return (struct measure){event, UNIT_NS, tally->count, tally->duration_ns, 0};
    return (struct measure){event, UNIT_SAMPLES, tally->count, tally->count,
                            type->role ? 0 : period_of(pass, type, tally, false)};
}

static uint32_t find_series(struct emitter *emitter, const struct measure *measure)
{
    struct type_series_key key = {measure->event, measure->unit};
    uint32_t id = table_intern(&emitter->pass->scratch, &emitter->series, &key);

    if (id == NO_ID)
        return NO_ID;
    if (!emitter->series.items[id].id_plus_one) {
        struct series series = profile_series(emitter->profile, measure->event, measure->unit, KIND_DELTA);
        emitter->series.items[id].id_plus_one = profile_intern_series(emitter->profile, &series) + 1;
    }
    return emitter->series.items[id].id_plus_one - 1;
}

/* A new window is idle. Returns NO_ID if memory runs out. */
static uint32_t find_window(struct emitter *emitter, const struct measure *measure, uint32_t number)
{
    struct window_key key = {find_series(emitter, measure), number, measure->period_ns};
    size_t known = emitter->windows.count;
    uint32_t id = table_intern(&emitter->pass->scratch, &emitter->windows, &key);

    if (id == known) {
        int64_t opens_ms = (number - INT64_C(1)) * JFR_WINDOW_MS, closes_ms = opens_ms + JFR_WINDOW_MS;
        int64_t from_ms = MIN(MAX(emitter->observed_from_ms, opens_ms), closes_ms);
        int64_t to_ms = MAX(MIN(emitter->observed_to_ms, closes_ms), from_ms);
        emitter->windows.items[id].id = profile_add_window(
            emitter->profile, &(struct window){key.series, true, from_ms, to_ms, from_ms, to_ms, measure->period_ns});
    }
    return id == NO_ID ? NO_ID : emitter->windows.items[id].id;
}

static void add_sample(struct emitter *emitter, const struct tally *tally, const struct measure *measure)
{
    const struct jfr_plan *plan = &emitter->pass->chunk->types.table.items[tally->key.type].plan;
    struct jfr_result *result = emitter->result;
    uint32_t id = measure->event ? find_window(emitter, measure, tally->key.window) : NO_ID;

    if (id == NO_ID)
        return;
    struct window *window = &emitter->profile->windows.items[id];
    int64_t first_ms = tally->first_ns / NS_PER_MS, last_ms = divide_up(tally->last_ns, NS_PER_MS);
    window->start_ms = window->idle ? first_ms : MIN(window->start_ms, first_ms);
    window->end_ms = window->idle ? last_ms : MAX(window->end_ms, last_ms);
    window->idle = false;

    struct jfr_name stack = jfr_names_stack(&emitter->names, plan->fields[SLOT_STACK], tally->key.stack), thread = {0};
    if (emitter->pass->chunk->options->split_threads)
        thread = jfr_names_thread(&emitter->names, plan->fields[SLOT_THREAD], tally->key.thread);
    array_add(emitter->profile->arena, &emitter->profile->samples,
              (struct sample){id, thread.id, stack.id, measure->count, measure->value});

    if (stack.is_incomplete || thread.is_incomplete)
        result->incomplete_events += tally->count;
    result->earliest_ns = result->has_events ? MIN(result->earliest_ns, tally->first_ns) : tally->first_ns;
    result->latest_ns = MAX(result->latest_ns, tally->last_ns);
    result->has_events = true;
}

static void add_tally(struct emitter *emitter, const struct tally *tally)
{
    const struct jfr_event_type *type = &emitter->pass->chunk->types.table.items[tally->key.type];
    const char *state = type->role == ROLE_EXECUTION
                            ? jfr_names_text(&emitter->names, type->plan.fields[SLOT_VARIANT], tally->key.variant)
                            : "";
    struct measure usual = usual_measure(emitter->pass, type, tally, state);
    struct measure extra = extra_measure(emitter->pass, type, tally);

    add_sample(emitter, tally, &usual);
    add_sample(emitter, tally, &extra);
}

/* Without these, a rate would count only the time in which something happened. */
static void add_idle_windows(struct emitter *emitter)
{
    const struct jfr_chunk *chunk = emitter->pass->chunk;
    int64_t first = emitter->observed_from_ms / JFR_WINDOW_MS + 1;
    int64_t last = divide_up(emitter->observed_to_ms, JFR_WINDOW_MS);

    if (emitter->observed_from_ms >= emitter->observed_to_ms || last - first >= MAX_IDLE_WINDOWS)
        return;
    for (size_t i = 0; i < chunk->types.table.count; i++) {
        const struct jfr_event_type *type = &chunk->types.table.items[i];
        if (!type->gives_samples || !is_on(chunk, type))
            continue;
        for (int64_t number = first; number <= last; number++) {
            struct tally nothing = {.last_ns = number * WINDOW_NS};
            struct measure measures[] = {usual_measure(emitter->pass, type, &nothing, "STATE_DEFAULT"),
                                         extra_measure(emitter->pass, type, &nothing)};
            for (size_t j = 0; j < COUNT_OF(measures); j++)
                if (measures[j].event)
                    find_window(emitter, &measures[j], (uint32_t)number);
        }
    }
}

/* A thread's first weight is all that it has allocated in its life. That is right only if it began in the recording.
 * A virtual thread's is its carrier's, which is rarely a first. */
static void cap_first_weights(struct jfr_pass *pass, struct jfr_result *result)
{
    struct jfr_chunk *chunk = pass->chunk;
    const struct jfr_type *thread_type = jfr_type_by_name(&chunk->metadata, "java.lang.Thread");

    if (!jfr_event_of(chunk, ROLE_ALLOCATION_SAMPLE, ""))
        return;
    for (size_t i = 0; i < pass->first_weights.count; i++) {
        const struct first_weight *first = &pass->first_weights.items[i];
        struct jfr_value thread = jfr_pools_find(&chunk->pools, thread_type, first->thread);
        if (first->weight <= JFR_FIRST_WEIGHT_CAP || table_find(&chunk->started_threads, &first->thread) != NO_ID ||
            jfr_value_number(jfr_value_member(&chunk->pools, thread, "virtual")))
            continue;
        pass->tallies.items[first->tally].weight -= first->weight - JFR_FIRST_WEIGHT_CAP;
        result->capped_bytes = add_saturating(result->capped_bytes, first->weight - JFR_FIRST_WEIGHT_CAP);
        result->capped_threads++;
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
        .names = {&chunk->pools, chunk->options, &profile->tree, &pass->scratch},
        .observed_from_ms = MAX(observed_from_ns, pass->after_ns) / NS_PER_MS,
        .observed_to_ms = (pass->start_ns + pass->header->duration_ns) / NS_PER_MS,
    };

    *result = (struct jfr_result){
        .lost_samples = jfr_event_of(chunk, ROLE_CPU_TIME, "") ? pass->lost_samples : 0,
        .lost_bytes = pass->lost_bytes,
    };
    cap_first_weights(pass, result);
    for (size_t i = 0; i < pass->tallies.count && !profile->arena->failure && !pass->scratch.failure; i++)
        add_tally(&emitter, &pass->tallies.items[i]);
    add_idle_windows(&emitter);
    count_events(profile, result);
    if (!arena_check(&pass->scratch, err) || !profile_normalize(profile, err))
        return false;
    if (chunk->options->strict && result->incomplete_events)
        return error_set(err, ERROR_INPUT,
                         "%" PRId64 " events refer to a stack, method or thread that the chunk does not define; "
                         "without --strict they count under a placeholder",
                         result->incomplete_events);
    return true;
}
