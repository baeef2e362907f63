/* tests/core/test_units.c: converting, formatting and parsing values with units. */
#include "core/units.h"
#include "tests/support/support.h"

static void labels_are_those_of_pprof(void **state)
{
    static const struct {
        int64_t value;
        const char *from, *to, *label;
    } cases[] = {
        {0, "bytes", "auto", "0"},
        {1023, "bytes", "auto", "1023B"},
        {1024, "bytes", "auto", "1kB"},
        {1536, "bytes", "auto", "1.50kB"},
        {1048575, "bytes", "auto", "1024kB"},
        {1048576, "B", "auto", "1MB"},
        {-1536, "bytes", "auto", "-1.50kB"},
        {1152921504606846976, "bytes", "auto", "1024PB"},
        {2048, "KB", "auto", "2MB"},
        {1, "megabytes", "kb", "1024kB"},
        {1, "KiB", "auto", "1"},
        {1, "bytes", "mb", "0"},
        {5, "bytes", "seconds", "5B"},
        {0, "ns", "auto", "0"},
        {999, "nanoseconds", "auto", "999ns"},
        {1000, "ns", "auto", "1us"},
        {1500000, "nanoseconds", "auto", "1.50ms"},
        {999999999, "ns", "auto", "1000ms"},
        {90, "seconds", "auto", "90s"},
        {3599, "sec", "auto", "3599s"},
        {3600, "s", "auto", "1hrs"},
        {172800, "s", "auto", "48hrs"},
        {1, "hours", "s", "3600s"},
        {2, "minutes", "auto", "2"},
        {2, "days", "auto", "2"},
        {1500, "microseconds", "auto", "1.50ms"},
        {1500, "us", "auto", "1.50ms"},
        {1500, "μs", "auto", "1500"},
        {1500, "MS", "auto", "1.50s"},
        {1500, "ms", "bogus", "1.50s"},
        {1, "ns", "s", "0"},
        {1234567, "count", "auto", "1234567"},
        {5, "count", "count", "5"},
        {5, "widgets", "auto", "5"},
        {5, "widgets", "widgets", "5widgets"},
        {5, "count", "ms", "5ms"},
        {1500, "milligcu", "auto", "1.50GCU"},
        {INT64_MIN, "bytes", "auto", "-9223372036854775808B"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(unit_label((double)cases[i].value, cases[i].from, cases[i].to).text, cases[i].label);
}

static void percentages_are_those_of_pprof(void **state)
{
    static const struct {
        int64_t value, total;
        const char *label;
    } cases[] = {
        {0, 100, "    0%"},      {1, 0, "    0%"},        {1, 1, "  100%"},        {9995, 10000, "  100%"},
        {9994, 10000, "99.94%"}, {1, 3, "33.33%"},        {1, 100, " 1.00%"},      {999, 100000, "    1%"},
        {1, 200, "  0.5%"},      {123, 100000, " 0.12%"}, {1, 1000000, "0.0001%"}, {1, 100000000, "1e-06%"},
        {-1, 4, "25.00%"},       {3, 2, "150.00%"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(unit_percentage(cases[i].value, cases[i].total).text, cases[i].label);
}

static void values_convert_to_the_finest_common_unit(void **state)
{
    struct error err;
    const char *finest;
    int64_t value;

    assert_true(unit_finest("seconds", "Milliseconds", &finest, &err));
    assert_string_equal(finest, "Milliseconds");
    assert_true(unit_convert(3, "seconds", finest, &value));
    assert_int_equal(value, 3000);
    assert_true(unit_finest("kb", "megabytes", &finest, &err));
    assert_true(unit_convert(INT64_C(1) << 52 | 1, "megabytes", finest, &value));
    assert_int_equal(value, INT64_C(1) << 62 | 1024);
    assert_true(unit_finest("widgets", "widgets", &finest, &err));
    assert_false(unit_convert(INT64_MAX / 2, "hours", "ns", &value));
}

static void units_of_two_families_are_refused_by_name(void **state)
{
    struct error err;
    const char *finest;

    assert_false(unit_finest("bytes", "seconds", &finest, &err));
    assert_string_equal(err.message, "values in bytes and in seconds cannot be added up");
    assert_false(unit_finest("widgets", "count", &finest, &err));
}

static void sizes_are_read_as_people_write_them(void **state)
{
    static const struct {
        const char *text;
        int64_t bytes;
    } cases[] = {{"256MiB", 256 << 20}, {"2 GiB", INT64_C(2) << 30}, {"2GB", 2000000000}, {"1.5k", 1536}, {"7b", 7}};
    static const char *const bad[] = {"", "10", "MiB", "-1MiB", "1e3MiB", "1.2.3MB", "9999999999TiB", "1 parsec"};
    struct error err;
    int64_t bytes;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(unit_parse_size(cases[i].text, &bytes, &err));
        assert_int_equal(bytes, cases[i].bytes);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(unit_parse_size(bad[i], &bytes, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_are_those_of_pprof),
        cmocka_unit_test(percentages_are_those_of_pprof),
        cmocka_unit_test(values_convert_to_the_finest_common_unit),
        cmocka_unit_test(units_of_two_families_are_refused_by_name),
        cmocka_unit_test(sizes_are_read_as_people_write_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
