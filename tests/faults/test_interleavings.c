/* Puts one step of a store between two steps of another, or a failure between a change and its commit. */
#include "core/log.h"
#include "storage/internal.h"
#include "storage/sealing.h"
#include "tests/faults/audit.h"
#include "tests/faults/fake_loop.h"
#include "tests/faults/faulty_disk.h"
#include "tests/faults/stored_work.h"
#include "tests/support/support.h"

static struct {
    struct arena arena;
    const char *folder, *database;
    struct writer daemon, import;
    struct maintenance maintenance;
    struct writer *intruder;
    size_t checkpoint_count, intrusion_count;
} fixture;

static bool add(struct writer *writer, struct stored_work work)
{
    struct error err;

    return writer_run(writer, stored_work_add, &work, &err);
}

static void try_to_write(void)
{
    fixture.checkpoint_count++;
    fixture.intrusion_count += add(fixture.intruder, (struct stored_work){{0, 1}, {NOON_MS, NOON_MS}});
}

static bool set_small_size(struct store *store, void *context, struct error *err)
{
    store_set_policy(store, &(struct storage_policy){.max_size_bytes = 16 * MIB});
    return true;
}

/* A write during another connection's checkpoint is what triggers SQLite's WAL-reset bug. */
static void no_store_writes_while_another_checkpoints(void **state)
{
    struct writer *const writers[] = {&fixture.daemon, &fixture.import};

    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        struct error err;
        assert_succeeds(writer_run(writers[i], set_small_size, NULL, &err), &err); /* Checkpoints then come soon. */
        fixture.intruder = writers[!i];
        fixture.checkpoint_count = 0;
        store_shorten_lock_wait(fixture.intruder->store);
        faulty_disk_intrude_on_checkpoints(try_to_write);
        for (int work = 1; fixture.checkpoint_count < 2; work++)
            assert_true(add(writers[i], (struct stored_work){{work, 1}, {NOON_MS, NOON_MS}, .depth = 100}));
        faulty_disk_intrude_on_checkpoints(NULL);
        assert_int_equal(fixture.intrusion_count, 0);
    }
}

/* Unless `fails` is NULL, the task fails after it has set the policy. */
static bool set_short_retention(struct store *store, void *fails, struct error *err)
{
    store_set_policy(store, &(struct storage_policy){.retention_ms = HOUR_MS, .seal_after_ms = DAY_MS});
    return !fails || error_set(err, ERROR_SYSTEM, "as asked");
}

static void a_policy_takes_effect_only_when_it_is_committed(void **state)
{
    struct error err;

    assert_true(add(&fixture.daemon, (struct stored_work){{1, 1}, {NOON_MS, NOON_MS}}));
    faulty_disk_arm(DISK_FILLS, 1);
    assert_false(writer_run(&fixture.daemon, set_short_retention, NULL, &err));
    faulty_disk_repair();
    assert_false(writer_run(&fixture.daemon, set_short_retention, &fixture, &err));
    maintain_until_done(&fixture.maintenance, NOON_MS + 3 * HOUR_MS);
    assert_int_equal(fixture.maintenance.dropped_count, 0);

    assert_true(writer_run(&fixture.daemon, set_short_retention, NULL, &err));
    maintain_until_done(&fixture.maintenance, NOON_MS + 3 * HOUR_MS);
    assert_int_equal(fixture.maintenance.dropped_count, 1);
}

static bool finish_seal(struct store *store, void *seal, struct error *err)
{
    return store_finish_seal(store, seal, err);
}

static bool begin_seal(struct store *store, void *seal, struct error *err)
{
    segment_close(&store->segments, task_db(store), ((struct seal *)seal)->segment.id);
    store_begin_seal(store, seal, NULL, 0);
    return true;
}

/* Does the first two steps of a seal, then lets an import add `intruder`, and then does the last. Returns how many
 * segments were sealed or thinned. */
static size_t seal_around(struct seal seal, struct stored_work intruder)
{
    struct error err;

    assert_succeeds(writer_run(&fixture.daemon, begin_seal, &seal, &err) && seal_prepare(&seal, fixture.database, &err),
                    &err);
    assert_true(add(&fixture.import, intruder));
    assert_succeeds(writer_run(&fixture.daemon, finish_seal, &seal, &err), &err);
    size_t done_count = seal.done_count;
    seal_release(&seal);
    return done_count;
}

/* The intruder ends inside the stored window, so the store trims that window to begin where the intruder ends. */
static void a_trim_between_the_two_steps_of_a_seal_is_kept(void **state)
{
    assert_true(add(&fixture.import, (struct stored_work){{1, 1}, {NOON_MS - MINUTE_MS, NOON_MS}, KIND_GAUGE}));
    assert_int_equal(seal_around((struct seal){{1, NOON_MS / SECOND_MS, .service = "api"}},
                                 (struct stored_work){{2, 1}, {NOON_MS - MINUTE_MS, NOON_MS - 20000}, KIND_GAUGE}),
                     0);

    maintain_until_done(&fixture.maintenance, NOON_MS + 2 * DAY_MS);
    assert_int_equal(query_database(fixture.database, "SELECT count(*) FROM _block"), 1);
    assert_int_equal(query_database(fixture.database, "SELECT sum(covered_ms) FROM _window"), MINUTE_MS);
}

static void data_that_arrives_while_its_hour_is_thinned_is_kept(void **state)
{
    struct audit audit;

    assert_true(add(&fixture.import, (struct stored_work){{1, 5}, {NOON_MS - MINUTE_MS, NOON_MS}}));
    maintain_until_done(&fixture.maintenance, NOON_MS + 2 * DAY_MS);
    int64_t id = query_database(fixture.database, "SELECT segment_id FROM _block");
    assert_int_equal(seal_around((struct seal){{id, NOON_MS / SECOND_MS, true, "api"}, .thins = true},
                                 (struct stored_work){{2, 7}, {NOON_MS - 2 * MINUTE_MS, NOON_MS - MINUTE_MS}}),
                     1);

    maintain_until_done(&fixture.maintenance, NOON_MS + 2 * DAY_MS);
    audit_database(fixture.database, &fixture.arena, &audit);
    assert_true(audit.amounts[1] == 5 && audit.amounts[2] == 7);
    assert_true(audit.sealed_count == 2 && audit.thinned_count == 1);
}

static int open_stores(void **state)
{
    struct storage_policy policy = STORAGE_POLICY_DEFAULT;
    struct error err;

    fake_reset(1, NOON_MS, false);
    fixture.folder = scratch_folder_make(&fixture.arena);
    fixture.database = arena_printf(&fixture.arena, "%s/profiles.db", fixture.folder);
    fixture.maintenance = (struct maintenance){&fixture.daemon, fixture.database, .is_thorough = true};
    return !writer_init(&fixture.daemon, store_open_exclusive(fixture.database, MIB, &policy, NULL, &err)) ||
           !writer_open(&fixture.import, fixture.database, MIB, &err);
}

static int close_stores(void **state)
{
    maintenance_release(&fixture.maintenance);
    writer_close(&fixture.import);
    writer_close(&fixture.daemon);
    faulty_disk_forget();
    scratch_folder_remove(fixture.folder);
    arena_release(&fixture.arena);
    return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_stores, close_stores)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(no_store_writes_while_another_checkpoints),
        TEST(a_policy_takes_effect_only_when_it_is_committed),
        TEST(a_trim_between_the_two_steps_of_a_seal_is_kept),
        TEST(data_that_arrives_while_its_hour_is_thinned_is_kept),
    };

    log_mute(true);
    faulty_disk_install();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
