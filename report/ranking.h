/* report/ranking.h: self and cumulative values for each frame of a summary. */
#pragma once

#include "report/summary.h"

struct amount {
    int64_t value, count;
};

struct ranked_key {
    uint32_t frame, group;
};

struct ranked {
    struct ranked_key key;
    struct amount self, cumulative; /* A recursive frame counts once for each stack. */
    size_t last_row_plus_one;
};

typedef ARRAY(struct ranked) ranked_array;

/* In the summary's arena. By the size of self, then of cumulative, largest first; then by name. */
ranked_array ranking_make(const struct summary *summary);

static inline void amount_add(struct amount *sum, const struct summary_row *row)
{
    sum->value = add_saturating(sum->value, row->value);
    sum->count = add_saturating(sum->count, row->count);
}
