/* query/coverage.c: keeps a list of spans, and merges those that touch as the list grows. */
#include "query/coverage.h"

#include <assert.h>
#include <stdlib.h>

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct time_range *)left)->from_ms, ((const struct time_range *)right)->from_ms);
}

int64_t coverage_merge(struct coverage *coverage)
{
    struct time_range *spans = coverage->spans.items;
    size_t kept = 0;
    int64_t total_ms = 0;

    if (!coverage->spans.count)
        return 0;
    if (coverage->merged_count < coverage->spans.count)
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

void coverage_add(struct coverage *coverage, struct arena *arena, struct time_range span)
{
    size_t count = coverage->spans.count;
    struct time_range *last = count ? &coverage->spans.items[count - 1] : NULL;

    if (!time_range_length_ms(span))
        return;
    if (count && span.from_ms >= last->from_ms && span.from_ms <= last->to_ms)
        last->to_ms = MAX(last->to_ms, span.to_ms);
    else
        array_add(arena, &coverage->spans, span);
    /* Most spans touch or overlap. Merging whenever the list has doubled keeps it short, at little cost. */
    if (coverage->spans.count > 2 * coverage->merged_count + 64)
        coverage_merge(coverage);
}

const struct time_range *coverage_after(const struct coverage *coverage, int64_t time_ms)
{
    const struct time_range *low = coverage->spans.items, *high = coverage_end(coverage);

    assert(coverage->merged_count == coverage->spans.count);
    while (low != high) {
        const struct time_range *middle = low + (high - low) / 2;
        if (middle->to_ms > time_ms)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

int64_t coverage_within_ms(const struct coverage *coverage, struct time_range range)
{
    const struct time_range *span = coverage_after(coverage, range.from_ms);
    int64_t total_ms = 0;

    for (; span != coverage_end(coverage) && span->from_ms < range.to_ms; span++)
        total_ms += time_range_length_ms(time_range_overlap(*span, range));
    return total_ms;
}

bool coverage_take_after(struct coverage *coverage, int64_t time_ms, struct time_range *span)
{
    assert(coverage->merged_count == coverage->spans.count);
    if (!coverage->spans.count || coverage->spans.items[coverage->spans.count - 1].from_ms <= time_ms)
        return false;
    *span = coverage->spans.items[--coverage->spans.count];
    coverage->merged_count--;
    return true;
}
