/* Zeroes each page of a database in turn, or cuts the file off there. Storing and deleting must go on, a salvage must
 * give a valid file, a gap must cover all that is lost, and nothing may be stored twice. */
#include <unistd.h>

#include "core/log.h"
#include "core/memory.h"
#include "core/sqlite.h"
#include "ingest/import.h"
#include "storage/salvage.h"
#include "tests/faults/audit.h"
#include "tests/faults/fake_loop.h"
#include "tests/faults/faulty_disk.h"
#include "tests/faults/stored_work.h"
#include "tests/support/support.h"

#define HOURS 8
#define SEALED_HOURS 4
#define IMPORTED_WORK HOURS /* The recording has this work and the profile has the next, both in the last hour. */
#define NEW_WORK (HOURS + 2)

static struct {
    struct arena arena;
    const char *folder, *database, *files[2];
    struct bytes healthy;
    struct pipeline pipeline;
    struct maintenance maintenance;
    int64_t page;
} fixture;

/* Work number n is in the hour that ends n hours after noon. */
static int64_t end_of_work_ms(int number)
{
    return NOON_MS + MIN(number, HOURS - 1) * HOUR_MS - MINUTE_MS;
}

static bool add_work(int number, struct error *err)
{
    struct stored_work work = {{number, 1}, {end_of_work_ms(number) - SECOND_MS, end_of_work_ms(number)}, .depth = 150};

    return writer_run(&fixture.pipeline.writer, stored_work_add, &work, err);
}

static bool always_exists(const struct expired_watermark *watermark)
{
    return true;
}

static void start(struct storage_policy policy)
{
    struct writer *writer = &fixture.pipeline.writer;
    struct error err;

    fixture.pipeline = (struct pipeline){.job_bytes = 64 * MIB};
    fixture.maintenance = (struct maintenance){writer, fixture.database, always_exists, true};
    assert_succeeds(writer_init(writer, store_open_exclusive(fixture.database, MIB, &policy, NULL, &err)), &err);
}

static void stop(void)
{
    maintenance_release(&fixture.maintenance);
    writer_close(&fixture.pipeline.writer);
}

static void import_files(void)
{
    struct import import = {0};
    struct error err;

    feed_init(&import.feed, &fixture.pipeline, &(struct origin){"api", "a", "{}"}, &(struct decode_options){0}, NULL);
    for (size_t i = 0; i < COUNT_OF(fixture.files); i++)
        if (!import_file(&import, fixture.files[i], &err))
            assert_int_equal(err.kind, ERROR_INPUT); /* A chunk whose watermark is lost may be refused. */
    import_release(&import);
}

static void restore_database(void)
{
    faulty_disk_forget();
    database_delete_files(fixture.database);
    scratch_file_write(fixture.database, fixture.healthy);
    fake_clock_advance(SECOND_MS); /* A salvage keeps the old file under a name that has the time in it. */
}

static int64_t page_count(void)
{
    return (int64_t)fixture.healthy.size / PAGE_BYTES;
}

/* Checks that each piece of work from `first` on is stored once, or else is covered by a gap. Returns how many are
 * lost. */
static int check_database(int first)
{
    static struct audit audit;
    struct arena arena = {0};
    int lost_count = 0;

    audit_database(fixture.database, &arena, &audit);
    for (int number = first; number < NEW_WORK; number++) {
        bool is_reported = false;
        for (const struct gap *gap = audit.gaps.items; gap < audit.gaps.items + audit.gaps.count; gap++)
            is_reported |= gap->start_ms < end_of_work_ms(number) && gap->end_ms >= end_of_work_ms(number);
        assert_in_range(audit.amounts[number], !is_reported, 1);
        lost_count += !audit.amounts[number];
    }
    arena_release(&arena);
    return lost_count;
}

static int salvage_and_check(int first)
{
    struct error err;

    start((struct storage_policy){0});
    assert_succeeds(salvage_database(&fixture.pipeline.writer, false, &err), &err);
    stop();
    return check_database(first);
}

static void a_salvage_loses_little_and_doubles_nothing(void **state)
{
    int cheap_count = 0;

    for (fixture.page = 2; fixture.page <= page_count(); fixture.page++) {
        restore_database();
        zero_page(fixture.database, fixture.page);
        cheap_count += salvage_and_check(0) <= 2;
        start((struct storage_policy){0});
        import_files();
        stop();
        check_database(0);
    }
    print_message("%d of %d pages cost at most two pieces of work\n", cheap_count, (int)page_count());
    assert_true(cheap_count > page_count() / 2);
}

static void a_truncated_file_is_salvaged(void **state)
{
    for (fixture.page = 1; fixture.page < page_count(); fixture.page += 5) {
        restore_database();
        assert_int_equal(truncate(fixture.database, fixture.page * PAGE_BYTES + 1000), 0);
        salvage_and_check(0);
    }
}

/* Lets the first hours expire, seals all the others, and stores new work. The first try to store it may meet the
 * damage, so there is a second, as in the daemon. */
static void maintain_and_store(void)
{
    struct error err;

    start((struct storage_policy){.retention_ms = 2 * HOUR_MS});
    for (int tries = 0; tries < 2; tries++) {
        maintain_until_done(&fixture.maintenance, NOON_MS + HOURS * HOUR_MS - SECOND_MS);
        if (add_work(NEW_WORK, &err))
            break;
        assert_int_equal(tries, 0);
    }
    stop();
}

static void maintenance_gets_past_any_damaged_page(void **state)
{
    for (fixture.page = 2; fixture.page <= page_count(); fixture.page++) {
        restore_database();
        zero_page(fixture.database, fixture.page);
        maintain_and_store();
        /* Without a salvage, the audit would fail on damage that maintenance has not met. */
        salvage_and_check(HOURS - 2);
        assert_int_equal(query_database(fixture.database, "SELECT count(DISTINCT hour_end) <= 2 FROM _segment"), 1);
    }
}

/* The old file is not changed until the new one is complete, so a second salvage gives the same result. */
static void a_salvage_that_is_cut_short_loses_nothing_more(void **state)
{
    struct error err;
    bool has_struck = true;

    fixture.page = page_count() / 2;
    restore_database();
    zero_page(fixture.database, fixture.page);
    int lost_count = salvage_and_check(0);
    for (size_t nth = 1; has_struck; nth += 37) {
        uint64_t random = nth;
        restore_database();
        zero_page(fixture.database, fixture.page);
        start((struct storage_policy){0});
        faulty_disk_arm(nth % 2 ? DISK_FREEZES : DISK_FAILS_ONCE, nth);
        salvage_database(&fixture.pipeline.writer, false, &err);
        stop();
        has_struck = faulty_disk_has_struck();
        assert_true(has_struck || nth > 1);
        faulty_disk_cut_power(&random);
        assert_int_equal(salvage_and_check(0), lost_count);
    }
}

/* The tables are read from the schema, so this also covers a table that a later format adds. */
static void a_salvage_of_a_sound_file_keeps_every_row_of_every_table(void **state)
{
    static const char fill[] =
        "INSERT INTO _policy VALUES (1, 2, 3, 4, 0); INSERT INTO _clock VALUES (5); "
        "INSERT INTO _target VALUES ('api', 'a', 'url', 'up', 6, NULL); "
        "INSERT INTO _admitted_value VALUES (7, 'api', 'a', '', 'main'); "
        "INSERT INTO _destination VALUES (8, 'url', 1); "
        "INSERT INTO _unsent SELECT 9, 8, max(id), 10, 1, 2, 3 FROM _segment WHERE state = 'sealed'";
    /* The rows of these tables get new ids or states, or are split differently, so they cannot be compared. */
    static const char rebuilt[] = " _segment _tree_string _tree_frame _tree_run _window _window_samples ";
    struct database db = {0};
    struct error err;

    restore_database();
    sqlite3_open(fixture.database, &db.connection);
    db_execute(&db, fill);
    db_execute(&db, arena_printf(&fixture.arena, "VACUUM INTO '%s/old.db'", fixture.folder));
    assert_succeeds(db_check(&db, &err), &err);
    db_close(&db);
    assert_int_equal(salvage_and_check(0), 0);

    sqlite3_open(fixture.database, &db.connection);
    db_execute(&db, arena_printf(&fixture.arena, "ATTACH '%s/old.db' AS old", fixture.folder));
    db_execute(&db, "DELETE FROM _gap WHERE reason = 'database_damaged'");
    sqlite3_stmt *row = db_start(&db, "SELECT name FROM old.sqlite_schema WHERE type = 'table'", NULL);
    while (db_step(&db, row)) {
        const char *name = db_text(row, 0);
        bool is_rebuilt = strstr(rebuilt, arena_printf(&fixture.arena, " %s ", name)) || *name != '_';
        const char *columns = is_rebuilt ? "count(*) > 0" : "*";
        const char *sql =
            arena_printf(&fixture.arena, "SELECT NOT EXISTS (SELECT %s FROM old.%s EXCEPT SELECT %s FROM main.%s)",
                         columns, name, columns, name);
        if (!db_integer(&db, sql, NULL))
            fail_msg("%s differs", name);
    }
    assert_succeeds(db_check(&db, &err), &err);
    db_close(&db);
}

static int print_failed_page(void **state)
{
    if (fixture.page < page_count())
        print_message("the last page was %d\n", (int)fixture.page);
    return 0;
}

static void make_files(void)
{
    int64_t end_ms = end_of_work_ms(IMPORTED_WORK);
    struct jfr_writer chunk = {&fixture.arena, (end_ms - SECOND_MS) * NS_PER_MS, 1};

    jfr_writer_begin(&chunk);
    jfr_writer_flush(&chunk, (struct work){IMPORTED_WORK, 1}, SECOND_MS * NS_PER_MS, true);
    fixture.files[0] = arena_printf(&fixture.arena, "%s/a.jfr", fixture.folder);
    scratch_file_write(fixture.files[0], byte_array_view(&chunk.bytes));
    fixture.files[1] = arena_printf(&fixture.arena, "%s/a.pb", fixture.folder);
    scratch_file_write(fixture.files[1], pprof_cpu_profile((struct work){IMPORTED_WORK + 1, 1}, &fixture.arena));
    scratch_file_set_time(fixture.files[1], end_ms);
}

static int make_fixture(void **state)
{
    struct error err;

    fake_reset(1, NOON_MS + HOURS * HOUR_MS, false);
    fixture.folder = scratch_folder_make(&fixture.arena);
    fixture.database = arena_printf(&fixture.arena, "%s/profiles.db", fixture.folder);
    make_files();
    start((struct storage_policy){.seal_after_ms = (HOURS - SEALED_HOURS + 1) * HOUR_MS});
    for (int number = 0; number < HOURS; number++)
        assert_succeeds(add_work(number, &err), &err);
    import_files();
    maintain_until_done(&fixture.maintenance, time_now_ms());
    assert_int_equal(fixture.maintenance.sealed_count, SEALED_HOURS);
    stop();
    assert_int_equal(check_database(0), 0);
    fixture.healthy = scratch_file_read(fixture.database, &fixture.arena);
    return 0;
}

static int remove_fixture(void **state)
{
    faulty_disk_forget();
    scratch_folder_remove(fixture.folder);
    arena_release(&fixture.arena);
    return memory_used_bytes() != 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_salvage_of_a_sound_file_keeps_every_row_of_every_table),
        cmocka_unit_test_teardown(a_salvage_loses_little_and_doubles_nothing, print_failed_page),
        cmocka_unit_test_teardown(a_truncated_file_is_salvaged, print_failed_page),
        cmocka_unit_test_teardown(maintenance_gets_past_any_damaged_page, print_failed_page),
        cmocka_unit_test(a_salvage_that_is_cut_short_loses_nothing_more),
    };

    log_mute(true);
    faulty_disk_install();
    return cmocka_run_group_tests(tests, make_fixture, remove_fixture);
}
