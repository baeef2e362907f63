/* decoders/jfr/event_types.c: which JFR types the decoder reads, and which event (core/events.h) each of them counts
 * as.
 *
 * Type ids and the order of fields differ between producers and versions. So types and fields are matched by name, once
 * for each metadata event, and the scan then needs no strings. To read one more type, give it a role in state.h and a
 * row in `rules`. */
#include "core/attributes.h"
#include "decoders/jfr/state.h"

#define OBJECT_COUNT_FIELDS                                                                     \
    {                                                                                           \
        [SLOT_WEIGHT] = "totalSize", [SLOT_FALLBACK_WEIGHT] = "count", [SLOT_VARIANT] = "gcId", \
        [SLOT_CLASS] = "objectClass"                                                            \
    }

static const struct rule {
    const char *type_name;
    const char *fields[JFR_PLAN_SLOTS];  /* These add to, or replace, the fields that make_plan() reads of any type. */
    const char *event;                   /* The samples count as this event, unless jfr_event_of() says otherwise. */
    struct jfr_attribute_rule attribute; /* The type has this attribute besides its class. */
    const char *operation;
} rules[ROLE_COUNT] = {
    [ROLE_EXECUTION] = {"jdk.ExecutionSample", {[SLOT_VARIANT] = "state"}, EVENT_CPU},
    [ROLE_CPU_TIME] = {"jdk.CPUTimeSample", {[SLOT_VARIANT] = "samplingPeriod"}, EVENT_CPU},
    [ROLE_WALL] = {"profiler.WallClockSample",
                   {[SLOT_WEIGHT] = "samples", [SLOT_DURATION] = "timeSpan", [SLOT_VARIANT] = "state"},
                   EVENT_WALL},
    [ROLE_NEW_TLAB] =
        {"jdk.ObjectAllocationInNewTLAB",
         {[SLOT_WEIGHT] = "tlabSize", [SLOT_FALLBACK_WEIGHT] = "allocationSize", [SLOT_CLASS] = "objectClass"},
         EVENT_ALLOC},
    [ROLE_OUTSIDE_TLAB] = {"jdk.ObjectAllocationOutsideTLAB",
                           {[SLOT_WEIGHT] = "allocationSize", [SLOT_CLASS] = "objectClass"},
                           EVENT_ALLOC},
    [ROLE_ALLOCATION_SAMPLE] = {"jdk.ObjectAllocationSample",
                                {[SLOT_WEIGHT] = "weight", [SLOT_CLASS] = "objectClass"},
                                EVENT_ALLOC},
    [ROLE_LOCK] = {"jdk.JavaMonitorEnter",
                   {[SLOT_CLASS] = "monitorClass"},
                   EVENT_LOCK,
                   {ATTRIBUTE_OWNER, "previousOwner"}},
    [ROLE_PARK] = {"jdk.ThreadPark", {[SLOT_CLASS] = "parkedClass"}, EVENT_PARK},
    [ROLE_SOCKET_READ] = {"jdk.SocketRead", {0}, EVENT_IO, {ATTRIBUTE_PEER, "host", FORM_HOST}, "read"},
    [ROLE_SOCKET_WRITE] = {"jdk.SocketWrite", {0}, EVENT_IO, {ATTRIBUTE_PEER, "host", FORM_HOST}, "write"},
    [ROLE_FILE_READ] = {"jdk.FileRead", {0}, EVENT_IO, {ATTRIBUTE_PATH, "path"}, "read"},
    [ROLE_FILE_WRITE] = {"jdk.FileWrite", {0}, EVENT_IO, {ATTRIBUTE_PATH, "path"}, "write"},
    [ROLE_SLEEP] = {"jdk.ThreadSleep", {0}, EVENT_SLEEP},
    [ROLE_WAIT] = {"jdk.JavaMonitorWait", {[SLOT_CLASS] = "monitorClass"}, EVENT_WAIT},
    [ROLE_PINNED] = {"jdk.VirtualThreadPinned", {0}, EVENT_PINNED, {ATTRIBUTE_REASON, "pinnedReason"}},
    [ROLE_MALLOC] = {"profiler.Malloc", {[SLOT_WEIGHT] = "size"}, EVENT_NATIVE_ALLOC},
    [ROLE_DATADOG_CPU] = {DATADOG_CPU_TYPE, {0}, EVENT_CPU},
    [ROLE_DATADOG_WALL] = {DATADOG_WALL_TYPE, {[SLOT_VARIANT] = "state"}, EVENT_WALL},

    [ROLE_LIVE_OBJECT] = {"profiler.LiveObject",
                          {[SLOT_WEIGHT] = "allocationSize", [SLOT_CLASS] = "objectClass"},
                          EVENT_HEAP},
    [ROLE_OBJECT_COUNT] = {"jdk.ObjectCount", OBJECT_COUNT_FIELDS, EVENT_HEAP},
    [ROLE_OBJECT_COUNT_AFTER_GC] = {"jdk.ObjectCountAfterGC", OBJECT_COUNT_FIELDS, EVENT_HEAP},
    [ROLE_OLD_OBJECT] = {"jdk.OldObjectSample", {0}, EVENT_OLD_OBJECTS, {ATTRIBUTE_CLASS, "object", FORM_OLD_OBJECT}},

    [ROLE_SETTING] = {"jdk.ActiveSetting", {0}},
    [ROLE_THREAD_START] = {"jdk.ThreadStart", {[SLOT_THREAD] = "thread", [SLOT_PARENT_THREAD] = "parentThread"}},
    [ROLE_THREAD_ALLOCATED] = {"jdk.ThreadAllocationStatistics",
                               {[SLOT_THREAD] = "thread", [SLOT_WEIGHT] = "allocated"}},
    [ROLE_RECORDING] = {"jdk.ActiveRecording", {[SLOT_WEIGHT] = "recordingStart"}},
    [ROLE_SAMPLES_LOST] = {"jdk.CPUTimeSamplesLost", {[SLOT_WEIGHT] = "lostSamples"}},
    [ROLE_DATA_LOSS] = {"jdk.DataLoss", {[SLOT_WEIGHT] = "amount"}},
    [ROLE_JVM] = {"jdk.JVMInformation", {[SLOT_WEIGHT] = "jvmStartTime", [SLOT_FALLBACK_WEIGHT] = "pid"}},
    [ROLE_PROCESSORS] = {"jdk.CPUInformation", {[SLOT_WEIGHT] = "hwThreads"}},

    [ROLE_CPU_LOAD] = {"jdk.CPULoad", {0}},
    [ROLE_GC_PAUSE] = {"jdk.GCPhasePause", {0}},
    [ROLE_GC_CPU] = {"jdk.GCCPUTime",
                     {[SLOT_WEIGHT] = "userTime", [SLOT_FALLBACK_WEIGHT] = "systemTime", [SLOT_VARIANT] = "realTime"}},
    [ROLE_HEAP_SUMMARY] = {"jdk.GCHeapSummary", {[SLOT_WEIGHT] = "heapUsed", [SLOT_VARIANT] = "when"}},
    [ROLE_RESIDENT_SIZE] = {"jdk.ResidentSetSize", {[SLOT_WEIGHT] = "size"}},
    [ROLE_THROTTLING] = {"jdk.ContainerCPUThrottling", {[SLOT_WEIGHT] = "cpuThrottledTime"}},
};

static enum jfr_role find_role(const char *type_name)
{
    for (enum jfr_role role = ROLE_NONE + 1; role < ROLE_COUNT; role++)
        if (strcmp(rules[role].type_name, type_name) == 0)
            return role;
    return ROLE_NONE;
}

static struct jfr_plan make_plan(const struct jfr_type *type, enum jfr_role role, struct arena *arena)
{
    const char *fields[JFR_PLAN_SLOTS] = {
        [SLOT_START] = "startTime",
        [SLOT_DURATION] = "duration",
        [SLOT_THREAD] = jfr_field_by_name(type, "sampledThread") ? "sampledThread" : "eventThread",
        [SLOT_STACK] = "stackTrace",
    };

    for (size_t slot = 0; slot < JFR_PLAN_SLOTS; slot++)
        if (rules[role].fields[slot])
            fields[slot] = rules[role].fields[slot];
    return jfr_plan_make(type, fields, arena);
}

static void bind_type(struct jfr_event_type *bound, const struct jfr_type *type, const struct decode_options *options,
                      struct arena *arena)
{
    enum jfr_role role = bound->role = find_role(type->name);

    bound->is_extra = string_list_has(options->extra_events, type->name) && jfr_type_is_event(type);
    bound->gives_samples = bound->is_extra || rules[role].event;
    bound->plan = role || bound->is_extra ? make_plan(type, role, arena) : (struct jfr_plan){.type = type};
    if (!bound->gives_samples)
        return;
    bound->attribute_plan = jfr_attribute_plan_make(type, rules[role].attribute, options, arena);
    bound->attribute_plan.class_field = bound->plan.fields[SLOT_CLASS];
    bound->attribute_plan.operation = rules[role].operation;
    bound->is_plain = role < ROLE_LIVE_OBJECT && !bound->attribute_plan.count &&
                      (options->raw || (role != ROLE_WALL && role != ROLE_ALLOCATION_SAMPLE));
}

void jfr_event_types_bind(struct jfr_event_types *types, const struct jfr_metadata *metadata,
                          const struct decode_options *options, struct arena *arena, struct arena *metadata_arena)
{
    static const struct jfr_type vanished = {.name = ""};

    memset(types->direct, 0xff, sizeof types->direct); /* Every byte of NO_ID is 0xff. */
    memset(types->by_role, 0xff, sizeof types->by_role);
    /* The old plans pointed into metadata that has been freed. A type that the new metadata lacks stays unbound. */
    for (size_t i = 0; i < types->table.count; i++) {
        struct jfr_event_type *old = &types->table.items[i];
        *old = (struct jfr_event_type){.id = old->id, .count = old->count, .plan.type = &vanished};
    }
    /* Only the JDK's own recorder declares the collector's events. */
    types->from_jdk = jfr_type_by_name(metadata, "jdk.GarbageCollection");

    for (size_t i = 0; i < metadata->types.count; i++) {
        const struct jfr_type *type = &metadata->types.items[i];
        uint32_t index = table_intern(arena, &types->table, &type->id);
        if (index == NO_ID)
            return;
        struct jfr_event_type *bound = &types->table.items[index];
        bind_type(bound, type, options, metadata_arena);
        if (bound->role)
            types->by_role[bound->role] = index;
        if (type->id < JFR_DIRECT_TYPE_IDS)
            types->direct[type->id] = index;
    }
}

bool jfr_type_is_on(const struct jfr_chunk *chunk, const struct jfr_event_type *type)
{
    return type && (type->count > 0 || jfr_settings_enabled(&chunk->settings, type->plan.type->name));
}

static bool role_is_on(const struct jfr_chunk *chunk, enum jfr_role role)
{
    return jfr_type_is_on(chunk, jfr_event_type_of(&chunk->types, role));
}

bool jfr_is_cpu_timed(const struct jfr_chunk *chunk, int64_t time_ns)
{
    const struct jfr_event_type *type = jfr_event_type_of(&chunk->types, ROLE_CPU_TIME);

    /* A JVM accepts the setting on every system, but has the sampler only on Linux. A chunk that may still grow gets
     * the benefit of the doubt, since its first CPU-time sample can come after its first execution sample. */
    if (!type || (chunk->is_read_whole && !chunk->settings.has_had_cpu_time_samples))
        return false;
    return jfr_settings_enabled_at(&chunk->settings, type->plan.type->name, time_ns, type->count > 0);
}

static const char *event_of_execution_sample(const struct jfr_chunk *chunk, const char *state, int64_t time_ns)
{
    const struct jfr_settings *settings = &chunk->settings;
    bool raw = chunk->options->raw;

    /* Both of the JDK's samplers can run at once, and would then count the same time twice. This one goes by the wall
     * clock and misses native code, so it gives way. */
    if (chunk->types.from_jdk)
        return !raw && jfr_is_cpu_timed(chunk, time_ns) ? NULL : EVENT_CPU;
    /* async-profiler writes whatever it samples as jdk.ExecutionSample. When its wall clock runs beside another
     * sampler, only that other one leaves the thread's state at STATE_DEFAULT. */
    if (settings->profiler_event == PROFILER_WALL ||
        (settings->profiler_wall_ns >= 0 && strcmp(state, "STATE_DEFAULT") != 0))
        return EVENT_WALL;
    return !raw && settings->profiler_event == PROFILER_COUNTER ? settings->counter_name : EVENT_CPU;
}

const char *jfr_event_of(const struct jfr_chunk *chunk, enum jfr_role role, const char *state, int64_t time_ns)
{
    /* jdk.ObjectAllocationSample measures the same bytes as the pair of TLAB events, so only one of the two may count.
     * The pair is more exact and wins, but its half for allocations outside a TLAB is not enough alone. */
    bool raw = chunk->options->raw, has_tlab_pair = role_is_on(chunk, ROLE_NEW_TLAB);

    switch (role) {
    case ROLE_EXECUTION:
        return event_of_execution_sample(chunk, state, time_ns);
    case ROLE_CPU_TIME:
        return raw && role_is_on(chunk, ROLE_EXECUTION) ? NULL : EVENT_CPU;
    case ROLE_OUTSIDE_TLAB:
        return raw || has_tlab_pair || !role_is_on(chunk, ROLE_ALLOCATION_SAMPLE) ? EVENT_ALLOC : NULL;
    case ROLE_ALLOCATION_SAMPLE:
        return raw || !has_tlab_pair ? EVENT_ALLOC : NULL;
    case ROLE_DATADOG_CPU:
        return raw || chunk->leaves_cpu_to_jdk ? NULL : EVENT_CPU;
    case ROLE_DATADOG_WALL:
        return raw ? NULL : EVENT_WALL;
    case ROLE_OBJECT_COUNT: /* While both types are on, a JVM writes each count as both. */
        return role_is_on(chunk, ROLE_OBJECT_COUNT_AFTER_GC) ? NULL : EVENT_HEAP;
    default:
        return rules[role].event;
    }
}

bool jfr_chunk_samples_cpu(const struct jfr_chunk *chunk)
{
    return chunk->types.from_jdk && (role_is_on(chunk, ROLE_EXECUTION) || role_is_on(chunk, ROLE_CPU_TIME));
}

static void add_limits_of_type(const struct jfr_chunk *chunk, const struct jfr_event_type *type,
                               struct recording_settings *settings)
{
    const struct type_settings *own = jfr_settings_of_type(&chunk->settings, type->plan.type->name);

    for (size_t i = 0; i < THRESHOLD_EVENT_COUNT; i++) {
        if (strcmp(rules[type->role].event, threshold_events[i]) != 0)
            continue;
        int64_t threshold_ns = chunk->types.from_jdk && own ? own->threshold_ns : chunk->settings.profiler_lock_ns;
        settings->thresholds_ns[i] = MAX(settings->thresholds_ns[i], threshold_ns);
        if (own && own->most_per_second)
            settings->most_per_second[i] = own->most_per_second;
    }
}

struct recording_settings jfr_recording_settings(const struct jfr_chunk *chunk, int64_t from_ns, int64_t to_ns)
{
    struct recording_settings settings = {
        .samples_thread_time =
            chunk->types.from_jdk && role_is_on(chunk, ROLE_EXECUTION) &&
            (jfr_event_of(chunk, ROLE_EXECUTION, "", from_ns) || jfr_event_of(chunk, ROLE_EXECUTION, "", to_ns)),
    };

    for (enum jfr_role role = ROLE_LOCK; role <= ROLE_PINNED; role++)
        if (role_is_on(chunk, role))
            add_limits_of_type(chunk, jfr_event_type_of(&chunk->types, role), &settings);
    return settings;
}
