/* query/observation.c: keeps a coverage for each instance, and one for their union. A service that is profiled for 10 s
 * of every 15 s has a span for each profile, so spans are settled as the reading goes back in time. */
#include "query/observation.h"

#include <xxhash.h>

#include "core/processes.h"

/* An instance is assumed to have run for this long before and after its profiles. */
#define MARGIN_MS (15 * SECOND_MS)

uint64_t observation_key(const struct profile *profile, const struct series *series)
{
    struct bytes service = profile->tree.strings.strings.items[series->service];
    struct bytes instance = profile->tree.strings.strings.items[series->instance];

    return XXH3_64bits_withSeed(instance.data, instance.size, XXH3_64bits(service.data, service.size));
}

uint64_t observation_labelled_key(const struct profile *profile, const struct series *series)
{
    struct bytes labels = profile->tree.strings.strings.items[series->labels];

    return XXH3_64bits_withSeed(labels.data, labels.size, observation_key(profile, series));
}

void observation_add(struct observation *observation, struct arena *arena, uint64_t key, struct time_range span,
                     double value)
{
    uint32_t id = table_intern(arena, &observation->instances, &key);

    if (id == NO_ID)
        return;
    struct observed_instance *instance = &observation->instances.items[id];
    coverage_add(&instance->time.open, arena, span);
    coverage_add(&observation->any.open, arena, span);
    instance->value += value;
}

static void settle(struct watched_time *time, struct arena *arena, int64_t horizon_ms)
{
    struct time_range span;

    coverage_merge(&time->open);
    while (coverage_take_after(&time->open, horizon_ms, &span)) {
        struct time_range *earliest = time->runs.count ? &time->runs.items[time->runs.count - 1] : NULL;
        time->settled_ms += time_range_length_ms(span);
        if (time->runs.count && earliest->from_ms <= span.to_ms + LONGEST_PAUSE_MS)
            earliest->from_ms = MIN(earliest->from_ms, span.from_ms);
        else
            array_add(arena, &time->runs, span);
    }
    if (!time->open.spans.count) { /* The instance may never come again. */
        arena_free(arena, time->open.spans.items);
        time->open = (struct coverage){0};
    }
}

void observation_settle(struct observation *observation, struct arena *arena, int64_t horizon_ms)
{
    if (horizon_ms == observation->horizon_ms)
        return;
    observation->horizon_ms = horizon_ms;
    settle(&observation->any, arena, horizon_ms);
    for (size_t i = 0; i < observation->instances.count; i++)
        settle(&observation->instances.items[i].time, arena, horizon_ms);
}

/* The total over the time observed would be too low for instances that are profiled in turn, and the sum of their rates
 * too high for one that replaced another. So each one's rate counts for the part of the time in which it ran. */
static double combine_rates(struct observation *observation, struct arena *arena)
{
    struct time_range extent = observation->extent;
    struct coverage any_ran = {0};
    double sum = 0;

    for (size_t i = 0; i < observation->instances.count; i++) {
        const struct watched_time *time = &observation->instances.items[i].time;
        int64_t observed_ms = time->settled_ms;
        for (size_t j = 0; j < time->runs.count; j++) {
            struct time_range ran = {MAX(time->runs.items[j].from_ms - MARGIN_MS, extent.from_ms),
                                     MIN(time->runs.items[j].to_ms + MARGIN_MS, extent.to_ms)};
            sum += observation->instances.items[i].value / (double)observed_ms * (double)(ran.to_ms - ran.from_ms);
            coverage_add(&any_ran, arena, ran);
        }
    }
    return 1000 * sum / (double)MAX(coverage_merge(&any_ran), 1);
}

void observation_finish(struct observation *observation, struct arena *arena)
{
    const struct watched_time *any = &observation->any;

    observation_settle(observation, arena, INT64_MIN);
    observation->observed_ms = any->settled_ms;
    if (!any->runs.count)
        return;
    observation->extent = (struct time_range){any->runs.items[any->runs.count - 1].from_ms, any->runs.items[0].to_ms};
    observation->rate = combine_rates(observation, arena);
}
