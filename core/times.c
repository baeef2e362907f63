/* core/times.c: the clocks, and hand-written parsers and formatters for times and durations. The C library converts
 * between calendar fields and Unix time, so the local zone is the one that TZ names. */
#include "core/times.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define YEAR_2000_MS INT64_C(946684800000)
#define LONGEST_DURATION_MS (36500 * DAY_MS)

static int64_t clock_ms(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / NS_PER_MS;
}

int64_t time_now_ms(void)
{
    return clock_ms(CLOCK_REALTIME);
}

int64_t time_monotonic_ms(void)
{
    return clock_ms(CLOCK_MONOTONIC);
}

int64_t time_since_boot_ms(void)
{
    return clock_ms(CLOCK_BOOTTIME);
}

bool time_is_plausible(int64_t time_ms, int64_t now_ms)
{
    return time_ms >= YEAR_2000_MS && time_ms <= now_ms + DAY_MS;
}

static _Thread_local struct time_zone thread_zone;

void time_use_zone(struct time_zone zone)
{
    thread_zone = zone;
}

/* Rounds down, also before 1970. */
static time_t whole_seconds(int64_t time_ms)
{
    return (time_t)-divide_up(-time_ms, SECOND_MS);
}

static struct tm local_fields(int64_t time_ms)
{
    time_t seconds = whole_seconds(time_ms);
    struct tm fields = {0};

    if (!thread_zone.is_fixed) {
        localtime_r(&seconds, &fields);
        return fields;
    }
    seconds += thread_zone.offset_seconds;
    gmtime_r(&seconds, &fields);
    fields.tm_gmtoff = thread_zone.offset_seconds;
    return fields;
}

/* The take_*() functions advance `*at` past what they accept. */

/* Accepts one character that is in `any_of`. */
static bool take(const char **at, const char *any_of)
{
    if (!**at || !strchr(any_of, **at))
        return false;
    ++*at;
    return true;
}

static bool take_number(const char **at, size_t least_digits, size_t most_digits, int most, int *out)
{
    size_t digits = MIN(strspn(*at, "0123456789"), most_digits);
    int value = 0;

    for (size_t i = 0; i < digits; i++)
        value = 10 * value + ((*at)[i] - '0');
    if (digits < least_digits || value > most)
        return false;
    *at += digits;
    *out = value;
    return true;
}

/* Accepts a decimal point and its digits, if they are there, and returns them as whole milliseconds. */
static int take_fraction_ms(const char **at)
{
    int fraction_ms = 0;

    if ((*at)[0] != '.' || !isdigit((unsigned char)(*at)[1]))
        return 0;
    ++*at;
    for (int weight = 100; isdigit((unsigned char)**at); weight /= 10, ++*at)
        fraction_ms += weight * (**at - '0');
    return fraction_ms;
}

static bool take_date(const char **at, struct tm *fields)
{
    const char *next = *at;
    int year, month, day;

    if (!take_number(&next, 4, 4, 9999, &year) || !take(&next, "-") || !take_number(&next, 1, 2, 12, &month) ||
        !take(&next, "-") || !take_number(&next, 1, 2, 31, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day}, normalized = date;
    timegm(&normalized); /* This moves a day that does not exist, such as 30 February, into another month. */
    if (normalized.tm_mon != date.tm_mon)
        return false;
    *fields = date;
    *at = next;
    return true;
}

static bool take_clock(const char **at, struct tm *fields, int *fraction_ms)
{
    fields->tm_sec = 0;
    if (!take_number(at, 1, 2, 23, &fields->tm_hour) || !take(at, ":") || !take_number(at, 2, 2, 59, &fields->tm_min))
        return false;
    if (!take(at, ":"))
        return true;
    if (!take_number(at, 2, 2, 60, &fields->tm_sec))
        return false;
    *fraction_ms = take_fraction_ms(at);
    return true;
}

/* Accepts "Z", "UTC", "+01", "+0100" or "+01:00", as the whole rest of the text. */
static bool parse_zone(const char *at, int *offset_seconds)
{
    int hours, minutes = 0;

    take(&at, " ");
    *offset_seconds = 0;
    if (strcasecmp(at, "Z") == 0 || strcasecmp(at, "UTC") == 0)
        return true;
    int sign = *at == '-' ? -1 : 1;
    if (!take(&at, "+-") || !take_number(&at, 2, 2, 23, &hours))
        return false;
    if ((take(&at, ":") || *at) && !take_number(&at, 2, 2, 59, &minutes))
        return false;
    *offset_seconds = sign * (hours * 3600 + minutes * 60);
    return !*at;
}

bool time_zone_parse(const char *text, struct time_zone *zone, struct error *err)
{
    zone->is_fixed = parse_zone(text, &zone->offset_seconds);
    return zone->is_fixed || error_set(err, ERROR_INPUT, "\"%s\" is not an offset from UTC, such as +09:00", text);
}

struct calendar_time {
    struct tm fields;
    int fraction_ms;
    struct time_zone zone;
};

static int64_t calendar_ms(struct calendar_time time, int days_later)
{
    time.fields.tm_mday += days_later;
    time.fields.tm_isdst = -1; /* mktime() is to find out whether daylight saving time applies. */
    int64_t seconds = time.zone.is_fixed ? timegm(&time.fields) - time.zone.offset_seconds : mktime(&time.fields);
    return seconds * SECOND_MS + time.fraction_ms;
}

static bool parse_calendar(const char *at, int64_t now_ms, int64_t *time_ms, enum time_form *form)
{
    struct calendar_time time = {.fields = local_fields(now_ms), .zone = thread_zone};
    bool has_date = take_date(&at, &time.fields);

    if ((!has_date || take(&at, " Tt")) && !take_clock(&at, &time.fields, &time.fraction_ms))
        return false;
    bool states_zone = *at;
    time.zone.is_fixed |= states_zone;
    if (states_zone && !parse_zone(at, &time.zone.offset_seconds))
        return false;

    /* A time of day means its latest occurrence that is not after now. The search starts two days ahead, because the
     * date in the time's zone can be that far ahead of the local one. */
    int days_later = has_date ? 0 : 2;
    while (!has_date && calendar_ms(time, days_later) > now_ms)
        days_later--;
    *time_ms = calendar_ms(time, days_later);
    *form = !has_date ? TIME_LOCAL_CLOCK : states_zone ? TIME_EXACT : TIME_LOCAL;
    return true;
}

static bool parse_unix_seconds(const char *at, int64_t *time_ms)
{
    size_t digits = strspn(at, "0123456789");

    if (digits == 0 || digits > 11)
        return false;
    *time_ms = strtoll(at, NULL, 10) * SECOND_MS;
    at += digits;
    *time_ms += take_fraction_ms(&at);
    return !*at;
}

bool time_parse(const char *text, int64_t now_ms, int64_t *time_ms, enum time_form *form, struct error *err)
{
    const char *relative = strncmp(text, "now", 3) == 0 ? text + 3 : text;
    enum time_form found = TIME_EXACT;
    int64_t ago_ms = 0;

    if (*relative == '-' || strcmp(text, "now") == 0) {
        if (*relative && !duration_parse(relative + 1, &ago_ms, err))
            return false;
        *time_ms = now_ms - ago_ms;
    } else if (!parse_unix_seconds(text, time_ms) && !parse_calendar(text, now_ms, time_ms, &found)) {
        return error_set(err, ERROR_INPUT,
                         "\"%s\" is not a time; write 03:10, \"2026-12-25 03:10\", 2026-12-25T03:10:00Z, "
                         "Unix seconds or -15m",
                         text);
    }
    if (form)
        *form = found;
    return true;
}

bool time_parse_range(const char *from, const char *to, int64_t now_ms, struct time_range *range, bool *uses_local_zone,
                      struct error *err)
{
    enum time_form from_form = TIME_EXACT, to_form = TIME_EXACT;

    *range = TIME_RANGE_ALL;
    if (to && !time_parse(to, now_ms, &range->to_ms, &to_form, err))
        return false;
    int64_t from_anchor_ms = to && to_form != TIME_LOCAL_CLOCK ? MIN(now_ms, range->to_ms) : now_ms;
    if (from && !time_parse(from, now_ms, &range->from_ms, &from_form, err))
        return false;
    /* A time of day is parsed again, relative to the other end. A start is the last such time up to the end, and an end
     * is the first such time from the start on. */
    if (from && from_form == TIME_LOCAL_CLOCK)
        time_parse(from, from_anchor_ms, &range->from_ms, NULL, err);
    if (from && to && to_form == TIME_LOCAL_CLOCK)
        time_parse(to, range->from_ms + DAY_MS - 1, &range->to_ms, NULL, err);
    *uses_local_zone = from_form != TIME_EXACT || to_form != TIME_EXACT;
    if (range->from_ms >= range->to_ms)
        return error_set(err, ERROR_INPUT, "the range is empty: it runs from %s", time_range_label(*range).text);
    return true;
}

static const struct duration_unit {
    const char *name;
    int64_t ms;
} duration_units[] = {{"w", 7 * DAY_MS}, {"d", DAY_MS}, {"h", HOUR_MS}, {"m", MINUTE_MS}, {"s", SECOND_MS}, {"ms", 1}};

static const struct duration_unit *take_duration_unit(const char **at)
{
    size_t length = strspn(*at, "abcdefghijklmnopqrstuvwxyz");

    for (size_t i = 0; i < COUNT_OF(duration_units); i++) {
        if (strlen(duration_units[i].name) == length && strncmp(*at, duration_units[i].name, length) == 0) {
            *at += length;
            return &duration_units[i];
        }
    }
    return NULL;
}

bool duration_parse(const char *text, int64_t *duration_ms, struct error *err)
{
    const char *at = text;
    double total_ms = 0;

    if (*text && text[strspn(text, "0123456789")] == '\0')
        return error_set(err, ERROR_INPUT, "\"%s\" has no unit; write %ss or %sm", text, text, text);
    do {
        char *end;
        double number = strtod(at, &end);
        bool is_plain_number = end > at && end == at + strspn(at, "0123456789.");
        at = end + strspn(end, " ");
        const struct duration_unit *unit = take_duration_unit(&at);
        if (!is_plain_number || !unit)
            return error_set(err, ERROR_INPUT, "\"%s\" is not a duration; write it like 500ms, 15s, 1h30m or 30d",
                             text);
        total_ms += number * (double)unit->ms;
        at += strspn(at, " ");
    } while (*at);
    if (total_ms > (double)LONGEST_DURATION_MS)
        return error_set(err, ERROR_INPUT, "\"%s\" is longer than 100 years", text);
    *duration_ms = llround(total_ms);
    return true;
}

struct label time_label(int64_t time_ms)
{
    struct tm fields = local_fields(time_ms);
    struct label label = {""};

    strftime(label.text, sizeof label.text, "%Y-%m-%d %H:%M:%S", &fields);
    return label;
}

struct label time_exact_label(int64_t time_ms)
{
    time_t seconds = whole_seconds(time_ms);
    int milliseconds = (int)(time_ms - seconds * SECOND_MS);
    struct tm fields = {0};
    struct label label = {""};

    gmtime_r(&seconds, &fields);

    size_t length = strftime(label.text, sizeof label.text, "%Y-%m-%dT%H:%M:%S", &fields);
    snprintf(label.text + length, sizeof label.text - length, milliseconds ? ".%03dZ" : "Z", milliseconds);
    return label;
}

struct label time_zone_label(int64_t time_ms)
{
    struct tm fields = local_fields(time_ms);
    long minutes = labs(fields.tm_gmtoff) / 60;
    struct label label = {"UTC"};

    if (fields.tm_gmtoff)
        snprintf(label.text, sizeof label.text, thread_zone.is_fixed ? "%s%c%02ld:%02ld" : "%.16s (%c%02ld:%02ld)",
                 thread_zone.is_fixed ? "UTC" : fields.tm_zone, fields.tm_gmtoff < 0 ? '-' : '+', minutes / 60,
                 minutes % 60);
    return label;
}

struct range_label time_range_label(struct time_range range)
{
    bool has_start = range.from_ms > TIME_MIN_MS, has_end = range.to_ms < TIME_MAX_MS;
    struct label from = time_label(range.from_ms), to = time_label(range.to_ms);
    size_t date_length = strlen("2026-12-25 ");
    const char *end = has_start && strncmp(from.text, to.text, date_length) == 0 ? to.text + date_length : to.text;
    struct range_label label = {"all time"};

    if (has_start && has_end)
        snprintf(label.text, sizeof label.text, "%s to %s %s", from.text, end, time_zone_label(range.to_ms).text);
    else if (has_start)
        snprintf(label.text, sizeof label.text, "after %s %s", from.text, time_zone_label(range.from_ms).text);
    else if (has_end)
        snprintf(label.text, sizeof label.text, "up to %s %s", to.text, time_zone_label(range.to_ms).text);
    return label;
}

struct label duration_label(int64_t duration_ms)
{
    struct label label;

    if (duration_ms < SECOND_MS) {
        snprintf(label.text, sizeof label.text, "%" PRId64 "ms", duration_ms);
    } else if (duration_ms < MINUTE_MS) {
        snprintf(label.text, sizeof label.text, "%.3gs", (double)duration_ms / 1000);
    } else {
        const struct duration_unit *major = &duration_units[1]; /* Weeks are read, but never written. */
        while (duration_ms < major->ms)
            major++;
        const struct duration_unit *minor = major + 1;
        int64_t minors = (duration_ms + minor->ms / 2) / minor->ms, per_major = major->ms / minor->ms;
        int length = snprintf(label.text, sizeof label.text, "%" PRId64 "%s", minors / per_major, major->name);
        if (minors % per_major)
            snprintf(label.text + length, sizeof label.text - (size_t)length, "%" PRId64 "%s", minors % per_major,
                     minor->name);
    }
    return label;
}
