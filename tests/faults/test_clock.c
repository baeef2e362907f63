/* Tests retention under a system clock that jumps. The database has a profile from each of the last 30 days. */
#include "core/log.h"
#include "storage/trusted_clock.h"
#include "tests/faults/audit.h"
#include "tests/faults/fake_loop.h"
#include "tests/faults/stored_work.h"
#include "tests/support/support.h"

#define DAYS 30
#define JUMP_MS (40 * DAY_MS)

static struct {
    struct arena arena;
    const char *folder, *database;
    struct writer writer;
    struct maintenance maintenance;
    struct trusted_clock clock;
} fixture;

static void start(void)
{
    struct storage_policy policy = {.retention_ms = DAYS * DAY_MS, .seal_after_ms = DAY_MS};
    struct error err;

    fixture.maintenance = (struct maintenance){&fixture.writer, fixture.database, .is_thorough = true};
    memset(&fixture.clock, 0, sizeof fixture.clock);
    assert_true(writer_init(&fixture.writer, store_open_exclusive(fixture.database, MIB, &policy, NULL, &err)));
}

static void stop(void)
{
    maintenance_release(&fixture.maintenance);
    writer_close(&fixture.writer);
}

static void run_for(int64_t time_ms)
{
    for (int64_t step_ms = MIN(time_ms / 2, 10 * MINUTE_MS); time_ms > 0; time_ms -= step_ms) {
        fake_clock_advance(step_ms);
        maintain_until_done(&fixture.maintenance, trusted_clock_read(&fixture.clock, &fixture.writer));
    }
}

static int64_t query(const char *sql)
{
    return query_database(fixture.database, sql);
}

static int64_t stored_days(void)
{
    return query("SELECT count(*) FROM profiles");
}

static void a_jump_that_is_undone_deletes_nothing_and_is_one_gap(void **state)
{
    int64_t before_ms = time_now_ms();

    for (int direction = 1; direction >= -1; direction -= 2) {
        fake_clock_step(direction * JUMP_MS);
        run_for(8 * SECOND_MS);
        fake_clock_step(-direction * JUMP_MS);
        run_for(8 * SECOND_MS);
        assert_int_equal(fixture.clock.lag_ms, 0);
    }
    assert_int_equal(stored_days(), DAYS);
    assert_int_equal(query("SELECT count(*) FROM profiles WHERE NOT sealed"), 1);
    assert_int_equal(query("SELECT count(*) FROM gaps WHERE reason = 'clock_jump' AND end_time - start_time = 8"), 2);
    assert_int_equal(query("SELECT min(start_time) * 1000 FROM gaps"), before_ms + 4 * SECOND_MS);
}

static void a_jump_across_restarts_is_held_back_until_it_is_confirmed(void **state)
{
    struct held_back released;
    struct error err;

    for (int restarts = 0; restarts < 2; restarts++) {
        stop();
        fake_clock_step(JUMP_MS);
        start();
        run_for(20 * MINUTE_MS);
        assert_int_equal(stored_days(), DAYS);
    }
    assert_true(writer_run(&fixture.writer, trusted_clock_confirm, &released, &err));
    assert_int_equal(released.hour_count, DAYS);
    run_for(2 * SECOND_MS);
    assert_int_equal(stored_days(), 0);
}

static void retention_catches_up_with_a_lasting_jump_at_twice_the_speed(void **state)
{
    fake_clock_step(2 * DAY_MS);
    run_for(DAY_MS);
    assert_int_equal(stored_days(), DAYS - 2);
    run_for(DAY_MS);
    assert_int_equal(stored_days(), DAYS - 4);
    assert_int_equal(fixture.clock.lag_ms, 0);
    run_for(DAY_MS);
    assert_int_equal(stored_days(), DAYS - 5);
}

static void a_jump_of_both_clocks_is_held_back_too(void **state)
{
    fake_clock_advance(JUMP_MS);
    run_for(8 * SECOND_MS);
    assert_int_equal(stored_days(), DAYS);
}

/* Otherwise a time that was wrongly trusted once would let the same jump through again. */
static void a_clock_that_stays_behind_is_trusted_after_a_day(void **state)
{
    fake_clock_step(-JUMP_MS);
    run_for(DAY_MS + HOUR_MS);
    fake_clock_step(2 * JUMP_MS - DAY_MS);
    run_for(HOUR_MS);
    assert_true(fixture.clock.lag_ms > 2 * JUMP_MS - 2 * DAY_MS);
}

static int fill_database(void **state)
{
    struct error err;

    fake_reset(1, NOON_MS, false);
    fixture.folder = scratch_folder_make(&fixture.arena);
    fixture.database = arena_printf(&fixture.arena, "%s/profiles.db", fixture.folder);
    start();
    for (int day = 0; day < DAYS; day++) {
        int64_t end_ms = NOON_MS - day * DAY_MS - 12 * HOUR_MS;
        assert_true(
            writer_run(&fixture.writer, stored_work_add, &(struct stored_work){{day, 1}, {end_ms, end_ms}}, &err));
    }
    run_for(2 * SECOND_MS);
    return 0;
}

static int remove_database(void **state)
{
    stop();
    scratch_folder_remove(fixture.folder);
    arena_release(&fixture.arena);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fill_database, remove_database)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_jump_that_is_undone_deletes_nothing_and_is_one_gap),
        TEST(a_jump_across_restarts_is_held_back_until_it_is_confirmed),
        TEST(retention_catches_up_with_a_lasting_jump_at_twice_the_speed),
        TEST(a_jump_of_both_clocks_is_held_back_too),
        TEST(a_clock_that_stays_behind_is_trusted_after_a_day),
    };

    log_mute(true);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
