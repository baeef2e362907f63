/* decoders/pprof/metadata.c: the comment is one JSON object, which is packed and unpacked by the same jansson format,
 * SHAPE. Other versions of Stackwell read it, so its members must not change. They describe one window, which spans all
 * the windows of the profile. Release 0.1.0 ignores the optional members that list those, and so takes a metric for an
 * idle window. The comment arrives from the network, so it is validated before its times are believed. */
#include "decoders/pprof/metadata.h"

#include <stdlib.h>

#include "core/labels.h"
#include "core/times.h"

#define SHAPE "{s:s, s:s, s:s, s:b, s:b, s:b, s:I, s:[I, I, I, I]}"
/* An item of the optional member "windows" or "metric": whether the window is idle, its times, and a metric's value. */
#define WINDOW_SHAPE "[b, I, I, I, I, I]"
/* The store keeps the observed time as two offsets of 32 bits. */
#define LONGEST_OFFSET_MS INT32_MAX

struct window pprof_metadata_span(const struct pprof_metadata *metadata)
{
    struct window span = metadata->windows[0];

    for (const struct window *window = metadata->windows; window < metadata->windows + metadata->window_count;
         window++) {
        span.idle &= window->idle;
        span.start_ms = MIN(span.start_ms, window->start_ms);
        span.end_ms = MAX(span.end_ms, window->end_ms);
        span.observed_start_ms = MIN(span.observed_start_ms, window->observed_start_ms);
        span.observed_end_ms = MAX(span.observed_end_ms, window->observed_end_ms);
    }
    return span;
}

static json_t *pack_windows(const struct pprof_metadata *metadata)
{
    json_t *windows = json_array();

    for (size_t i = 0; i < metadata->window_count; i++) {
        const struct window *window = &metadata->windows[i];
        if (json_array_append_new(windows, json_pack(WINDOW_SHAPE, window->idle, (json_int_t)window->start_ms,
                                                     (json_int_t)window->end_ms, (json_int_t)window->observed_start_ms,
                                                     (json_int_t)window->observed_end_ms,
                                                     (json_int_t)metadata->values[i])) != 0) {
            json_decref(windows);
            return NULL;
        }
    }
    return windows;
}

const char *pprof_metadata_format(const struct pprof_metadata *metadata, struct arena *arena)
{
    struct window span = pprof_metadata_span(metadata);
    bool is_metric = metadata->kind == KIND_METRIC;
    json_t *json =
        json_pack(SHAPE, "stackwell", metadata->id, "event", metadata->event, "unit", metadata->unit, "gauge",
                  metadata->kind == KIND_GAUGE, "counts", metadata->has_counts, "idle", span.idle || is_metric,
                  "period_ns", (json_int_t)span.period_ns, "times", (json_int_t)span.start_ms, (json_int_t)span.end_ms,
                  (json_int_t)span.observed_start_ms, (json_int_t)span.observed_end_ms);
    /* One window of an event is written as release 0.1.0 wrote it, so a repeat is still known after an upgrade. */
    bool ok = (!is_metric && metadata->window_count == 1) ||
              json_object_set_new(json, is_metric ? "metric" : "windows", pack_windows(metadata)) == 0;
    const char *text = labels_format(arena, ok ? json : NULL);

    json_decref(json);
    return text;
}

/* The times are the window's start and end, and then its observed start and end. */
static bool times_are_valid(const json_int_t times[4])
{
    for (size_t i = 0; i < 4; i++)
        if (times[i] < 0 || times[i] > TIME_MAX_MS)
            return false;
    return times[0] <= times[1] && llabs(times[2] - times[0]) <= LONGEST_OFFSET_MS &&
           llabs(times[3] - times[1]) <= LONGEST_OFFSET_MS;
}

/* Replaces the one window of `metadata` by those in `windows`, unless that is NULL. They must end near its end. */
static bool unpack_windows(json_t *windows, struct pprof_metadata *metadata)
{
    struct window span = metadata->windows[0];

    if (!windows)
        return true;
    metadata->window_count = json_array_size(windows);
    if (!metadata->window_count || metadata->window_count > METADATA_MAX_WINDOWS)
        return false;
    for (size_t i = 0; i < metadata->window_count; i++) {
        int is_idle;
        json_int_t times[4], value;
        if (json_unpack(json_array_get(windows, i), WINDOW_SHAPE, &is_idle, &times[0], &times[1], &times[2], &times[3],
                        &value) != 0 ||
            !times_are_valid(times) || times[1] > span.end_ms || times[1] < span.end_ms - WINDOW_GROUP_MS)
            return false;
        metadata->windows[i] = (struct window){0, is_idle, times[0], times[1], times[2], times[3], span.period_ns};
        metadata->values[i] = value;
    }
    return true;
}

bool pprof_metadata_parse(const char *comment, struct arena *arena, struct pprof_metadata *metadata)
{
    json_t *json = *comment == '{' ? json_loads(comment, 0, NULL) : NULL;
    json_t *metric = json_object_get(json, "metric");
    const char *id, *event, *unit;
    int is_gauge, has_counts, is_idle;
    json_int_t period_ns, times[4];
    bool ok = json &&
              json_unpack(json, SHAPE, "stackwell", &id, "event", &event, "unit", &unit, "gauge", &is_gauge, "counts",
                          &has_counts, "idle", &is_idle, "period_ns", &period_ns, "times", &times[0], &times[1],
                          &times[2], &times[3]) == 0 &&
              *event && *unit && period_ns >= 0 && times_are_valid(times);

    if (ok)
        *metadata = (struct pprof_metadata){
            .id = arena_printf(arena, "%s", id),
            .event = arena_printf(arena, "%s", event),
            .unit = arena_printf(arena, "%s", unit),
            .kind = metric     ? KIND_METRIC
                    : is_gauge ? KIND_GAUGE
                               : KIND_DELTA,
            .has_counts = has_counts,
            .window_count = 1,
            .windows = {{0, is_idle, times[0], times[1], times[2], times[3], period_ns}},
        };
    ok = ok && unpack_windows(metric ? metric : json_object_get(json, "windows"), metadata);
    json_decref(json);
    return ok;
}
