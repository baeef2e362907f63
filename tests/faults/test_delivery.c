/* Pushes profiles to a database and forwards them from there, through repeats, refusals, timeouts, restarts and power
 * cuts. Each profile has work of its own number, so the sums at the destination show what was lost or doubled. */
#include <inttypes.h>

#include "core/log.h"
#include "core/sqlite.h"
#include "exchange/forwarder.h"
#include "exchange/pyroscope/exporter.h"
#include "exchange/pyroscope/pushes.h"
#include "tests/faults/audit.h"
#include "tests/faults/fake_loop.h"
#include "tests/faults/fake_pyroscope.h"
#include "tests/faults/faulty_disk.h"
#include "tests/support/support.h"

#define CUTS_AT_EACH_PLACE 8
#define SEED_COUNT 20
#define MAX_TURNS 2000

static const struct forward_config config = {"http://hub/push", "hub", .exporter = &pyroscope_exporter};

static struct {
    struct arena arena;
    const char *folder, *database;
    struct pipeline pipeline;
} host;

static bool name_destination(struct store *store, void *context, struct error *err)
{
    const char *name = config.name;

    store_set_destinations(store, (struct string_list){&name, 1});
    return true;
}

static void open_pipeline(void)
{
    struct error err;

    host.pipeline = (struct pipeline){.job_bytes = 64 * MIB};
    assert_succeeds(writer_init(&host.pipeline.writer,
                                store_open_exclusive(host.database, MIB, &(struct storage_policy){0}, NULL, &err)) &&
                        writer_run(&host.pipeline.writer, name_destination, NULL, &err),
                    &err);
}

/* Starts with an empty database and an empty destination. The caller closes the writer. */
static void begin(uint64_t seed, struct fake_pyroscope destination)
{
    fake_reset(seed, NOON_MS, false);
    fake_pyroscope = destination;
    faulty_disk_forget();
    database_delete_files(host.database);
    open_pipeline();
}

static void cut_power_and_restart(uint64_t *random)
{
    faulty_disk_freeze();
    writer_close(&host.pipeline.writer);
    faulty_disk_cut_power(random);
    open_pipeline();
}

/* Returns whether the push is acknowledged. `until` may be NULL. */
static bool push_body(struct bytes bytes, const char *format, const char *until)
{
    static const struct push_config pushes = {.max_series = 1};
    struct ingest_parameters parameters = {"api", .until = until, .format = format};
    struct memory_source body = memory_source_of(bytes);
    struct receiver receiver;
    struct arena arena = {0};
    struct error err;

    receiver_init(&receiver, &pushes, &host.pipeline);
    bool ok =
        pyroscope_ingest(&(struct push){&receiver, &arena, "host"}, &parameters, &body.source, bytes_of(""), &err);
    receiver_release(&receiver);
    arena_release(&arena);
    return ok;
}

static bool push_work(int number, int64_t until_ms)
{
    const char *until = until_ms ? arena_printf(&host.arena, "%" PRId64, until_ms / SECOND_MS) : NULL;

    return push_body(pprof_cpu_profile((struct work){number, 1}, &host.arena), "pprof", until);
}

/* Stores one sample of each of the first `count` pieces of work, `spacing_ms` apart, up to noon. */
static void store_backlog(int count, int64_t spacing_ms)
{
    for (int number = 0; number < count; number++)
        assert_true(push_work(number, NOON_MS - (count - 1 - number) * spacing_ms));
}

/* Runs a new forwarder, and lets a second pass each time that it waits. Stops it when all is sent, or at its
 * `turn_count`th wait. Returns whether all is sent. */
static bool forward(size_t turn_count)
{
    uv_loop_t loop;
    struct job_queue queue = {&loop, 1};
    struct forwarder forwarder;
    bool is_sent = false;

    assert_int_equal(uv_loop_init(&loop), 0);
    forwarder_start(&forwarder, &config, host.database, &host.pipeline, &queue);
    for (size_t turn = 0; turn < turn_count && !is_sent; turn++) {
        while (fake_loop_step(&loop))
            continue;
        is_sent = !forwarder.backlog;
        fake_clock_advance(SECOND_MS);
    }
    forwarder_stop(&forwarder);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    forwarder_release(&forwarder);
    return is_sent;
}

/* Closes the writer, and returns how many profiles the database's gaps report as not forwarded. */
static int64_t finish(struct audit *audit)
{
    int64_t count = 0;

    writer_close(&host.pipeline.writer);
    audit_database(host.database, &host.arena, audit);
    for (size_t i = 0; i < audit->gaps.count; i++)
        count += strcmp(audit->gaps.items[i].reason, GAP_NOT_FORWARDED) == 0 ? audit->gaps.items[i].count : 0;
    return count;
}

static void a_power_cut_repeats_at_most_one_round(void **state)
{
    const int count = 12;
    uint64_t random = 1;
    size_t all_repeats = 0;
    bool has_struck = true;

    for (size_t cut = 0; has_struck; cut++) {
        begin(1, (struct fake_pyroscope){0});
        store_backlog(count, 15 * MINUTE_MS);
        faulty_disk_arm(DISK_FREEZES, 1 + cut / CUTS_AT_EACH_PLACE);
        forward(1);
        has_struck = faulty_disk_has_struck();
        size_t repeats = 0, most_repeats = has_struck ? fake_pyroscope.largest_round : 0;
        cut_power_and_restart(&random);

        assert_true(forward(1));
        writer_close(&host.pipeline.writer);
        for (int number = 0; number < count; number++) {
            assert_in_range(fake_pyroscope.kept[number], 1, 2);
            repeats += fake_pyroscope.kept[number] == 2;
        }
        assert_in_range(repeats, 0, most_repeats);
        all_repeats += repeats;
    }
    assert_true(all_repeats > 0);
}

static void faults_and_restarts_double_nothing_and_every_loss_is_a_gap(void **state)
{
    const int count = 100;
    struct audit audit;

    for (uint64_t seed = 1; seed <= SEED_COUNT; seed++) {
        begin(seed, (struct fake_pyroscope){.bytes_per_second = seed % 2 ? 4 * KIB : 0, .fault_odds = 3 + seed});
        store_backlog(count, seed % 3 ? MINUTE_MS : SECOND_MS); /* Windows that are so close go in bundles. */
        for (size_t restarts = 0; !forward(1 + fake_roll(4)); restarts++)
            assert_true(restarts < MAX_TURNS);
        int64_t unconfirmed_count = 0;
        for (int number = 0; number < count; number++) {
            assert_in_range(fake_pyroscope.kept[number], !fake_pyroscope.is_unconfirmed[number], 1);
            unconfirmed_count += fake_pyroscope.is_unconfirmed[number];
        }
        assert_int_equal(finish(&audit), unconfirmed_count);
    }
}

static void a_backlog_across_the_age_limit_and_the_rate_limit_is_exact(void **state)
{
    const int count = 90, young_count = 19;
    struct audit audit;

    /* No profile is so near the age limit that it could cross it while the backlog is sent. */
    begin(1, (struct fake_pyroscope){.max_age_ms = 94 * MINUTE_MS, .bytes_per_second = KIB});
    store_backlog(count, 5 * MINUTE_MS);
    assert_true(forward(MAX_TURNS));
    for (int number = 0; number < count; number++)
        assert_int_equal(fake_pyroscope.kept[number], number >= count - young_count);
    assert_int_equal(finish(&audit), count - young_count);
    assert_true(fake_pyroscope.throttled_count > 0);
    assert_in_range(fake_pyroscope.too_old_count, 1, fake_pyroscope.largest_round);
}

static void a_large_backlog_is_paced_to_the_rate_limit(void **state)
{
    const int count = 120, stack_count = 40;
    byte_array text = {0};

    begin(1, (struct fake_pyroscope){.bytes_per_second = 200 * KIB});
    for (int number = 0; number < count; number++) {
        text.count = 0;
        for (int i = 0; i < stack_count; i++) {
            struct bytes line = bytes_of(arena_printf(&host.arena, WORK_PREFIX "%d;f%01000d 1\n", number, i));
            byte_array_append(&host.arena, &text, line.data, line.size);
        }
        assert_true(push_body(byte_array_view(&text), "folded",
                              arena_printf(&host.arena, "%" PRId64, NOON_MS / SECOND_MS - 10 * (count - number))));
    }
    assert_true(forward(MAX_TURNS));
    writer_close(&host.pipeline.writer);
    for (int number = 0; number < count; number++)
        assert_int_equal(fake_pyroscope.kept[number], stack_count);
    assert_in_range(fake_pyroscope.throttled_count, 1, count / 5);
}

static void a_destination_that_hangs_gets_no_more_profiles_until_it_answers(void **state)
{
    const int count = 10;
    struct audit audit;

    begin(1, (struct fake_pyroscope){.requests_before_hang = 2}); /* The first request is an empty one. */
    store_backlog(count, MINUTE_MS);
    assert_false(forward(200));
    assert_true(fake_pyroscope.request_count > 5);
    assert_false(forward(200)); /* A restart costs nothing more. */
    fake_pyroscope.requests_before_hang = 0;
    assert_true(forward(1));
    for (int number = 0; number < count; number++)
        assert_int_equal(fake_pyroscope.kept[number], 1);
    assert_int_equal(finish(&audit), 2); /* The first round has one profile, and the second has two. */
}

static void a_timeout_loses_nothing_if_the_destination_ignores_repeats(void **state)
{
    const int count = 100;
    struct audit audit;
    int64_t missing_count = 0, repeat_count = 0;

    begin(1, (struct fake_pyroscope){.fault_odds = 4, .says_it_ignores_repeats = true});
    store_backlog(count, SECOND_MS);
    assert_true(forward(MAX_TURNS));
    for (int number = 0; number < count; number++) {
        missing_count += !fake_pyroscope.kept[number];
        repeat_count += fake_pyroscope.kept[number] > 1;
    }
    assert_true(repeat_count > 0);
    assert_int_equal(finish(&audit), missing_count);
}

/* A sender repeats a push until it is acknowledged, and then sends the same bytes twice more. */
static void repeated_pushes_count_once_only_if_they_state_a_time(void **state)
{
    enum { TIMED, UNTIMED };
    uint64_t random = 1;
    struct audit audit;
    bool has_struck = true;

    for (size_t nth = 1; has_struck; nth++) {
        begin(nth, (struct fake_pyroscope){0});
        faulty_disk_arm(DISK_FREEZES, nth);
        bool is_acknowledged = push_work(TIMED, NOON_MS);
        has_struck = faulty_disk_has_struck();
        cut_power_and_restart(&random);

        for (int tries = is_acknowledged; tries < 3; tries++)
            assert_true(push_work(TIMED, NOON_MS));
        for (int tries = 0; tries < 3; tries++)
            assert_true(push_work(UNTIMED, 0));
        assert_true(forward(1));
        assert_int_equal(finish(&audit), 0);
        assert_int_equal(audit.amounts[TIMED], 1);
        assert_int_equal(audit.amounts[UNTIMED], 3);
        assert_int_equal(fake_pyroscope.kept[TIMED], 1);
        assert_int_equal(fake_pyroscope.kept[UNTIMED], 3);
    }
}

static int make_folder(void **state)
{
    host.folder = scratch_folder_make(&host.arena);
    host.database = arena_printf(&host.arena, "%s/profiles.db", host.folder);
    faulty_disk_install();
    return 0;
}

static int remove_folder(void **state)
{
    faulty_disk_forget();
    scratch_folder_remove(host.folder);
    arena_release(&host.arena);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_power_cut_repeats_at_most_one_round),
        cmocka_unit_test(faults_and_restarts_double_nothing_and_every_loss_is_a_gap),
        cmocka_unit_test(a_backlog_across_the_age_limit_and_the_rate_limit_is_exact),
        cmocka_unit_test(a_large_backlog_is_paced_to_the_rate_limit),
        cmocka_unit_test(a_destination_that_hangs_gets_no_more_profiles_until_it_answers),
        cmocka_unit_test(a_timeout_loses_nothing_if_the_destination_ignores_repeats),
        cmocka_unit_test(repeated_pushes_count_once_only_if_they_state_a_time),
    };

    log_mute(true);
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
