#include "report/coverage.h"

#include <stdlib.h>

void coverage_add(struct coverage *coverage, struct arena *arena, int64_t from_ms, int64_t to_ms)
{
    if (to_ms > from_ms)
        array_add(arena, &coverage->spans, (struct time_range){from_ms, to_ms});
    /* The spans of many instances overlap, so memory follows the time covered, not their number. */
    if (coverage->spans.count > 2 * coverage->merged_count + 1024)
        coverage_ms(coverage);
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct time_range *)left)->from_ms, ((const struct time_range *)right)->from_ms);
}

int64_t coverage_ms(struct coverage *coverage)
{
    struct time_range *spans = coverage->spans.items;
    size_t kept = 0;
    int64_t total_ms = 0;

    if (coverage->spans.count)
        qsort(spans, coverage->spans.count, sizeof *spans, compare_starts);
    for (size_t i = 0; i < coverage->spans.count; i++) {
        if (kept && spans[i].from_ms <= spans[kept - 1].to_ms)
            spans[kept - 1].to_ms = MAX(spans[kept - 1].to_ms, spans[i].to_ms);
        else
            spans[kept++] = spans[i];
    }
    coverage->spans.count = coverage->merged_count = kept;
    for (size_t i = 0; i < kept; i++)
        total_ms += spans[i].to_ms - spans[i].from_ms;
    return total_ms;
}
