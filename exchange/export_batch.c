/* exchange/export_batch.c: a cursor can point into the middle of a bundle, as a number of samples that have been sent.
 * That number must mean the same after a restart and after the segment has been sealed, which may renumber the nodes of
 * its call tree. So the samples of a window are sorted by their stacks' names, thread and attributes, and never by any
 * id. */
#include "exchange/export_batch.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "query/tree_order.h"

const char *window_slice_id(const struct window_slice *slice, struct arena *arena)
{
    return arena_printf(arena, "%" PRId64 ".%" PRId64 ".%" PRId64, slice->start.id, slice->start.window,
                        slice->start.sample);
}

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
    if (a->thread != b->thread)
        return strcmp(call_tree_string(ordering->tree, a->thread), call_tree_string(ordering->tree, b->thread));
    return strcmp(call_tree_string(ordering->tree, a->attributes), call_tree_string(ordering->tree, b->attributes));
}

/* Whether a window goes into the bundle that starts at `first`. Snapshots cannot be added up, so each goes alone. */
static bool joins(const struct outbox_batch *batch, size_t first, size_t window)
{
    const struct window *windows = batch->profile.windows.items;

    return batch->may_bundle && window - first < BUNDLE_MAX_WINDOWS &&
           windows_are_in_one_group(&windows[first], &windows[window]) &&
           windows[first].period_ns == windows[window].period_ns &&
           profile_window_series(&batch->profile, window)->kind != KIND_GAUGE;
}

bool batcher_start(struct batcher *batcher, struct error *err)
{
    struct profile *profile = &batcher->batch->profile;
    struct ordering ordering = {&profile->tree, tree_order(&profile->tree, profile->arena)};
    struct bundle *bundles = arena_array(profile->arena, profile->windows.count + 1, sizeof *bundles);
    size_t count = 0;

    if (!ordering.ranks || !bundles)
        return arena_error(profile->arena, err);
    if (profile->samples.count)
        qsort_r(profile->samples.items, profile->samples.count, sizeof *profile->samples.items, compare_samples,
                &ordering);
    for (size_t i = 0, sample = 0; i < profile->windows.count; i++) {
        sample = profile_window_end(profile, i, sample);
        if (!count || !joins(batcher->batch, bundles[count - 1].window, i))
            count++;
        bundles[count] = (struct bundle){i + 1, sample};
    }
    batcher->bundles = bundles;
    batcher->bundle_count = count;
    return true;
}

bool batcher_is_done(const struct batcher *batcher)
{
    return batcher->is_stale || batcher->bundle >= batcher->bundle_count;
}

/* Lifetime counters are never sent, as a destination would add them up as if they were differences. */
static bool is_to_be_sent(const struct batcher *batcher, size_t window)
{
    const struct profile *profile = &batcher->batch->profile;
    const struct series *series = profile_window_series(profile, window);
    struct origin origin = profile_origin_of(profile, series);

    return series->kind != KIND_CUMULATIVE && selector_matches(batcher->selector, &origin);
}

bool batcher_can_reach(const struct batcher *batcher, size_t bundle)
{
    return bundle < batcher->bundle_count && bundle < batcher->bundle + OUTBOX_REACH;
}

bool batcher_peek(const struct batcher *batcher, size_t bundle, struct window_slice *slice)
{
    const struct outbox_cursor *cursor = &batcher->batch->cursor;

    assert(batcher_can_reach(batcher, bundle));
    struct bundle start = batcher->bundles[bundle], end = batcher->bundles[bundle + 1];
    *slice = (struct window_slice){bundle, start.window, end.window - start.window, .first_sample = end.sample};
    if (bundle < batcher->bundle || cursor->settled >> (bundle - batcher->bundle) & 1)
        return false;
    /* A cursor counts the windows of the whole segment, of which the batch's profile may hold only some. */
    slice->start = (struct outbox_cursor){.id = cursor->id,
                                          .window = cursor->window +
                                                    (int64_t)(start.window - batcher->bundles[batcher->bundle].window),
                                          .sample = bundle == batcher->bundle ? cursor->sample : 0};
    slice->first_sample = MIN(start.sample + (size_t)slice->start.sample, end.sample);
    slice->sample_count = end.sample - slice->first_sample;
    return is_to_be_sent(batcher, start.window);
}

bool batcher_ends_bundle(const struct batcher *batcher, const struct window_slice *slice)
{
    return slice->first_sample + slice->sample_count == batcher->bundles[slice->bundle + 1].sample;
}

void batcher_settle(struct batcher *batcher, const struct window_slice *slice)
{
    struct outbox_cursor *cursor = &batcher->batch->cursor;

    assert(batcher_can_reach(batcher, slice->bundle));
    if (slice->bundle < batcher->bundle)
        return;
    if (!batcher_ends_bundle(batcher, slice)) {
        assert(slice->bundle == batcher->bundle);
        cursor->sample += (int64_t)slice->sample_count;
        return;
    }
    for (cursor->settled |= UINT32_C(1) << (slice->bundle - batcher->bundle); cursor->settled & 1;) {
        const struct bundle *done = &batcher->bundles[batcher->bundle++];
        cursor->settled >>= 1;
        cursor->sample = 0;
        cursor->window += (int64_t)(done[1].window - done->window);
    }
}
