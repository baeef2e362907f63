/* exchange/export_batch.h: divides the unsent windows of a segment into export batches, one for each request.
 *
 * The batcher decides which samples come next, and an exporter decides how many of them fit and how they are written.
 * A large window may be split over several profiles and requests. All of this runs on the forwarder's worker. */
#pragma once

#include "core/selector.h"
#include "storage/outbox.h"

/* Start with the first two members set. What it allocates lives in the arena of the outbox batch. */
struct batcher {
    struct outbox_batch *batch;
    struct selector *selector; /* Only the series that match are sent. NULL matches all. */
    size_t window;             /* The outbox's cursor is at this window of the batch's profile. */
    size_t *first_samples;     /* This has the index of each window's first sample, and then the number of samples. */
};

/* Consecutive samples of one window, which are sent as one profile. */
struct window_slice {
    size_t window;              /* This is an index into the windows of the batch's profile. */
    struct outbox_cursor start; /* It identifies the slice for good, even across restarts. */
    size_t first_sample, sample_count;
};

/* One request. An empty one is all zeros, except that `end` is the outbox's cursor. */
struct export_batch {
    struct bytes body;
    size_t profile_count;     /* It is 0 if the batch only skips windows that are not to be sent. */
    size_t last_window;       /* The last profile comes from this window. */
    struct outbox_cursor end; /* The outbox's cursor moves here once the request has been answered. */
};

/* Sorts the samples of the batch's profile. */
bool batcher_start(struct batcher *batcher, struct error *err);
bool batcher_is_done(const struct batcher *batcher);
/* Moves the cursor in memory past `export_batch`. Until then, the same batch can be built again. */
void batcher_advance(struct batcher *batcher, const struct export_batch *export_batch);

/* An exporter's `encode` fills an export batch with these two. */

/* Sets `slice` to all that is left of the next window to send, and moves the end of `export_batch` past the windows
 * before it that are not to be sent. Returns false if no window is left. */
bool batcher_peek(const struct batcher *batcher, struct export_batch *export_batch, struct window_slice *slice);
/* Counts the slice from batcher_peek() as a profile of `export_batch`. Its `sample_count` may have been reduced. */
void batcher_add(const struct batcher *batcher, struct export_batch *export_batch, const struct window_slice *slice);
