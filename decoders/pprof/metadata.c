/* decoders/pprof/metadata.c: the comment is one JSON object, which is packed and unpacked by the same jansson format,
 * SHAPE. Other versions of Stackwell read it, so its members must not change. It arrives from the network, so it is
 * validated before its times are believed. */
#include "decoders/pprof/metadata.h"

#include <stdlib.h>

#include "core/labels.h"
#include "core/times.h"

#define SHAPE "{s:s, s:s, s:s, s:b, s:b, s:b, s:I, s:[I, I, I, I]}"
/* The store keeps the observed time as two offsets of 32 bits. */
#define LONGEST_OFFSET_MS INT32_MAX

const char *pprof_metadata_format(const struct pprof_metadata *metadata, struct arena *arena)
{
    const struct window *window = &metadata->window;
    json_t *json =
        json_pack(SHAPE, "stackwell", metadata->id, "event", metadata->event, "unit", metadata->unit, "gauge",
                  metadata->kind == KIND_GAUGE, "counts", metadata->has_counts, "idle", window->idle, "period_ns",
                  (json_int_t)window->period_ns, "times", (json_int_t)window->start_ms, (json_int_t)window->end_ms,
                  (json_int_t)window->observed_start_ms, (json_int_t)window->observed_end_ms);
    const char *text = labels_format(arena, json);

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

bool pprof_metadata_parse(const char *comment, struct arena *arena, struct pprof_metadata *metadata)
{
    json_t *json = *comment == '{' ? json_loads(comment, 0, NULL) : NULL;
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
            .kind = is_gauge ? KIND_GAUGE : KIND_DELTA,
            .has_counts = has_counts,
            .window = {.idle = is_idle,
                       .start_ms = times[0],
                       .end_ms = times[1],
                       .observed_start_ms = times[2],
                       .observed_end_ms = times[3],
                       .period_ns = period_ns},
        };
    json_decref(json);
    return ok;
}
