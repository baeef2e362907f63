/* storage/segment/block.h: the codec of sealed segments. A block holds every window and stack of a segment, and needs
 * nothing else to be read. docs/storage.md gives the format. These functions do no I/O, and any thread may call
 * them. */
#pragma once

#include "core/profile.h"
#include "core/times.h"

struct block {
    struct bytes head; /* This has the series and windows, which tell a reader whether it needs the body. */
    struct bytes body; /* This has the call tree and the samples. */
};

/* What to read of a segment, in either tier. */
struct segment_request {
    enum read_depth depth;
    struct time_range range; /* This selects the windows that end after its start, and at or before its end. */
    const struct series_filter *filter; /* NULL selects all series. */
};

#define SEGMENT_WHOLE (&(struct segment_request){READ_SAMPLES, TIME_RANGE_ALL})

static inline bool request_takes_series(const struct segment_request *request, const struct profile *profile,
                                        const struct series *series)
{
    return !request->filter || request->filter->includes(request->filter, profile, series);
}

/* The samples of `profile` must be sorted by window. Windows keep their order. The result lives in `arena`. */
bool block_encode(const struct profile *profile, struct arena *arena, struct block *block, struct error *err);
/* Fills an empty `profile`, whose tree can then be read but not added to. `fetch_body` is called only if the body is
 * needed. A block that is not valid gives an ERROR_DAMAGE. */
bool block_decode(struct bytes head, struct bytes (*fetch_body)(void *context), void *context,
                  const struct segment_request *request, struct profile *profile, struct error *err);
/* Verifies the checksums and the version of a block, without decoding it. */
bool block_check(const struct block *block, struct error *err);
