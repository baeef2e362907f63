/* decoders/snapshot.h: a profile that was taken in one piece, as against a recording of timed events. */
#pragma once

#include "core/profile.h"

struct snapshot {
    struct profile profile; /* Its windows have no times until snapshot_place(). */
    int64_t end_ms;         /* As the producer states it, or 0. */
    int64_t duration_ms;    /* 0 for an instant. */
    int64_t period;         /* In the producer's unit. */
    ARRAY(uint64_t) mapping_hashes;
    /* Of the few mappings that stay as they are while a process lives. */
    uint64_t process_hash;
    bool has_random_addresses; /* So no other process has that hash. */
    bool counts_are_estimates; /* From the mean size of the objects. Such a counter can fall while its bytes grow. */
    bool is_placed;            /* Another Stackwell has given its windows their times. */
    bool skipped_gauges;       /* The producer had subtracted one state from another, which leaves no state. */
};

/* Gives every window its times. A gauge stands for the time since `previous_ms`. */
void snapshot_place(struct snapshot *snapshot, int64_t end_ms, int64_t previous_ms);
