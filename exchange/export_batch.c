/* exchange/export_batch.c: a cursor can point into the middle of a window, as a number of samples that have been sent.
 * That number must mean the same after a restart and after the segment has been sealed, which may renumber the nodes of
 * its call tree. So the samples of a window are sorted by their stacks' names and by thread, and never by any id. */
#include "exchange/export_batch.h"

#include <assert.h>
#include <stdlib.h>

#include "query/tree_order.h"

struct ordering {
    const struct call_tree *tree;
    const uint32_t *ranks; /* This has the place of each node in tree_order(). */
};

static int compare_samples(const void *left, const void *right, void *context)
{
    const struct sample *a = left, *b = right;
    const struct ordering *ordering = context;

    if (a->window != b->window)
        return COMPARE(a->window, b->window);
    if (a->node != b->node)
        return COMPARE(ordering->ranks[a->node], ordering->ranks[b->node]);
    return strcmp(call_tree_string(ordering->tree, a->thread), call_tree_string(ordering->tree, b->thread));
}

bool batcher_start(struct batcher *batcher, struct error *err)
{
    struct profile *profile = &batcher->batch->profile;
    struct ordering ordering = {&profile->tree, tree_order(&profile->tree, profile->arena)};

    batcher->window = batcher->batch->first_window;
    batcher->first_samples = arena_array(profile->arena, profile->windows.count + 1, sizeof *batcher->first_samples);
    if (!ordering.ranks || !batcher->first_samples)
        return arena_error(profile->arena, err);
    if (profile->samples.count)
        qsort_r(profile->samples.items, profile->samples.count, sizeof *profile->samples.items, compare_samples,
                &ordering);
    for (size_t i = 0; i < profile->windows.count; i++)
        batcher->first_samples[i + 1] = profile_window_end(profile, i, batcher->first_samples[i]);
    return true;
}

bool batcher_is_done(const struct batcher *batcher)
{
    return batcher->is_stale || batcher->window >= batcher->batch->profile.windows.count;
}

/* Lifetime counters are never sent, as a destination would add them up as if they were differences. */
static bool is_to_be_sent(const struct batcher *batcher, size_t window)
{
    const struct profile *profile = &batcher->batch->profile;
    const struct series *series = profile_window_series(profile, window);
    struct origin origin = profile_origin_of(profile, series);

    return series->kind != KIND_CUMULATIVE && selector_matches(batcher->selector, &origin);
}

bool batcher_can_reach(const struct batcher *batcher, size_t window)
{
    return window < batcher->batch->profile.windows.count && window < batcher->window + OUTBOX_REACH;
}

bool batcher_peek(const struct batcher *batcher, size_t window, struct window_slice *slice)
{
    const struct outbox_cursor *cursor = &batcher->batch->cursor;

    assert(batcher_can_reach(batcher, window));
    *slice = (struct window_slice){.window = window, .first_sample = batcher->first_samples[window + 1]};
    if (window < batcher->window || cursor->settled >> (window - batcher->window) & 1)
        return false;
    /* A cursor counts the windows of the whole segment, of which the batch's profile may hold only some. */
    slice->start = (struct outbox_cursor){.id = cursor->id,
                                          .window = cursor->window + (int64_t)(window - batcher->window),
                                          .sample = window == batcher->window ? cursor->sample : 0};
    slice->first_sample = MIN(batcher->first_samples[window] + (size_t)slice->start.sample, slice->first_sample);
    slice->sample_count = batcher->first_samples[window + 1] - slice->first_sample;
    return is_to_be_sent(batcher, window);
}

bool batcher_ends_window(const struct batcher *batcher, const struct window_slice *slice)
{
    return slice->first_sample + slice->sample_count == batcher->first_samples[slice->window + 1];
}

void batcher_settle(struct batcher *batcher, const struct window_slice *slice)
{
    struct outbox_cursor *cursor = &batcher->batch->cursor;

    assert(batcher_can_reach(batcher, slice->window));
    if (slice->window < batcher->window)
        return;
    if (!batcher_ends_window(batcher, slice)) {
        assert(slice->window == batcher->window);
        cursor->sample += (int64_t)slice->sample_count;
        return;
    }
    for (cursor->settled |= UINT32_C(1) << (slice->window - batcher->window); cursor->settled & 1;) {
        cursor->settled >>= 1;
        cursor->sample = 0;
        cursor->window++;
        batcher->window++;
    }
}
