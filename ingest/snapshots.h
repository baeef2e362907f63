/* ingest/snapshots.h: the stages that a snapshot goes through in ingest(), in the order in which they run. A snapshot
 * is a profile that was taken in one piece, such as a pprof file. This header is private to ingest/. */
#pragma once

#include "ingest/content.h"
#include "ingest/ingest.h"

/* Decodes `content` and decides its time. If that succeeds, `input->decoded` is set until snapshots_store(). */
bool snapshots_decode(struct feed *feed, struct input *input, const struct content *content);
/* If the counters of an input show that its process has restarted, this records a gap and forgets the old counters. */
void snapshots_detect_restart(struct feed *feed, struct input *inputs, size_t count);
/* Looks the addresses of a scrape up in the symbol cache. Returns whether a resolver should be asked about any. */
bool snapshots_look_up_symbols(struct feed *feed, struct input *inputs, size_t count);
/* Subtracts the previous counters, symbolizes, drops what is stored already, and commits. It frees `input->decoded`. */
bool snapshots_store(struct feed *feed, struct input *input);

/* One part of an input, which is ready to be committed together with others. */
struct decoded_part {
    const struct snapshot *snapshot; /* After a failure it has only its origin, or is NULL. */
    struct batch *batch;
    size_t bytes; /* It takes this much memory. */
};

/* Takes a part through all stages but the commit, and moves it by `shift_ms`. Its counters stay as they are. Each part
 * needs an `input` of its own, and a call of snapshots_release() if that then has `decoded`. */
bool snapshots_decode_part(struct feed *feed, struct input *input, struct snapshot_part *part, int64_t shift_ms,
                           struct decoded_part *result);
void snapshots_release(struct input *input);

/* When the snapshot ends by its own account, or `otherwise_ms` if it gives no plausible time. */
int64_t snapshot_own_end_ms(const struct snapshot *snapshot, int64_t otherwise_ms);
