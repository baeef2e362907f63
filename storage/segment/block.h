/* storage/segment/block.h: reads the blocks that sealed and thinned segments are stored as. A block holds every window
 * and stack of a segment, and needs nothing else to be read. storage/segment/builder.h makes blocks, and
 * docs/storage-format.md gives the format. These functions do no I/O, and any thread may call them. */
#pragma once

#include "core/profile.h"

struct block {
    struct bytes head; /* This has the series and windows, which tell a reader whether it needs the body. */
    struct bytes body; /* This has the call tree and the samples. */
};

/* What to read of a segment, in any tier. */
struct segment_request {
    enum read_depth depth;
    struct time_range range;            /* request_takes_window() says which windows this selects. */
    const struct series_filter *filter; /* NULL selects all series. */
    /* Unless this is 0, the windows come in several parts of about this many samples and windows, which share one call
     * tree. A block stores a gauge as changes, so all of its samples at once can take far more memory than it took to
     * seal them. */
    size_t part_samples;
    size_t first_window;       /* This many windows at the start of the segment are left out. */
    struct consumer *consumer; /* Unless this is NULL, it is asked whether it accepts sums. */
    /* Unless this is NULL, only samples with these ids matter. reader_read() then gives each window of a segment that
     * has none of them just one sample, with its totals and no stack. */
    const struct wanted_ids *ids;
};

#define USUAL_PART_SAMPLES 200000
#define SEGMENT_WHOLE (&(struct segment_request){READ_SAMPLES, TIME_RANGE_ALL})
#define SEGMENT_IN_PARTS (&(struct segment_request){READ_SAMPLES, TIME_RANGE_ALL, .part_samples = USUAL_PART_SAMPLES})

static inline bool request_takes_series(const struct segment_request *request, const struct profile *profile,
                                        const struct series *series)
{
    return !request->filter || request->filter->includes(request->filter, profile, series);
}

/* A window is selected if it ends in the range. An idle one has no value to count twice, so it need only overlap. */
static inline bool request_takes_window(const struct segment_request *request, const struct window *window)
{
    return window->end_ms > request->range.from_ms &&
           (window->end_ms <= request->range.to_ms || (window->idle && window->start_ms < request->range.to_ms));
}

/* Whether the window `next` must wait for another part. The windows of one snapshot stay together, and so do those of
 * one group. */
static inline bool request_part_is_full(const struct segment_request *request, const struct profile *part,
                                        const struct window *next)
{
    if (!request->part_samples || part->samples.count + part->windows.count < request->part_samples)
        return false;

    const struct window *last = &part->windows.items[part->windows.count - 1];
    return next->end_ms != last->end_ms && !windows_are_in_one_group(last, next);
}

/* Estimates the memory that it takes to seal a segment, or to report on it. */
static inline int64_t segment_weight(struct tree_size tree, size_t sample_count, size_t window_count)
{
    return (int64_t)(20 * tree.nodes + 64 * tree.frames + 64 * tree.strings + tree.text_bytes + 32 * sample_count +
                     96 * window_count);
}

/* A block whose body may still have to be fetched. */
struct block_source {
    struct block block;
    struct bytes (*fetch_body)(void *context); /* Unless this is NULL, it is called if the body is needed. */
    void *context;
};

/* All zeros is a closed reader. */
struct block_reader {
    struct decoder *decoder; /* It is not NULL for as long as there are more parts to read. */
};

/* Fills an empty `profile` with the first part. Its tree can then be read but not added to. A block that is not valid
 * gives an ERROR_DAMAGE. The reader keeps no pointer into the block, but borrows `profile` and the request's filter. It
 * closes by itself after the last part, and on failure. */
bool block_read(struct block_reader *reader, struct block_source source, const struct segment_request *request,
                struct profile *profile, struct error *err);
/* Replaces the profile's windows and samples with those of the next part. */
bool block_read_more(struct block_reader *reader, struct error *err);
/* Call it before the profile's arena is released, unless the reader is closed already. */
void block_reader_close(struct block_reader *reader);

/* Initializes `profile` in `arena`, and reads the first part, which is all unless the request asks for parts. */
bool block_decode(const struct block *block, const struct segment_request *request, struct arena *arena,
                  struct profile *profile, struct error *err);
/* Verifies the checksums and the version of a block, without decoding it. */
bool block_check(const struct block *block, struct error *err);
