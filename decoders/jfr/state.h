/* decoders/jfr/state.h: what the parts of the JFR decoder share. Private to this folder. */
#pragma once

#include <math.h>
#include <xxhash.h>

#include "core/times.h"
#include "decoders/jfr/chunk.h"
#include "decoders/jfr/event_types.h"
#include "decoders/jfr/stacks.h"
#include "decoders/jfr/settings.h"

#define WINDOW_NS (JFR_WINDOW_MS * NS_PER_MS)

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
/* The event that a type's samples go to by default, or NULL. `state` is the name of the thread's. */
const char *jfr_event_of(const struct jfr_chunk *chunk, enum jfr_role role, const char *state);

/* Limited to what leaves room for sums. */
static inline int64_t jfr_span_ns(const struct jfr_pass *pass, const struct jfr_field *field, uint64_t value)
{
    double ns =
        (double)(int64_t)value * (field && !field->counts_ticks ? (double)field->ns_per_unit : pass->ns_per_tick);

    return __builtin_expect(fabs(ns) < 0x1p60, 1) ? (int64_t)ns : (int64_t)copysign(0x1p60, ns);
}
