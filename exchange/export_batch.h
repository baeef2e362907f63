/* exchange/export_batch.h: divides the unsent windows of a segment into slices, and keeps track of which are settled,
 * which means that they are never to be sent again.
 *
 * The batcher decides which samples come next, and an exporter decides how many of them fit and how they are written.
 * A large window is split into several slices. All of this runs on the forwarder's worker. */
#pragma once

#include "core/selector.h"
#include "storage/outbox.h"

/* Start with the first two members set. What it allocates lives in the arena of the outbox batch. */
struct batcher {
    struct outbox_batch *batch;
    struct selector *selector; /* Only the series that match are sent. NULL matches all. */
    size_t window;             /* The outbox's cursor is at this window of the batch's profile. */
    size_t *first_samples;     /* This has the index of each window's first sample, and then the number of samples. */
    bool is_stale;             /* The segment has been rewritten, so the batch must be read again. */
};

/* Consecutive samples of one window, which are sent as one profile. */
struct window_slice {
    size_t window;              /* This is an index into the windows of the batch's profile. */
    struct outbox_cursor start; /* It identifies the slice for good, even across restarts. */
    size_t first_sample, sample_count;
};

/* Sorts the samples of the batch's profile. */
bool batcher_start(struct batcher *batcher, struct error *err);
bool batcher_is_done(const struct batcher *batcher);

/* Whether the batch has that window, and the cursor is near enough to record it as settled. */
bool batcher_can_reach(const struct batcher *batcher, size_t window);
/* Sets `slice` to all that is left of a window within reach. Returns false if the window is settled already, or is not
 * to be sent. Check the selector for a failure afterwards. */
bool batcher_peek(const struct batcher *batcher, size_t window, struct window_slice *slice);
bool batcher_ends_window(const struct batcher *batcher, const struct window_slice *slice);
/* Records a slice from batcher_peek() in the batch's cursor, which moves as far as all is settled. In the cursor's own
 * window, the slice's `sample_count` may have been reduced. */
void batcher_settle(struct batcher *batcher, const struct window_slice *slice);
