/* decoders/snapshot.h: what every decoder but JFR's returns. A snapshot is a profile that was taken in one piece,
 * unlike a recording, whose events each have a time. All that it points to lives in the arena that was given to the
 * decoder. */
#pragma once

#include "core/profile.h"

/* A profile that states a longer duration than this is read as if it stated none. */
#define SNAPSHOT_LONGEST_DURATION_NS (366 * DAY_MS * NS_PER_MS)

struct snapshot {
    struct profile profile; /* Unless `has_times` is set, its windows have none until snapshot_place(). */
    /* It is the time that the producer states plus the duration, or 0. ingest/kinds.h corrects that for producers that
     * state their end. */
    int64_t end_ms;
    int64_t duration_ms; /* It is 0 for a snapshot of one instant. */
    int64_t period;      /* It is the sampling period, in the producer's unit. */
    /* These tell whether two snapshots come from the same run of a process. */
    ARRAY(uint64_t) mapping_hashes;
    uint64_t process_hash; /* It is a hash of the mappings that stay the same while a process lives. */
    /* It is where the vDSO lies if the address layout is randomized, so that no other process has it there, or 0. */
    uint64_t random_address;
    /* The counts were estimated from the mean size of the objects. Such a count can fall while its bytes grow. */
    bool counts_are_estimates;
    bool is_placed; /* Another Stackwell has forwarded the profile, and its windows have their times already. */
    /* The decoder has given times to the windows of deltas, as OTLP samples may have timestamps. Those windows end no
     * later than `end_ms`. */
    bool has_times;
    /* A snapshot that is one part of an input has no bytes of its own to hash, so this hash of its content identifies
     * it. */
    uint64_t digest;
    bool has_id; /* The digest covers an id that the producer has given to this one profile. */
    /* These are evidence for ingest/kinds.h. */
    bool may_have_levels;    /* In this format, a column that Stackwell does not know can be a level. */
    bool holds_older_memory; /* Some stack holds more memory than the profile says that it has allocated. */
    /* ingest/kinds.h sets these if it leaves the gauges out. The event is a constant, or NULL if it is unknown. */
    bool skipped_gauges;
    const char *skipped_event;
    const char *warning; /* It says how the decoder read an input that could mean several things, or is NULL. */
};

/* Adds to the snapshot's warning, unless that says the same already. `text` must outlive the snapshot. */
void snapshot_warn(struct snapshot *snapshot, const char *text);
/* Gives every window its times, so that it ends at `end_ms`. A gauge stands for the time since `previous_ms`. A
 * forwarded snapshot that already ends then is left as it is, and windows with times of their own are moved together.
 */
void snapshot_place(struct snapshot *snapshot, int64_t end_ms, int64_t previous_ms);

/* An OTLP request has profiles of many services and times. Such an input is split into parts, each of which is one
 * snapshot, and succeeds or fails by itself. A part is valid only while a sink has it. */
struct snapshot_part {
    /* Works as a format's `decode` does. Even if it fails, the origin of the snapshot's profile is set. */
    bool (*decode)(struct snapshot_part *part, struct arena *arena, struct snapshot *snapshot, struct error *err);
    size_t profile_count; /* The part has this many of the producer's profiles. */
};

/* Either function ends the input by failing. */
struct part_sink {
    bool (*take)(struct part_sink *sink, struct snapshot_part *part, struct error *err);
    /* Unless it is NULL, this is told how many profiles come next, before it gets any of them. */
    bool (*expect)(struct part_sink *sink, size_t profile_count, struct error *err);
};
