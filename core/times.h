/* core/times.h: the clocks, and times and durations as people write and read them. A time is in Unix milliseconds.
 * Callable from any thread. */
#pragma once

#include "core/units.h"

#define NS_PER_MS INT64_C(1000000)
#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

/* These stand for the open ends of a range. They are far enough from the limits of the type for safe arithmetic. */
#define TIME_MIN_MS (-(INT64_C(1) << 52))
#define TIME_MAX_MS (INT64_C(1) << 52)

/* The times after `from_ms`, up to and including `to_ms`. */
struct time_range {
    int64_t from_ms, to_ms;
};

#define TIME_RANGE_ALL ((struct time_range){TIME_MIN_MS, TIME_MAX_MS})
/* A range that spans nothing yet. It is inverted, so time_range_join() replaces it with the other range. */
#define TIME_RANGE_NONE ((struct time_range){TIME_MAX_MS, TIME_MIN_MS})

static inline bool time_range_is_inverted(struct time_range range)
{
    return range.from_ms > range.to_ms;
}

/* Returns the shortest range that spans both. */
static inline struct time_range time_range_join(struct time_range a, struct time_range b)
{
    return (struct time_range){MIN(a.from_ms, b.from_ms), MAX(a.to_ms, b.to_ms)};
}

/* It is 0 if the range is inverted. */
static inline int64_t time_range_length_ms(struct time_range range)
{
    return MAX(range.to_ms - range.from_ms, 0);
}

/* Returns the times that are in both. Its length is 0 if there are none. */
static inline struct time_range time_range_overlap(struct time_range a, struct time_range b)
{
    return (struct time_range){MAX(a.from_ms, b.from_ms), MIN(a.to_ms, b.to_ms)};
}

/* Adds `margin_ms` at both ends. An open end stays as it is. */
static inline struct time_range time_range_widened(struct time_range range, int64_t margin_ms)
{
    return time_range_overlap((struct time_range){range.from_ms - margin_ms, range.to_ms + margin_ms}, TIME_RANGE_ALL);
}

/* How a time was written, which decides whether it depends on the local zone. */
enum time_form {
    TIME_EXACT,      /* RFC 3339, Unix seconds, or relative to now. */
    TIME_LOCAL,      /* A date with no zone, read in the local one. */
    TIME_LOCAL_CLOCK /* A time of day with no date, read as the latest one that is not after now. */
};

int64_t time_now_ms(void);
/* This clock never jumps, so it is the one for timeouts. Its values are not Unix times. */
int64_t time_monotonic_ms(void);
/* This is like the monotonic clock, but it goes on while the host is suspended. */
int64_t time_since_boot_ms(void);
/* Whether a time from a file can be believed: from the year 2000 up to a day after now. */
bool time_is_plausible(int64_t time_ms, int64_t now_ms);

/* A zone that is all zeros is the one that TZ names. */
struct time_zone {
    bool is_fixed;
    int offset_seconds; /* A fixed zone is always this far ahead of UTC. */
};

/* Accepts "Z", "UTC", "+09", "+0900" and "+09:00". */
bool time_zone_parse(const char *text, struct time_zone *zone, struct error *err);
/* Sets the zone that the functions below take as the local one, for the calling thread only. */
void time_use_zone(struct time_zone zone);

/* Accepts "03:10", "2026-12-25 03:10", RFC 3339, Unix seconds, "-15m" and "now". `form` may be NULL. */
bool time_parse(const char *text, int64_t now_ms, int64_t *time_ms, enum time_form *form, struct error *err);
/* An end that is NULL is open. A time of day at one end takes its date from the other, so "23:50" to "00:10"
 * means twenty minutes. Sets `uses_local_zone` if the result depends on the zone. */
bool time_parse_range(const char *from, const char *to, int64_t now_ms, struct time_range *range, bool *uses_local_zone,
                      struct error *err);
/* Accepts durations such as "500ms", "15s", "1h30m", "30d" and "2w". */
bool duration_parse(const char *text, int64_t *duration_ms, struct error *err);

/* Formats a time in the local zone, such as "2026-12-25 03:10:00". */
struct label time_label(int64_t time_ms);
/* Formats a time as RFC 3339 in UTC, such as "2026-12-25T03:10:00Z", which reads the same in any zone. */
struct label time_exact_label(int64_t time_ms);
/* Names the local zone at that time, such as "UTC", "CET (+01:00)" or "UTC+01:00". */
struct label time_zone_label(int64_t time_ms);

struct range_label {
    char text[224];
};

/* Formats both ends and the zone. If the ends have the same date, it is given once. */
struct range_label time_range_label(struct time_range range);
/* Formats a duration in at most two units, such as "250ms", "9.5s" or "1h30m". */
struct label duration_label(int64_t duration_ms);
