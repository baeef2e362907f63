/* exchange/export_batch.h: divides the unsent windows of a segment into slices, and keeps track of which are settled,
 * which means that they are never to be sent again.
 *
 * The batcher decides which samples come next, and an exporter decides how many of them fit and how they are written. A
 * request for each second would be too many, so the windows of a group (core/profile.h) go together, as a bundle. A
 * large bundle is split into several slices. All of this runs on the forwarder's worker. */
#pragma once

#include "core/selector.h"
#include "storage/outbox.h"

#define BUNDLE_MAX_WINDOWS 16

/* Where a bundle starts in the batch's profile. */
struct bundle {
    size_t window, sample;
};

/* Start with the first two members set. What it allocates lives in the arena of the outbox batch. */
struct batcher {
    struct outbox_batch *batch;
    struct selector *selector;   /* Only the series that match are sent. NULL matches all. */
    size_t bundle, bundle_count; /* The outbox's cursor is at the first of these. */
    struct bundle *bundles;      /* One more follows the last, and marks the end of the profile. */
    bool is_stale;               /* The segment has been rewritten, so the batch must be read again. */
};

/* Consecutive samples of one bundle, which are sent as one profile. */
struct window_slice {
    size_t bundle;
    size_t window, window_count; /* These are the bundle's windows in the batch's profile. */
    struct outbox_cursor start;  /* It identifies the slice for good, even across restarts. */
    size_t first_sample, sample_count;
};

/* Returns a text, in `arena`, that no other slice of this database has. */
const char *window_slice_id(const struct window_slice *slice, struct arena *arena);

/* Sorts the samples of the batch's profile, and makes its bundles. */
bool batcher_start(struct batcher *batcher, struct error *err);
bool batcher_is_done(const struct batcher *batcher);

/* Whether the batch has that bundle, and the cursor is near enough to record it as settled. */
bool batcher_can_reach(const struct batcher *batcher, size_t bundle);
/* Sets `slice` to all that is left of a bundle within reach. Returns false if the bundle is settled already, or is not
 * to be sent. Check the selector for a failure afterwards. */
bool batcher_peek(const struct batcher *batcher, size_t bundle, struct window_slice *slice);
bool batcher_ends_bundle(const struct batcher *batcher, const struct window_slice *slice);
/* Records a slice from batcher_peek() in the batch's cursor, which moves past all consecutive bundles that are settled.
 * In the cursor's own bundle, the slice's `sample_count` may have been reduced. */
void batcher_settle(struct batcher *batcher, const struct window_slice *slice);
