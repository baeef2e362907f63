/* decoders/otlp/windows.c: as in a JFR recording, a window with samples runs from the first of them to the last, and
 * has observed its whole second. Idle windows fill the seconds between. */
#include "decoders/otlp/windows.h"

/* In a longer span, the idle time is cut only at full hours, so that a false duration cannot make many windows. */
#define LONGEST_FINE_SPAN_MS (10 * MINUTE_MS)
#define LONGEST_FILLED_SPAN_MS DAY_MS

/* Returns the part of that second which was observed. */
static struct time_range observed_in(const struct otlp_windows *windows, int64_t second)
{
    return (struct time_range){MAX((second - 1) * SECOND_MS, windows->span.from_ms),
                               MIN(second * SECOND_MS, windows->span.to_ms)};
}

uint32_t otlp_windows_find(struct otlp_windows *windows, uint32_t series, int64_t period_ns, int64_t timestamp_ns)
{
    int64_t end_ms = divide_up(timestamp_ns, NS_PER_MS);
    struct otlp_window_key key = {series, divide_up(end_ms, SECOND_MS)};
    size_t known = windows->known.count;
    uint32_t index = table_intern(windows->scratch, &windows->known, &key);

    if (index == NO_ID)
        return NO_ID;
    if (index == known) {
        struct time_range observed = timestamp_ns ? observed_in(windows, key.second) : windows->span;
        struct time_range own = timestamp_ns ? (struct time_range){end_ms - 1, end_ms} : observed;
        windows->known.items[index].id =
            profile_add_window(windows->profile, &(struct window){series, false, own.from_ms, own.to_ms,
                                                                  observed.from_ms, observed.to_ms, period_ns});
    }

    uint32_t id = windows->known.items[index].id;
    if (id != NO_ID && timestamp_ns) {
        struct window *window = &windows->profile->windows.items[id];
        window->start_ms = MIN(window->start_ms, end_ms - 1);
        window->end_ms = MAX(window->end_ms, end_ms);
    }
    return id;
}

static bool has_window(const struct otlp_windows *windows, uint32_t series, int64_t second)
{
    struct otlp_window_key key = {series, second};

    return table_find(&windows->known, &key) != NO_ID;
}

void otlp_windows_complete(struct otlp_windows *windows, uint32_t series, int64_t period_ns)
{
    struct profile *profile = windows->profile;
    int64_t length_ms = time_range_length_ms(windows->span);
    int64_t step_ms = length_ms <= LONGEST_FINE_SPAN_MS ? WINDOW_GROUP_MS : HOUR_MS;
    uint32_t idle = NO_ID;

    if (has_window(windows, series, 0) || length_ms > LONGEST_FILLED_SPAN_MS)
        return;
    for (int64_t second = windows->span.from_ms / SECOND_MS + 1; (second - 1) * SECOND_MS < windows->span.to_ms;
         second++) {
        struct time_range observed = observed_in(windows, second);
        if (has_window(windows, series, second))
            idle = NO_ID;
        else if (idle != NO_ID && observed.from_ms % step_ms)
            profile->windows.items[idle].end_ms = profile->windows.items[idle].observed_end_ms = observed.to_ms;
        else
            idle = profile_add_window(profile, &(struct window){series, true, observed.from_ms, observed.to_ms,
                                                                observed.from_ms, observed.to_ms, period_ns});
    }
}
