/* ingest/kinds.c: the rules follow from what the known producers do.
 *
 *   Producer                      Duration  Its time is  Allocations and waits     Heap and goroutines
 *   Go, gperftools, jemalloc      no        the moment   lifetime counters         levels
 *   Go with "?seconds=N"          yes       its end      deltas                    differences, which are useless
 *   godeltaprof, also via Alloy   no        the moment   since the last request    levels
 *   Alloy or Datadog, from Go     yes       its end      deltas                    levels
 *   Pyroscope's other SDKs        yes       its start    deltas                    levels
 *
 * A decoder gives a series the kind that its event usually has in that format, and this file corrects it. OTLP is the
 * exception: its windows depend on their kinds, so its decoder has settled those, and its time is always its start. */
#include "ingest/kinds.h"

#include "core/units.h"

static enum kind kind_of_unknown_event(const struct snapshot *snapshot, const struct series *series,
                                       const struct claims *claims)
{
    const char *name = profile_string(&snapshot->profile, series->event);
    const char *unit = profile_string(&snapshot->profile, series->unit);
    bool is_work = strcmp(unit, UNIT_NS) == 0 || (strcmp(unit, UNIT_BYTES) != 0 && event_name_suggests_work(name));

    if (claims->is_averaged || string_list_has(claims->averaged_types, name) || event_name_suggests_level(name))
        return KIND_GAUGE;
    /* Other profiles without a duration are mostly Go's threadcreate, or lists of what a program has open. */
    return snapshot->duration_ms || is_work || !snapshot->may_have_levels ? KIND_DELTA : KIND_GAUGE;
}

static enum kind kind_of_series(const struct snapshot *snapshot, const struct series *series,
                                const struct claims *claims)
{
    if (!event_type_find(profile_string(&snapshot->profile, series->event)))
        return kind_of_unknown_event(snapshot, series, claims);
    if (series->kind == KIND_CUMULATIVE && (snapshot->duration_ms || claims->counters != COUNTERS_UNSTATED))
        return KIND_DELTA;
    return series->kind;
}

static bool has_event(const struct profile *profile, const char *event)
{
    for (size_t i = 0; i < profile->series.count; i++)
        if (strcmp(profile_string(profile, profile->series.items[i].event), event) == 0)
            return true;
    return false;
}

static bool has_negative_gauge(const struct profile *profile)
{
    for (size_t i = 0; i < profile->samples.count; i++)
        if (profile->samples.items[i].value < 0 &&
            profile_window_series(profile, profile->samples.items[i].window)->kind == KIND_GAUGE)
            return true;
    return false;
}

/* Whether the gauges hold a difference of two states. A negative value proves that they do. A stack that holds more
 * memory than it allocated during the profile proves that they do not, and so does a sender's claim. */
static bool gauges_are_differenced(const struct snapshot *snapshot, const struct claims *claims)
{
    const struct profile *profile = &snapshot->profile;

    if (!snapshot->duration_ms)
        return false;
    if (has_negative_gauge(profile))
        return true;
    if (claims->counters != COUNTERS_UNSTATED)
        return false;
    return has_event(profile, EVENT_GOROUTINE) ||
           (has_event(profile, EVENT_ALLOC) && has_event(profile, EVENT_HEAP) && !snapshot->holds_older_memory);
}

/* Whoever subtracts two snapshots keeps the time of the later one. A timed profiler states its start. */
static bool states_its_end(const struct snapshot *snapshot, const struct claims *claims, bool is_differenced)
{
    static const char *const events_of_snapshots[] = {EVENT_ALLOC, EVENT_HEAP, EVENT_LOCK, EVENT_BLOCK,
                                                      EVENT_GOROUTINE};
    const struct profile *profile = &snapshot->profile;

    if (is_differenced)
        return true;
    if (claims->counters == COUNTERS_DELTAS || has_event(profile, EVENT_CPU) || has_event(profile, EVENT_WALL))
        return false;
    for (size_t i = 0; i < COUNT_OF(events_of_snapshots); i++)
        if (has_event(profile, events_of_snapshots[i]))
            return true;
    return false;
}

static void skip_gauges(struct snapshot *snapshot)
{
    struct profile *profile = &snapshot->profile;

    for (size_t i = 0; i < profile->windows.count; i++) {
        const struct series *series = profile_window_series(profile, i);
        const struct event_type *type = event_type_find(profile_string(profile, series->event));
        if (series->kind == KIND_GAUGE && type)
            snapshot->skipped_event = type->name;
    }
    profile_drop_kind(profile, KIND_GAUGE);
    snapshot->skipped_gauges = true;
}

void kinds_decide(struct snapshot *snapshot, const struct claims *claims, bool keeps_all)
{
    static const struct claims deltas = {COUNTERS_DELTAS};
    struct profile *profile = &snapshot->profile;

    if (snapshot->is_placed) /* Another Stackwell has decided already. */
        return;
    if (snapshot->has_times)
        claims = &deltas;
    for (size_t i = 0; !snapshot->has_times && i < profile->windows.count; i++)
        profile_set_kind(profile, i, kind_of_series(snapshot, profile_window_series(profile, i), claims));

    bool is_differenced = gauges_are_differenced(snapshot, claims);
    if (snapshot->end_ms && !snapshot->has_times && states_its_end(snapshot, claims, is_differenced))
        snapshot->end_ms -= snapshot->duration_ms;
    if (is_differenced && !keeps_all)
        skip_gauges(snapshot);
}
