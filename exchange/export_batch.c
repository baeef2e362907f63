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
    return batcher->window >= batcher->batch->profile.windows.count;
}

/* A cursor counts the windows of the whole segment, of which the batch's profile may hold only some. */
static size_t window_at(const struct batcher *batcher, const struct outbox_cursor *cursor)
{
    return batcher->window + (size_t)(cursor->window - batcher->batch->cursor.window);
}

static void move_to_next_window(struct outbox_cursor *cursor)
{
    cursor->window++;
    cursor->sample = 0;
}

/* Lifetime counters are never sent, as a destination would add them up as if they were differences. */
static bool is_to_be_sent(const struct batcher *batcher, size_t window)
{
    const struct profile *profile = &batcher->batch->profile;
    const struct series *series = profile_window_series(profile, window);
    struct origin origin = profile_origin_of(profile, series);

    return series->kind != KIND_CUMULATIVE && selector_matches(batcher->selector, &origin);
}

bool batcher_peek(const struct batcher *batcher, struct export_batch *export_batch, struct window_slice *slice)
{
    struct outbox_cursor *end = &export_batch->end;

    for (size_t window = window_at(batcher, end); window < batcher->batch->profile.windows.count; window++) {
        if (is_to_be_sent(batcher, window)) {
            size_t sample_count = batcher->first_samples[window + 1] - batcher->first_samples[window];
            size_t sent_count = MIN((size_t)end->sample, sample_count);
            *slice = (struct window_slice){.window = window,
                                           .start = *end,
                                           .first_sample = batcher->first_samples[window] + sent_count,
                                           .sample_count = sample_count - sent_count};
            return true;
        }
        move_to_next_window(end);
    }
    return false;
}

void batcher_add(const struct batcher *batcher, struct export_batch *export_batch, const struct window_slice *slice)
{
    size_t slice_end = slice->first_sample + slice->sample_count;
    size_t window_end = batcher->first_samples[slice->window + 1];

    assert(slice->window == window_at(batcher, &export_batch->end) && slice_end <= window_end);
    export_batch->profile_count++;
    export_batch->last_window = slice->window;
    if (slice_end == window_end)
        move_to_next_window(&export_batch->end);
    else
        export_batch->end.sample += (int64_t)slice->sample_count;
}

void batcher_advance(struct batcher *batcher, const struct export_batch *export_batch)
{
    batcher->window = window_at(batcher, &export_batch->end);
    batcher->batch->cursor = export_batch->end;
}
