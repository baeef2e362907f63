/* storage/segment/block.h: a sealed segment. It holds every window and stack, and needs nothing else to be read. */
#pragma once

#include "core/profile.h"
#include "core/times.h"

struct block {
    struct bytes head; /* Series and windows. It says whether the body is needed. */
    struct bytes body; /* The call tree and the samples. */
};

/* What to read of a segment, in either tier. */
struct segment_request {
    enum read_depth depth;
    struct time_range range;
    const struct series_filter *filter; /* NULL for all. */
};

#define SEGMENT_WHOLE (&(struct segment_request){READ_SAMPLES, TIME_RANGE_ALL})

static inline bool request_takes_series(const struct segment_request *request, const struct profile *profile,
                                        const struct series *series)
{
    return !request->filter || request->filter->includes(request->filter, profile, series);
}

/* Windows keep their order. The result lives in `arena`. */
bool block_encode(const struct profile *profile, struct arena *arena, struct block *block, struct error *err);
/* Fills an empty `profile`, whose tree can then be read but not added to. `fetch_body` is called only if that is
 * needed. A block that is not sound is an ERROR_DAMAGE. */
bool block_decode(struct bytes head, struct bytes (*fetch_body)(void *context), void *context,
                  const struct segment_request *request, struct profile *profile, struct error *err);
/* Only its checksums. */
bool block_check(const struct block *block, struct error *err);
