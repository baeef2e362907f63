/* query/coverage.h: a union of spans of time. A coverage that is all zeros is empty, and it lives in the arena that
 * coverage_add() is given. */
#pragma once

#include "core/arena.h"
#include "core/times.h"

struct coverage {
    ARRAY(struct time_range) spans;
    size_t merged_count; /* There were this many spans after the last merge. */
};

/* Ignores an empty span. */
void coverage_add(struct coverage *coverage, struct arena *arena, struct time_range span);
/* Sorts the spans, and joins those that touch. Returns their total length. */
int64_t coverage_merge(struct coverage *coverage);

/* The remaining functions need a coverage that has been merged. */

/* Returns the first covered span that ends after `time_ms`, or the end of the array. */
const struct time_range *coverage_after(const struct coverage *coverage, int64_t time_ms);
/* Returns how much of `range` is covered. */
int64_t coverage_within_ms(const struct coverage *coverage, struct time_range range);
/* Removes the last span and returns true, if it begins after `time_ms`. */
bool coverage_take_after(struct coverage *coverage, int64_t time_ms, struct time_range *span);

static inline const struct time_range *coverage_end(const struct coverage *coverage)
{
    return coverage->spans.count ? coverage->spans.items + coverage->spans.count : coverage->spans.items;
}
