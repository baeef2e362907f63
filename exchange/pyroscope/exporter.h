/* exchange/pyroscope/exporter.h: cuts stored windows into Push requests that fit Pyroscope's default limits. Calls
 * block.
 *
 * The same samples always give the same bytes, in either tier, so a Stackwell that is sent them twice can tell. */
#pragma once

#include "core/selector.h"
#include "storage/outbox.h"

/* Start with the first two members set. It lives in the batch's arena. */
struct batcher {
    struct outbox_batch *batch;
    struct selector *selector;
    size_t window;         /* In the batch's profile: the one that its cursor is at. */
    size_t *first_samples; /* Of each window, and then the end of the last. */
};

struct export_batch {
    struct bytes body;
    size_t profile_count; /* 0 if there was only what is not to be sent. */
    size_t last_window;   /* Of its last profile. */
    struct outbox_cursor end;
};

bool batcher_start(struct batcher *batcher, struct error *err);
static inline bool batcher_is_done(const struct batcher *batcher)
{
    return batcher->window >= batcher->batch->profile.windows.count;
}
/* The next request, in `arena`. It does not move on: batcher_advance() does. */
bool batcher_next(const struct batcher *batcher, size_t max_profiles, struct arena *arena,
                  struct export_batch *export_batch, struct error *err);
void batcher_advance(struct batcher *batcher, const struct export_batch *export_batch);
