/* tests/core/test_backoff.c: the waits between retries. */
#include "core/backoff.h"
#include "core/times.h"
#include "tests/support/support.h"

static void the_wait_doubles_up_to_the_longest(void **state)
{
    static const int64_t waits_ms[] = {1000, 2000, 4000, 5000, 5000};
    struct backoff backoff = {0};

    for (size_t i = 0; i < COUNT_OF(waits_ms); i++) {
        int64_t before_ms = time_now_ms(), due_ms = backoff_fail(&backoff, 1000, 5000);
        assert_int_equal(backoff.wait_ms, waits_ms[i]);
        assert_int_equal(backoff.due_ms, due_ms);
        assert_in_range(due_ms, before_ms + waits_ms[i], time_now_ms() + waits_ms[i]);
    }
}

static void the_longest_wait_also_limits_the_first(void **state)
{
    struct backoff backoff = {0};

    backoff_fail(&backoff, MINUTE_MS, SECOND_MS);
    assert_int_equal(backoff.wait_ms, SECOND_MS);
}

static void a_retry_is_due_before_any_failure_and_after_the_wait(void **state)
{
    struct backoff backoff = {0};

    assert_true(backoff_is_due(&backoff));
    backoff_fail(&backoff, HOUR_MS, DAY_MS);
    assert_false(backoff_is_due(&backoff));
    backoff.due_ms -= HOUR_MS;
    assert_true(backoff_is_due(&backoff));
}

static void setting_the_clock_back_does_not_lengthen_the_wait(void **state)
{
    struct backoff backoff = {0};

    backoff_fail(&backoff, MINUTE_MS, HOUR_MS);
    backoff.due_ms += DAY_MS; /* This is how it looks after the clock has lost a day. */
    assert_true(backoff_is_due(&backoff));
}

static void jitter_varies_within_the_second_half_of_the_wait(void **state)
{
    const struct backoff backoff = {.wait_ms = MINUTE_MS};
    int64_t first_ms = backoff_jittered_wait_ms(&backoff);
    bool varies = false;

    for (int i = 0; i < 10000; i++) {
        int64_t wait_ms = backoff_jittered_wait_ms(&backoff);
        assert_in_range(wait_ms, MINUTE_MS / 2, MINUTE_MS);
        varies |= wait_ms != first_ms;
    }
    assert_true(varies);
}

static void a_wait_too_short_to_halve_gets_no_jitter(void **state)
{
    assert_int_equal(backoff_jittered_wait_ms(&(struct backoff){0}), 0);
    assert_int_equal(backoff_jittered_wait_ms(&(struct backoff){.wait_ms = 1}), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_wait_doubles_up_to_the_longest),
        cmocka_unit_test(the_longest_wait_also_limits_the_first),
        cmocka_unit_test(a_retry_is_due_before_any_failure_and_after_the_wait),
        cmocka_unit_test(setting_the_clock_back_does_not_lengthen_the_wait),
        cmocka_unit_test(jitter_varies_within_the_second_half_of_the_wait),
        cmocka_unit_test(a_wait_too_short_to_halve_gets_no_jitter),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
