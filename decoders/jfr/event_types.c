#include "decoders/jfr/event_types.h"

static const struct rule {
    const char *type_name;
    const char *fields[JFR_PLAN_SLOTS]; /* Besides the times, thread and stack that all events have. */
} rules[ROLE_COUNT] = {
    [ROLE_EXECUTION] = {"jdk.ExecutionSample", {[SLOT_VARIANT] = "state"}},
    [ROLE_CPU_TIME] = {"jdk.CPUTimeSample", {[SLOT_VARIANT] = "samplingPeriod"}},
    [ROLE_WALL] = {"profiler.WallClockSample", {[SLOT_WEIGHT] = "samples", [SLOT_DURATION] = "timeSpan"}},
    [ROLE_NEW_TLAB] = {"jdk.ObjectAllocationInNewTLAB",
                       {[SLOT_WEIGHT] = "tlabSize", [SLOT_SPARE_WEIGHT] = "allocationSize"}},
    [ROLE_OUTSIDE_TLAB] = {"jdk.ObjectAllocationOutsideTLAB", {[SLOT_WEIGHT] = "allocationSize"}},
    [ROLE_ALLOCATION_SAMPLE] = {"jdk.ObjectAllocationSample", {[SLOT_WEIGHT] = "weight"}},
    [ROLE_LOCK] = {"jdk.JavaMonitorEnter", {0}},
    [ROLE_PARK] = {"jdk.ThreadPark", {0}},
    [ROLE_SETTING] = {"jdk.ActiveSetting", {0}},
    [ROLE_THREAD_START] = {"jdk.ThreadStart", {[SLOT_THREAD] = "thread", [SLOT_PARENT_THREAD] = "parentThread"}},
    [ROLE_SAMPLES_LOST] = {"jdk.CPUTimeSamplesLost", {[SLOT_WEIGHT] = "lostSamples"}},
    [ROLE_DATA_LOSS] = {"jdk.DataLoss", {[SLOT_WEIGHT] = "amount"}},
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

void jfr_event_types_bind(struct jfr_event_types *types, const struct jfr_metadata *metadata,
                          const struct decode_options *options, struct arena *arena, struct arena *metadata_arena)
{
    static const struct jfr_type vanished = {.name = ""};

    memset(types->direct, 0xff, sizeof types->direct);
    memset(types->by_role, 0xff, sizeof types->by_role);
    for (size_t i = 0; i < types->table.count; i++) {
        struct jfr_event_type *old = &types->table.items[i];
        *old = (struct jfr_event_type){.id = old->id, .count = old->count, .plan.type = &vanished};
    }
    types->from_jdk = jfr_type_by_name(metadata, "jdk.GarbageCollection");

    for (size_t i = 0; i < metadata->types.count; i++) {
        const struct jfr_type *type = &metadata->types.items[i];
        uint32_t index = table_intern(arena, &types->table, &type->id);
        if (index == NO_ID)
            return;
        struct jfr_event_type *bound = &types->table.items[index];
        bound->role = find_role(type->name);
        bound->is_extra = string_list_has(options->extra_events, type->name) && jfr_field_by_name(type, "stackTrace");
        bound->gives_samples = bound->is_extra || (bound->role >= ROLE_EXECUTION && bound->role <= ROLE_PARK);
        bound->plan = bound->role || bound->is_extra ? make_plan(type, bound->role, metadata_arena)
                                                     : (struct jfr_plan){.type = type};
        if (bound->role)
            types->by_role[bound->role] = index;
        if (type->id < JFR_DIRECT_TYPE_IDS)
            types->direct[type->id] = index;
    }
}
