/* decoders/jfr/state.h: the state of a chunk's reader and of one pass, which the steps of a pass share. It is private
 * to this folder. chunk.c describes how the steps work together. */
#pragma once

#include <math.h>
#include <xxhash.h>

#include "core/metrics.h"
#include "decoders/jfr/attributes.h"
#include "decoders/jfr/chunk.h"
#include "decoders/jfr/settings.h"
#include "decoders/jfr/stacks.h"

#define WINDOW_NS (JFR_WINDOW_MS * NS_PER_MS)

/* These two type ids are the same in every chunk. All others are declared by the metadata. */
enum { TYPE_METADATA, TYPE_CHECKPOINT };

/* What the events of a JFR type mean to the decoder. The code relies on the order of the four groups, and on the waits
 * being the roles from ROLE_LOCK to ROLE_PINNED. */
enum jfr_role {
    ROLE_NONE,
    /* Events with these roles become samples of a delta. */
    ROLE_EXECUTION,
    ROLE_CPU_TIME,
    ROLE_WALL,
    ROLE_NEW_TLAB,
    ROLE_OUTSIDE_TLAB,
    ROLE_ALLOCATION_SAMPLE,
    ROLE_LOCK,
    ROLE_PARK,
    ROLE_SOCKET_READ,
    ROLE_SOCKET_WRITE,
    ROLE_FILE_READ,
    ROLE_FILE_WRITE,
    ROLE_SLEEP,
    ROLE_WAIT,
    ROLE_PINNED,
    ROLE_MALLOC,
    ROLE_DATADOG_CPU,
    ROLE_DATADOG_WALL,
    /* Events with these roles become samples of a gauge. Those that have the same time are one snapshot. */
    ROLE_LIVE_OBJECT,
    ROLE_OBJECT_COUNT,
    ROLE_OBJECT_COUNT_AFTER_GC,
    ROLE_OLD_OBJECT,
    /* Events with these roles are auxiliary: they say something about the samples. */
    ROLE_SETTING,
    ROLE_THREAD_START,
    ROLE_THREAD_ALLOCATED,
    ROLE_RECORDING,
    ROLE_SAMPLES_LOST,
    ROLE_DATA_LOSS,
    ROLE_JVM,
    ROLE_PROCESSORS,
    /* Events with these roles become metrics. */
    ROLE_CPU_LOAD,
    ROLE_GC_PAUSE,
    ROLE_GC_CPU,
    ROLE_HEAP_SUMMARY,
    ROLE_RESIDENT_SIZE,
    ROLE_THROTTLING,
    ROLE_COUNT,
};

static inline bool role_is_gauge(enum jfr_role role)
{
    return role >= ROLE_LIVE_OBJECT && role < ROLE_SETTING;
}

/* Where the plan of an event type puts the fields that it reads. A slot whose field the type lacks stays 0. */
enum jfr_slot {
    SLOT_START, /* It is in ticks of the chunk's clock. */
    SLOT_DURATION,
    SLOT_THREAD,
    SLOT_STACK,
    SLOT_WEIGHT,
    SLOT_FALLBACK_WEIGHT, /* It counts if the weight is 0. Some roles keep a second number here. */
    /* Events that differ in this field, such as a thread's state, are kept apart until its meaning is known. */
    SLOT_VARIANT,
    SLOT_PARENT_THREAD,
    SLOT_CLASS, /* It becomes the attribute "class". */
};

/* A run is a series of events of one type that fall into the same group. The next event can join it after a few
 * comparisons, with no conversion of its time and no look-up. A run ends with its pass at the latest. */
struct jfr_run {
    uint64_t first_tick, last_tick;
    uint64_t tick_count; /* An event can join if it starts within this many ticks of the first. 0 means no run. */
    uint64_t thread, variant;
    uint32_t group;
};

struct jfr_event_type {
    uint64_t id;   /* It is the type's id in the chunk, and the key of the table. */
    int64_t count; /* The reader has passed this many events of the type. */
    enum jfr_role role;
    bool is_extra; /* The options' `extra_events` ask for the type by name. */
    bool gives_samples;
    bool is_plain; /* It gives samples, and no correction has to see each of them. The scan's fast path is for these. */
    /* The id of the details (attributes.h) of the event that is being read, or 0 if the type has none. */
    uint32_t details;
    struct jfr_run run;
    struct jfr_slots slots; /* They hold the fields of the event that is being read. */
    struct jfr_plan plan;   /* Its `type` is always set; it has steps only if the events are read. */
    struct jfr_attribute_plan attribute_plan;
};

/* A type with an id below this is found without a hash. The JVM's built-in types have such ids. */
#define JFR_DIRECT_TYPE_IDS 512

struct jfr_event_types {
    TABLE(struct jfr_event_type) table;
    /* These two hold indexes into `table`, or NO_ID. */
    uint32_t direct[JFR_DIRECT_TYPE_IDS];
    uint32_t by_role[ROLE_COUNT];
    bool from_jdk; /* The JDK's own recorder wrote the chunk, and not a profiler such as async-profiler. */
};

/* Gives each type of `metadata` its role and its plan. Call it again when the metadata is replaced: the counts and the
 * indexes stay. The table lives in `arena`, and the plans in `metadata_arena`. */
void jfr_event_types_bind(struct jfr_event_types *types, const struct jfr_metadata *metadata,
                          const struct decode_options *options, struct arena *arena, struct arena *metadata_arena);

/* Returns an index into `types->table`, or NO_ID. */
static inline uint32_t jfr_event_types_find(const struct jfr_event_types *types, uint64_t id)
{
    return id < JFR_DIRECT_TYPE_IDS ? types->direct[id] : table_find(&types->table, &id);
}

/* Returns NULL if the chunk has no type with this role. */
static inline const struct jfr_event_type *jfr_event_type_of(const struct jfr_event_types *types, enum jfr_role role)
{
    return types->by_role[role] == NO_ID ? NULL : &types->table.items[types->by_role[role]];
}

/* The bytes that a thread had allocated in its life, when the chunk first said so. */
struct allocated_total {
    uint64_t thread;
    int64_t tick, bytes;
};

/* A first allocation sample that a survey has found to be inflated. The part that counts the sample caps it. */
struct inflated_sample {
    uint64_t thread;
    int64_t tick;
    bool is_pending; /* No part has counted it yet. */
};

/* The count of the heap's objects that one garbage collection made. */
struct heap_census {
    uint64_t gc_id;
    int64_t time_ns; /* The time of its first event, by the chunk's own clock. */
};

/* Which calls a reader has had. It serves only to assert the order that chunk.h prescribes. */
enum jfr_phase { PHASE_NEW, PHASE_PREPARED, PHASE_INHERITED, PHASE_READ, PHASE_FAILED };

/* The reader: all that lasts from one pass over a chunk to the next. */
struct jfr_chunk {
    enum jfr_phase phase;
    bool has_carry; /* The reader was opened with a carry. */
    const struct decode_options *options;
    struct arena arena;
    struct arena metadata_arena; /* It is released whenever the metadata is replaced. */
    uint64_t consumed;           /* The events before this offset in the chunk have been counted or skipped. */
    uint64_t surveyed;           /* The constants and settings before this one are known. It is at least `consumed`. */
    struct jfr_header header;    /* The latest pass had this header. */
    uint64_t metadata_offset;    /* `metadata` was loaded from this offset in the chunk. It is 0 at first. */
    XXH3_state_t *hash;          /* It covers the bytes up to `consumed`. */
    struct jfr_metadata metadata;
    struct jfr_pools pools;
    struct jfr_event_types types;
    struct jfr_settings settings;
    bool is_read_whole;         /* The chunk is finished, and one pass has read all of it. */
    int64_t recording_start_ms; /* The newest of the JVM's recordings began then. It is 0 if the chunk does not say. */
    int64_t jvm_start_ms, jvm_pid; /* They are 0 if the chunk does not say. */
    int64_t processor_count;       /* It is 0 if the chunk does not say. */
    bool leaves_cpu_to_jdk;        /* jfr_read's `jdk_sampled_until_ns` covers the chunk. */
    /* These have each reading that the reader has seen, whether it counts or not. */
    ARRAY(struct jfr_reading) readings[READING_TYPE_COUNT];
    TABLE(struct heap_census) censuses;
    TABLE(struct allocated_total) allocated_totals;
    TABLE(struct inflated_sample) inflated_samples;
    struct jfr_pass *prepared; /* It is the pass that jfr_chunk_prepare() has begun, or NULL. */
};

/* A group is the events that have the same type, window, thread and variant. Their stacks may differ. */
struct group_key {
    uint64_t thread, variant;
    int64_t window; /* The window ends at `window` * WINDOW_NS after the epoch. */
    uint32_t type;  /* It is an index into the chunk's event types. */
    /* The CPU-time sampler was on when the events ended. Only a repeated scan knows that, and sets this. */
    uint32_t is_cpu_timed;
};

struct group {
    struct group_key key;
    int64_t first_ns, last_ns; /* The first and the last of its events ended at these times. */
};

struct tally_key {
    uint64_t stack, class;
    uint32_t group, details;
};

/* A tally is the sum of the events of one group that have the same stack, class and details. */
struct tally {
    struct tally_key key;
    int64_t count;
    int64_t amount; /* It is their weight if the type has one, or else their duration in nanoseconds. */
};

/* A thread's earliest allocation sample in a pass. Part of it may be subtracted from its tally again. */
struct first_weight {
    uint64_t thread;
    int64_t tick, weight;
    uint32_t tally; /* It is NO_ID if the sample does not count. */
};

/* An event of a metric that counts. */
struct metric_event {
    enum jfr_role role;
    int64_t start_ns, end_ns;
    int64_t value;
    double share;     /* For jdk.CPULoad, this takes the place of the value. */
    uint64_t variant; /* For jdk.GCHeapSummary, this is the key that says whether it is from before or after a GC. */
};

/* A copy of a jdk.ActiveSetting event, which waits for the end of the scan. */
struct setting_event {
    struct jfr_value value;
    int64_t time_ns;
    size_t position; /* It keeps events of the same time in the order of the file. */
};

/* What a pass does with the bytes that it scans. */
enum pass_kind {
    PASS_WHOLE,  /* It learns the constants and settings, and counts the events. */
    PASS_SURVEY, /* It only learns. */
    PASS_PART,   /* It only counts, in bytes that a survey has passed. */
};

/* One read or skip of a chunk. Its tables and arrays live in `scratch`. */
struct jfr_pass {
    struct jfr_chunk *chunk;
    enum pass_kind kind;
    const struct byte_source *source;
    const struct jfr_header *header;
    struct arena scratch;
    int64_t start_ns; /* Events are timed as if the chunk began then. */
    int64_t after_ns; /* Only events that end later count. */
    double ns_per_tick;
    uint64_t thread_mask;  /* It is all ones to split by thread, or 0 to give all events the same thread. */
    uint64_t first_offset; /* The pass starts at this offset in the chunk. */
    uint64_t offset;       /* It has scanned up to this one. */
    const uint8_t *block;  /* During a scan, this is a copy of the bytes from `offset` on. */
    bool is_repeated;      /* The bytes are being scanned for the second time, and only samples are of interest. */

    int64_t wall_period_ns;    /* It is the interval of async-profiler's wall clock, as known before the scan. */
    bool has_used_wall_period; /* A batch states no span, so it was spread by that interval. */
    int64_t batch_splits;

    TABLE(struct group) groups;
    TABLE(struct tally) tallies;
    uint32_t *recent_tallies; /* It is a direct-mapped cache of `tallies`, which saves most look-ups. */
    TABLE(struct first_weight) first_weights;
    ARRAY(uint64_t) started_threads;
    ARRAY(struct setting_event) setting_events;
    ARRAY(struct metric_event) metric_events;
    int64_t lost_samples, lost_bytes, capped_threads, capped_bytes;
    struct jfr_stacks stacks;
    struct jfr_attributes attributes;
};

/* Scans every event from `pass->offset` up to `until`, and advances the offset. A part stops earlier once it is full.
 * The bytes are added to the chunk's hash if their events count. */
bool jfr_pass_scan(struct jfr_pass *pass, uint64_t until, struct error *err);
/* Resolves the stacks of the tallies from `first` on. The results are cached, so jfr_pass_emit() only looks them up. */
void jfr_pass_resolve_stacks(struct jfr_pass *pass, size_t first);
/* Adds the bytes of a chunk from offset `from` up to `until` to `hash`. */
bool jfr_hash_add(XXH3_state_t *hash, const struct byte_source *source, const struct jfr_header *header, uint64_t from,
                  uint64_t until, struct error *err);
/* Applies the setting events that the scan has found. The reader must have its carry by then. */
bool jfr_pass_apply_settings(struct jfr_pass *pass, struct error *err);
/* Makes the tallies anew if the settings, once applied, show that the scan has put events into the wrong groups. */
bool jfr_pass_rescan_if_needed(struct jfr_pass *pass, struct error *err);
/* Corrects the tallies for inflated first allocation samples, and remembers the threads for later passes. */
void jfr_pass_cap_first_weights(struct jfr_pass *pass);
/* Turns the tallies into samples of `profile`. Its windows also record that the time from `observed_from_ns` to the end
 * of the chunk was observed. */
bool jfr_pass_emit(struct jfr_pass *pass, int64_t observed_from_ns, struct profile *profile, struct jfr_result *result,
                   struct error *err);
/* Adds the metrics of the pass to `profile`, and the settings for the time that was `observed`. It is a step of
 * jfr_pass_emit(). */
void jfr_pass_emit_metrics(struct jfr_pass *pass, struct time_range observed, struct profile *profile);
/* Returns the latest reading of a type before `time_ns`, which is a time of the pass, or NULL if there is none. The
 * result has its time by the chunk's own clock, which jfr_pass_time_ns() converts. Call jfr_chunk_sort_readings()
 * first. */
const struct jfr_reading *jfr_reading_before(const struct jfr_pass *pass, enum reading_type type, int64_t time_ns);
void jfr_chunk_sort_readings(struct jfr_chunk *chunk);
/* Sets the readings that the carry passes on. */
void jfr_chunk_readings_to_carry(const struct jfr_chunk *chunk, struct carried_readings carried[READING_TYPE_COUNT]);
/* Returns what the recording's settings were between two times, as far as reports need to know. */
struct recording_settings jfr_recording_settings(const struct jfr_chunk *chunk, int64_t from_ns, int64_t to_ns);
/* Whether the recording has events of this type, or had the type enabled. `type` may be NULL. */
bool jfr_type_is_on(const struct jfr_chunk *chunk, const struct jfr_event_type *type);
/* Whether the JDK wrote the chunk, with either of its samplers on. */
bool jfr_chunk_samples_cpu(const struct jfr_chunk *chunk);
/* Whether the JDK's CPU-time sampler was running at that time, and so takes the place of jdk.ExecutionSample. */
bool jfr_is_cpu_timed(const struct jfr_chunk *chunk, int64_t time_ns);
/* Returns the event that samples with this role count as by default, or NULL if they are left out. `state` is the name
 * of the sampled thread's state, and `time_ns` is when the samples were taken. */
const char *jfr_event_of(const struct jfr_chunk *chunk, enum jfr_role role, const char *state, int64_t time_ns);

/* The following functions, up to jfr_census_time_ns(), are called during the scan, and are about the event of `type`
 * that has just been read. */

/* Returns when the event ended. A time far outside the chunk is moved to the chunk's edge. */
int64_t jfr_end_time_ns(const struct jfr_pass *pass, const struct jfr_event_type *type, int64_t duration_ns);
/* Adds a part of the event to a tally in the window of `last_ns`. Returns false if memory runs out. */
bool jfr_add_span(struct jfr_pass *pass, const struct jfr_event_type *type, int64_t first_ns, int64_t last_ns,
                  int64_t count, int64_t amount);
/* Tallies a wall-clock event that stands for at least two samples. */
void jfr_spread_batch(struct jfr_pass *pass, const struct jfr_event_type *type, int64_t stated_span_ns);
/* These keep what jfr_pass_cap_first_weights() needs of an allocation sample and of a thread's statistics. */
void jfr_note_allocation_sample(struct jfr_pass *pass, const struct jfr_event_type *type, uint32_t tally,
                                int64_t weight);
void jfr_note_allocated_total(struct jfr_chunk *chunk, const struct jfr_event_type *type);
/* Keeps what jfr_pass_emit_metrics() needs of an event whose fields are in `body`. */
void jfr_note_metric(struct jfr_pass *pass, const struct jfr_event_type *type, struct bytes body, int64_t duration_ns);
/* Keeps a reading for jfr_reading_before(). */
void jfr_note_reading(struct jfr_pass *pass, enum reading_type type, int64_t time_ns, int64_t value);
/* Returns the time of the census that an event with this time belongs to. JDK 17 reads the clock anew for each class,
 * so only the id of the collection shows which events belong together. */
int64_t jfr_census_time_ns(struct jfr_pass *pass, uint64_t gc_id, int64_t time_ns);

/* Converts the time of a reading from the chunk's own clock to that of the pass. */
static inline int64_t jfr_pass_time_ns(const struct jfr_pass *pass, const struct jfr_reading *reading)
{
    return clamp_to_int64((int128_t)reading->time_ns - pass->header->start_ns + pass->start_ns);
}

static inline enum reading_type reading_type_of_gauge(enum jfr_role role)
{
    return role == ROLE_OLD_OBJECT ? READING_OLD_OBJECTS : READING_HEAP;
}

/* Converts a time span from the unit of `field`, or from ticks if that is NULL. The result is clamped to 2^60, so that
 * adding a few of them to a time cannot overflow. */
static inline int64_t jfr_span_ns(const struct jfr_pass *pass, const struct jfr_field *field, uint64_t value)
{
    double ns =
        (double)(int64_t)value * (field && !field->counts_ticks ? (double)field->ns_per_unit : pass->ns_per_tick);

    return __builtin_expect(fabs(ns) < 0x1p60, 1) ? (int64_t)ns : (int64_t)copysign(0x1p60, ns);
}
