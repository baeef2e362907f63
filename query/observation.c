/* query/observation.c: keeps a list of spans for each instance, and merges those that overlap as the list grows. The
 * observed time is the length of the union of all lists. */
#include "query/observation.h"

#include <stdlib.h>
#include <xxhash.h>

/* An instance is assumed to have run through the pauses between its profiles, and a little before and after them. */
#define LONGEST_PAUSE_MS (10 * MINUTE_MS)
#define MARGIN_MS (15 * SECOND_MS)

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct time_range *)left)->from_ms, ((const struct time_range *)right)->from_ms);
}

/* Sorts the spans, and joins those that are at most `bridge_ms` apart. Returns their total length. */
static int64_t merge(struct coverage *coverage, int64_t bridge_ms)
{
    struct time_range *spans = coverage->spans.items;
    size_t kept = 0;
    int64_t total_ms = 0;

    if (!coverage->spans.count)
        return 0;
    qsort(spans, coverage->spans.count, sizeof *spans, compare_starts);
    for (size_t i = 0; i < coverage->spans.count; i++) {
        if (kept && spans[i].from_ms <= spans[kept - 1].to_ms + bridge_ms)
            spans[kept - 1].to_ms = MAX(spans[kept - 1].to_ms, spans[i].to_ms);
        else
            spans[kept++] = spans[i];
    }
    coverage->spans.count = coverage->merged_count = kept;
    for (size_t i = 0; i < kept; i++)
        total_ms += spans[i].to_ms - spans[i].from_ms;
    return total_ms;
}

static void cover(struct coverage *coverage, struct arena *arena, struct time_range span)
{
    if (span.to_ms > span.from_ms)
        array_add(arena, &coverage->spans, span);
    /* Most spans touch or overlap. Merging whenever the list has doubled keeps it short, at little cost. */
    if (coverage->spans.count > 2 * coverage->merged_count + 64)
        merge(coverage, 0);
}

uint64_t observation_key(const struct profile *profile, const struct series *series)
{
    struct bytes service = profile->tree.strings.strings.items[series->service];
    struct bytes instance = profile->tree.strings.strings.items[series->instance];

    return XXH3_64bits_withSeed(instance.data, instance.size, XXH3_64bits(service.data, service.size));
}

void observation_add(struct observation *observation, struct arena *arena, uint64_t key, const struct window *window,
                     double value)
{
    uint32_t id = table_intern(arena, &observation->instances, &key);

    if (id == NO_ID)
        return;
    struct observed_instance *instance = &observation->instances.items[id];
    cover(&instance->coverage, arena, (struct time_range){window->observed_start_ms, window->observed_end_ms});
    instance->value += value;
}

/* The total over the time observed would be too low for instances that are profiled in turn, and the sum of their rates
 * too high for one that replaced another. So each one's rate counts for the part of the time in which it ran. */
static double combine_rates(struct observation *observation, struct arena *arena)
{
    struct time_range extent = observation->extent;
    struct coverage any_ran = {0};
    double sum = 0;

    for (size_t i = 0; i < observation->instances.count; i++) {
        struct coverage *coverage = &observation->instances.items[i].coverage;
        int64_t observed_ms = merge(coverage, 0);
        merge(coverage, LONGEST_PAUSE_MS);
        for (size_t j = 0; j < coverage->spans.count; j++) {
            struct time_range ran = {MAX(coverage->spans.items[j].from_ms - MARGIN_MS, extent.from_ms),
                                     MIN(coverage->spans.items[j].to_ms + MARGIN_MS, extent.to_ms)};
            sum += observation->instances.items[i].value / (double)observed_ms * (double)(ran.to_ms - ran.from_ms);
            cover(&any_ran, arena, ran);
        }
    }
    return 1000 * sum / (double)MAX(merge(&any_ran, 0), 1);
}

void observation_finish(struct observation *observation, struct arena *arena)
{
    struct coverage all = {0};

    for (size_t i = 0; i < observation->instances.count; i++) {
        const struct coverage *coverage = &observation->instances.items[i].coverage;
        for (size_t j = 0; j < coverage->spans.count; j++)
            cover(&all, arena, coverage->spans.items[j]);
    }
    observation->observed_ms = merge(&all, 0);
    if (!all.spans.count)
        return;
    observation->extent = (struct time_range){all.spans.items[0].from_ms, all.spans.items[all.spans.count - 1].to_ms};
    observation->rate = combine_rates(observation, arena);
}
