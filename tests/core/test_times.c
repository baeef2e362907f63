/* tests/core/test_times.c: parsing and formatting times, ranges and durations. */
#include <stdlib.h>
#include <time.h>

#include "core/times.h"
#include "tests/support/support.h"

#define MIDNIGHT_MS INT64_C(1798156800000) /* 2026-12-25 00:00 UTC */
#define AT(hours, minutes) (MIDNIGHT_MS + (hours)*HOUR_MS + (minutes)*MINUTE_MS)
#define CENTRAL_EUROPE "CET-1CEST,M3.5.0,M10.5.0/3"

static void use_zone(const char *zone)
{
    setenv("TZ", zone, true);
    tzset();
}

static void every_form_of_time_is_read(void **state)
{
    static const struct {
        const char *text;
        int64_t time_ms;
    } cases[] = {
        {"03:10", AT(2, 10)},
        {"3:10:05.25", AT(2, 10) + 5250},
        {"23:50", AT(-2, 50)},
        {"03:10Z", AT(3, 10)},
        {"2026-12-25 03:10", AT(2, 10)},
        {"2026-12-25", AT(-1, 0)},
        {"2026-07-01 12:00", INT64_C(1782900000000)},
        {"2026-12-25T03:10:00Z", AT(3, 10)},
        {"2026-12-25t03:10:00.123456789z", AT(3, 10) + 123},
        {"2026-12-25T03:10:00-05:30", AT(8, 40)},
        {"2026-12-25 03:10:00 UTC", AT(3, 10)},
        {"1798156800", MIDNIGHT_MS},
        {"1798156800.007", MIDNIGHT_MS + 7},
        {"-15m", AT(11, 45)},
        {"now-1h30m", AT(10, 30)},
        {"now", AT(12, 0)},
    };
    struct error err;
    int64_t time_ms;

    use_zone(CENTRAL_EUROPE);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(time_parse(cases[i].text, AT(12, 0), &time_ms, NULL, &err));
        assert_int_equal(time_ms, cases[i].time_ms);
    }
}

static void what_is_no_time_is_refused(void **state)
{
    static const char *const bad[] = {
        "",    "24:00",     "03:60",  "2026-02-30",           "2026-13-01 00:00", "03:10 pm", "1798156800000",
        "-15", "yesterday", "nowish", "2026-12-25T03:10:00+1"};
    struct error err;
    int64_t time_ms;

    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(time_parse(bad[i], AT(12, 0), &time_ms, NULL, &err));
}

static void a_time_of_day_takes_its_date_from_the_other_end(void **state)
{
    static const struct {
        const char *from, *to;
        int64_t now_ms;
        struct time_range range;
    } cases[] = {
        {"03:10", "03:20", AT(3, 15), {AT(3, 10), AT(3, 20)}},
        {"23:50", "00:10", AT(9, 0), {AT(-1, 50), AT(0, 10)}},
        {"2026-12-20 03:10", "03:20", AT(9, 0), {AT(-117, 10), AT(-117, 20)}},
        {"03:10", "2026-12-20 03:20", AT(9, 0), {AT(-117, 10), AT(-117, 20)}},
        {NULL, "03:20", AT(9, 0), {TIME_MIN_MS, AT(3, 20)}},
    };
    struct time_range range;
    struct error err;
    bool is_local;

    use_zone("UTC");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(time_parse_range(cases[i].from, cases[i].to, cases[i].now_ms, &range, &is_local, &err));
        assert_int_equal(range.from_ms, cases[i].range.from_ms);
        assert_int_equal(range.to_ms, cases[i].range.to_ms);
        assert_true(is_local);
    }
    assert_false(time_parse_range("-5m", "-10m", AT(9, 0), &range, &is_local, &err));
    assert_contains(err.message, "the range is empty");
}

static void a_range_names_its_zone(void **state)
{
    use_zone(CENTRAL_EUROPE);
    assert_string_equal(time_range_label((struct time_range){AT(2, 10), AT(2, 20)}).text,
                        "2026-12-25 03:10:00 to 03:20:00 CET (+01:00)");
}

static void durations_are_read_and_written(void **state)
{
    static const char *const texts[] = {"250ms", "9.5s", "1m", "6m40s", "1h30m", "30d", "2d12h"};
    struct error err;
    int64_t duration_ms;

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_true(duration_parse(texts[i], &duration_ms, &err));
        assert_string_equal(duration_label(duration_ms).text, texts[i]);
    }
    assert_true(duration_parse("1h30m", &duration_ms, &err));
    assert_int_equal(duration_ms, 5400000);
    assert_false(duration_parse("10", &duration_ms, &err));
    assert_string_equal(err.message, "\"10\" has no unit; write 10s or 10m");
    assert_false(duration_parse("infs", &duration_ms, &err));
    assert_false(duration_parse("99999999999999999999d", &duration_ms, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_time_is_read),
        cmocka_unit_test(what_is_no_time_is_refused),
        cmocka_unit_test(a_time_of_day_takes_its_date_from_the_other_end),
        cmocka_unit_test(a_range_names_its_zone),
        cmocka_unit_test(durations_are_read_and_written),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
