/* storage/unsymbolized.h: the queue of segments that have frames without symbols, for deferred symbolization. Call
 * these in a store task.
 *
 * The caller claims a segment in one task, looks up symbols outside any task, and then rewrites or postpones the
 * segment in another. */
#pragma once

#include "storage/rewriting.h"

struct unsymbolized_segment {
    struct segment_entry entry; /* Its id is 0 if no segment was claimed. */
    const char *instance;       /* This is some instance of the segment's service. */
    int64_t since_ms;           /* The segment has had unsymbolized frames since this time. */
    int64_t claimed_ms;         /* The claim ends at this time, and the segment is then due again. */
    struct profile stacks;      /* This has the segment's frames, but no nodes or windows. */
};

/* Claims a segment that is due for another try, if there is one. The result lives in `arena`. */
bool store_claim_unsymbolized(struct store *store, struct arena *arena, struct unsymbolized_segment *segment,
                              struct error *err);
/* Rewrites the segment with what `symbolize` makes of it, which must have the same windows and totals. That changes its
 * id. Does nothing if the segment is gone, or if one of its windows is partly forwarded. */
bool store_symbolize_segment(struct store *store, struct unsymbolized_segment *segment, segment_change *symbolize,
                             void *context, struct error *err);
/* Ends the claim, and sets the time of the next try if the segment still needs one. */
void store_postpone_unsymbolized(struct store *store, const struct unsymbolized_segment *segment, int64_t retry_ms);
/* Makes the queued segments due at once whose hour ends at `since_ms` or later. */
void store_wake_unsymbolized(struct store *store, int64_t since_ms);
