/* query/explain/yardsticks.c: one row for each event and metric. An engineer on call would ignore any smaller rise. The
 * ranks put what stops a whole process first, then work and memory, and last the waits that all of those cause. */
#include "query/explain/yardsticks.h"

#include <math.h>

#include "core/metrics.h"

#define SECOND 1e9
#define MB 1e6
/* Go, and the JVM by default, sample one allocation in about this many bytes. */
#define ALLOCATION_SAMPLE (512 * 1024)

static const struct yardstick yardsticks[] = {
    /* name, least rise, least factor, least share, like one core */
    {EVENT_CPU, 0.005 * SECOND, 1.5, 0.03, SECOND},
    {EVENT_WALL, 0.1 * SECOND, 2, 0.01, 5 * SECOND, .piles_up = true, .may_be_idle = true},
    {EVENT_ALLOC, MB, 2, 0.1, 1000 * MB, .sample_size = ALLOCATION_SAMPLE},
    {EVENT_HEAP, 8 * MB, 1.3, 0.1, 500 * MB, .sample_size = ALLOCATION_SAMPLE},
    {EVENT_GOROUTINE, 4, 2, 0.05, 300, .piles_up = true},
    {EVENT_LOCK, 0.1 * SECOND, 3, 0.1, 4 * SECOND, .piles_up = true, .largest_event = 0.2 * SECOND},
    {EVENT_IO, 0.1 * SECOND, 2, 0.1, 5 * SECOND, .piles_up = true},
    {EVENT_PINNED, 0.1 * SECOND, 3, 0.1, 4 * SECOND, .piles_up = true, .largest_event = 0.2 * SECOND},
    {EVENT_BLOCK, 0.25 * SECOND, 3, 0.01, 8 * SECOND, .piles_up = true, .may_be_idle = true},
    {EVENT_PARK, 0.25 * SECOND, 3, 0.05, 6 * SECOND, .piles_up = true, .may_be_idle = true},
    {EVENT_WAIT, 0.25 * SECOND, 3, 0.05, 6 * SECOND, .piles_up = true, .may_be_idle = true},
    {EVENT_SLEEP, 0.25 * SECOND, 3, 0.05, 50 * SECOND, .piles_up = true, .may_be_idle = true},
    {EVENT_OLD_OBJECTS, 30, 2, 0.2, 5000},

    {METRIC_GC_PAUSE, 0.02 * SECOND, 3, 0, 0.2 * SECOND, .sample_size = 0.02 * SECOND},
    {METRIC_CPU_THROTTLED, 0.05 * SECOND, 3, 0, 0.5 * SECOND, .sample_size = 0.1 * SECOND},
    {METRIC_PROCESS_CPU, 0.25 * SECOND, 2, 0, SECOND, .sample_size = 0.05 * SECOND},
    {METRIC_HEAP_AFTER_GC, 32 * MB, 1.5, 0, 600 * MB},
    {METRIC_RESIDENT_MEMORY, 256 * MB, 1.5, 0, 4000 * MB},
};

/* Nothing is known of such an event, so it is judged and ranked by its share of its own total. */
static const struct yardstick unknown = {NULL, 0, 2, 0.1};

const struct yardstick *yardstick_find(const char *name, const char *unit, bool is_level)
{
    const struct event_type *type = event_type_find(name);
    bool is_time = strcmp(unit, UNIT_NS) == 0;

    if (!type && !metric_type_find(name))
        name = strcmp(unit, UNIT_BYTES) == 0 ? is_level ? EVENT_HEAP : EVENT_ALLOC : is_time ? EVENT_PARK : "";
    else if (strcmp(name, EVENT_NATIVE_ALLOC) == 0 || strcmp(name, EVENT_GROWTH) == 0)
        name = is_level ? EVENT_HEAP : EVENT_ALLOC;
    else if (type && type->is_sampled_time && !is_time) /* Its sampling period is unknown. */
        name = "";
    for (size_t i = 0; i < COUNT_OF(yardsticks); i++)
        if (strcmp(yardsticks[i].name, name) == 0)
            return &yardsticks[i];
    return &unknown;
}

bool yardstick_is_met(const struct yardstick *yardstick, double expected, double found, double total)
{
    double rise = found - expected;

    return rise > 0 && rise >= yardstick->least_rise && found >= yardstick->least_factor * expected &&
           rise >= yardstick->least_share * total;
}

double yardstick_cores(const struct yardstick *yardstick, double rise, double total)
{
    /* An unknown event that is wholly new is ranked like this many cores. What piles up is ranked in proportion up to
     * about as many, and beyond that by its logarithm. */
    const double scale = 0.2;

    if (yardstick->like_one_core == 0)
        return total > 0 ? scale * fmin(rise / total, 1) : 0;
    return yardstick->piles_up ? scale * log1p(rise / yardstick->like_one_core / scale)
                               : rise / yardstick->like_one_core;
}
