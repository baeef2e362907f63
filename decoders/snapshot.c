/* decoders/snapshot.c: the start of a window depends on its kind. A delta covers the snapshot's duration. A gauge
 * covers the time since the previous snapshot, and at least a millisecond, so that it has a weight in a mean. A counter
 * is a reading at one instant, and covers no time until another reading is subtracted from it. */
#include "decoders/snapshot.h"

void snapshot_place(struct snapshot *snapshot, int64_t end_ms, int64_t previous_ms)
{
    const int64_t starts_ms[KIND_COUNT] = {
        [KIND_DELTA] = end_ms - snapshot->duration_ms,
        [KIND_GAUGE] = MIN(previous_ms, end_ms - 1),
        [KIND_CUMULATIVE] = end_ms,
        [KIND_METRIC] = end_ms - snapshot->duration_ms,
    };
    struct profile *profile = &snapshot->profile;

    if (snapshot->is_placed && snapshot->end_ms == end_ms)
        return;
    int64_t shift_ms = end_ms - snapshot->end_ms;
    snapshot->end_ms = end_ms;
    for (size_t i = 0; i < profile->windows.count; i++) {
        struct window *window = &profile->windows.items[i];
        if (snapshot->has_times && (snapshot->is_placed || profile_window_series(profile, i)->kind == KIND_DELTA)) {
            window->start_ms += shift_ms;
            window->end_ms += shift_ms;
            window->observed_start_ms += shift_ms;
            window->observed_end_ms += shift_ms;
            continue;
        }
        window->start_ms = window->observed_start_ms = starts_ms[profile_window_series(profile, i)->kind];
        window->end_ms = window->observed_end_ms = end_ms;
    }
}

void snapshot_warn(struct snapshot *snapshot, const char *text)
{
    if (!snapshot->warning)
        snapshot->warning = text;
    else if (!strstr(snapshot->warning, text))
        snapshot->warning = arena_printf(snapshot->profile.arena, "%s; %s", snapshot->warning, text);
}
