/* report/coverage.h: the time that at least one of some spans covers. */
#pragma once

#include "core/arena.h"
#include "core/times.h"

/* All zeros is empty. */
struct coverage {
    ARRAY(struct time_range) spans;
    size_t merged_count;
};

void coverage_add(struct coverage *coverage, struct arena *arena, int64_t from_ms, int64_t to_ms);
/* Also leaves the spans in order, and apart from each other. */
int64_t coverage_ms(struct coverage *coverage);
