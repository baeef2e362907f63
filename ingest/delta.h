/* ingest/delta.h: turns counters that run for the life of a process into what happened between two snapshots. */
#pragma once

#include "core/times.h"
#include "decoders/snapshot.h"

struct counter {
    uint64_t row_hash;
    int64_t count, value;
};

/* What the next snapshot is compared with. Stacks are kept only as hashes. All zeros means that there is none. */
struct baseline {
    struct arena arena;
    bool exists, counts_are_estimates;
    int64_t end_ms, period;
    TABLE(uint64_t) mapping_hashes;
    TABLE(struct counter) counters;
};

/* `snapshot` is normalized and placed. The caller owns `baseline` until baseline_release(), also on failure. */
bool baseline_take(struct baseline *baseline, const struct snapshot *snapshot, struct error *err);
void baseline_release(struct baseline *baseline);
/* Why `current` cannot come from the process and counters that gave `previous`, or NULL if it can. */
const char *baseline_reset_cause(const struct baseline *previous, const struct baseline *current);

/* Makes the cumulative windows of `snapshot` deltas since `previous`, or removes them if that does not exist. */
bool delta_apply(struct snapshot *snapshot, const struct baseline *previous, struct error *err);

/* When the snapshot ends by its own account, or `otherwise_ms` if it gives no time that can be believed. */
static inline int64_t snapshot_own_end_ms(const struct snapshot *snapshot, int64_t otherwise_ms)
{
    return time_is_plausible(snapshot->end_ms, time_now_ms()) ? snapshot->end_ms : otherwise_ms;
}
