/* decoders/jfr/state.h: what the parts of the JFR decoder share. Private to this folder. */
#pragma once

#include <math.h>
#include <xxhash.h>

#include "core/times.h"
#include "decoders/jfr/chunk.h"
#include "decoders/jfr/settings.h"
#include "decoders/jfr/stacks.h"

#define WINDOW_NS (JFR_WINDOW_MS * NS_PER_MS)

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

/* What lasts from one read of a chunk to the next. */
struct jfr_chunk {
    const struct decode_options *options;
    struct arena arena, metadata_arena;
    uint64_t consumed, metadata_offset;
    XXH3_state_t *hash;
    struct jfr_metadata metadata;
    struct jfr_pools pools;
    struct jfr_event_types types;
    struct jfr_settings settings;
    TABLE(uint64_t) started_threads; /* Those that began while the recording ran. */
    struct jfr_pass *prepared;       /* NULL unless jfr_chunk_prepare() has left one. */
};

/* What events have in common, apart from their stacks. */
struct group_key {
    uint64_t thread, variant;
    uint32_t window; /* It ends at `window` * WINDOW_NS. */
    uint32_t type;   /* An index into the chunk's event types. */
};

struct group {
    struct group_key key;
    int64_t first_ns, last_ns;
};

struct tally_key {
    uint64_t stack, group;
};

/* Events that differ only in their exact time and amount, added up while they still have keys for names. */
struct tally {
    struct tally_key key;
    int64_t count;
    int64_t amount; /* Their weight if the type has one, else their duration in nanoseconds. */
};

struct first_weight {
    uint64_t thread;
    uint32_t tally;
    int64_t weight;
};

struct setting_event {
    struct jfr_value value;
    int64_t time_ns;
};

/* One read of a chunk. */
struct jfr_pass {
    struct jfr_chunk *chunk;
    const struct jfr_header *header;
    struct arena scratch;
    int64_t start_ns; /* The header's, shifted. */
    int64_t after_ns; /* Only later events count. */
    double ns_per_tick;
    uint64_t thread_mask; /* All ones to split by thread, else 0. */

    TABLE(struct group) groups;
    TABLE(struct tally) tallies;
    uint32_t *recent_tallies; /* By a cheap hash, with no second try: a guess that spares most look-ups. */
    ARRAY(struct first_weight) first_weights;
    ARRAY(struct setting_event) setting_events;
    int64_t lost_samples, lost_bytes;
    struct jfr_names names;
};

/* Takes in every event from `chunk->consumed` up to `until`. */
bool jfr_pass_scan(struct jfr_pass *pass, const struct byte_source *source, uint64_t until, struct error *err);
/* Once the settings that the chunk inherits are known. */
bool jfr_pass_apply_settings(struct jfr_pass *pass, struct error *err);
/* Names the tallies, and makes windows of them and of the time from `observed_from_ns` to the end of the chunk. */
bool jfr_pass_emit(struct jfr_pass *pass, int64_t observed_from_ns, struct profile *profile, struct jfr_result *result,
                   struct error *err);
/* Whether the recording has events of this type, or had the type enabled. `type` may be NULL. */
bool jfr_type_is_on(const struct jfr_chunk *chunk, const struct jfr_event_type *type);
/* The event that a type's samples go to by default, or NULL. `state` is the name of the thread's. */
const char *jfr_event_of(const struct jfr_chunk *chunk, enum jfr_role role, const char *state);

/* Limited to what leaves room for sums. */
static inline int64_t jfr_span_ns(const struct jfr_pass *pass, const struct jfr_field *field, uint64_t value)
{
    double ns =
        (double)(int64_t)value * (field && !field->counts_ticks ? (double)field->ns_per_unit : pass->ns_per_tick);

    return __builtin_expect(fabs(ns) < 0x1p60, 1) ? (int64_t)ns : (int64_t)copysign(0x1p60, ns);
}
