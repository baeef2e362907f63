/* decoders/otlp/windows.h: makes the windows of OTLP profiles that have one time and duration. A value with a timestamp
 * falls into an aligned window of one second, as a JFR event does. Any other goes into a window of the whole duration.
 * It is private to this folder. Failures show in the scratch arena, or in that of the profile. */
#pragma once

#include "core/profile.h"

struct otlp_window {
    struct otlp_window_key {
        int64_t series, second; /* The second is counted from 1970, or is 0 for the whole duration. */
    } key;
    uint32_t id;
};

/* Start with the first three members set. */
struct otlp_windows {
    struct profile *profile;
    struct arena *scratch;
    struct time_range span; /* This time was observed. It includes every timestamp. */
    TABLE(struct otlp_window) known;
};

/* Returns the window of a series for a value with that timestamp, or with none if that is 0. Returns NO_ID if memory
 * runs out. */
uint32_t otlp_windows_find(struct otlp_windows *windows, uint32_t series, int64_t period_ns, int64_t timestamp_ns);
/* Adds what it takes for the windows of a series to say that all of the span was observed. */
void otlp_windows_complete(struct otlp_windows *windows, uint32_t series, int64_t period_ns);
