/* decoders/jfr/event_types.h: the event types of one chunk, bound to what the decoder does with each. */
#pragma once

#include "decoders/jfr/plan.h"
#include "decoders/options.h"

enum jfr_role {
    ROLE_NONE,
    /* Those that give samples. */
    ROLE_EXECUTION,
    ROLE_CPU_TIME,
    ROLE_WALL,
    ROLE_NEW_TLAB,
    ROLE_OUTSIDE_TLAB,
    ROLE_ALLOCATION_SAMPLE,
    ROLE_LOCK,
    ROLE_PARK,
    /* Those that say something about the samples. */
    ROLE_SETTING,
    ROLE_THREAD_START,
    ROLE_SAMPLES_LOST,
    ROLE_DATA_LOSS,
    ROLE_COUNT,
};

enum jfr_slot {
    SLOT_START,
    SLOT_DURATION,
    SLOT_THREAD,
    SLOT_STACK,
    SLOT_WEIGHT,
    SLOT_SPARE_WEIGHT, /* Counts if the weight is 0. */
    SLOT_VARIANT,      /* Events that differ in it are not added up before their meaning is known. */
    SLOT_PARENT_THREAD,
};

/* Successive events of one type that fall into the same group. It lasts no longer than a pass. */
struct jfr_run {
    uint64_t first_tick, last_tick;
    uint64_t tick_count; /* From the first, in which an event can join. 0 if there is no run. */
    uint64_t thread, variant;
    uint32_t group;
};

struct jfr_event_type {
    uint64_t id;
    int64_t count; /* Of its events in the chunk so far. */
    enum jfr_role role;
    bool is_extra; /* Asked for by name. */
    bool gives_samples;
    struct jfr_run run;
    struct jfr_slots slots; /* Of the event that is being read. */
    struct jfr_plan plan;   /* Its `type` is always set; it has steps only if the events are read. */
};

/* Ids below this are found without a hash. The JVM's own types are. */
#define JFR_DIRECT_TYPE_IDS 512

struct jfr_event_types {
    TABLE(struct jfr_event_type) table;
    uint32_t direct[JFR_DIRECT_TYPE_IDS];
    uint32_t by_role[ROLE_COUNT];
    bool from_jdk; /* And not from async-profiler or the like. */
};

/* Call it again when the metadata is replaced; the counts stay. The plans live in `metadata_arena`. */
void jfr_event_types_bind(struct jfr_event_types *types, const struct jfr_metadata *metadata,
                          const struct decode_options *options, struct arena *arena, struct arena *metadata_arena);

/* An index into `table`, or NO_ID. */
static inline uint32_t jfr_event_types_find(const struct jfr_event_types *types, uint64_t id)
{
    return id < JFR_DIRECT_TYPE_IDS ? types->direct[id] : table_find(&types->table, &id);
}

/* NULL if the chunk has no such type. */
static inline const struct jfr_event_type *jfr_event_type_of(const struct jfr_event_types *types, enum jfr_role role)
{
    return types->by_role[role] == NO_ID ? NULL : &types->table.items[types->by_role[role]];
}
