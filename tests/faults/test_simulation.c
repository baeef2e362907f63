/* Runs the whole collector, with its timers, jobs, reloads and database, in simulated time while things go wrong in
 * random order. At the end of each run, the database must keep the promises that ledger.c lists.
 *
 * `test_simulation FIRST LAST` runs those seeds. With one seed, it prints each step. */
#include <stdlib.h>
#include <sys/stat.h>

#include "core/log.h"
#include "core/sqlite.h"
#include "daemon/reload.h"
#include "tests/faults/crowding.h"
#include "tests/faults/database_faults.h"
#include "tests/faults/fake_jvm.h"
#include "tests/faults/fake_lists.h"
#include "tests/faults/fake_loop.h"
#include "tests/faults/fake_pusher.h"
#include "tests/faults/fake_service.h"
#include "tests/faults/faulty_disk.h"
#include "tests/support/support.h"

#define QUICK_SEEDS 100
#define STEPS 100
#define MAX_STEPS_AT_ONE_TIME 10000
#define TICK_MS 500
#define LONGEST_INTERVAL_MS (2 * SECOND_MS)
#define STALL_MS (3 * SECOND_MS)
#define PAUSE_MS (150 * SECOND_MS)
#define JUMP_MS (40 * DAY_MS)
#define HOUR_END_MS INT64_C(1767229200000)

static uint64_t first_seed = 1, last_seed = QUICK_SEEDS, seed;

static struct world {
    struct arena arena;
    const char *folder, *database;
    struct ledger ledger;
    struct fake_jvm jvm;
    bool disk_is_failing;
    bool has_crowd;

    bool is_running;
    uv_loop_t loop;
    struct collector collector;
    struct reload reload;
    struct access access;
    int jvm_interval_seconds, go_interval_seconds;
    bool seals_early, config_is_bad, has_short_retention;
} world;

static bool load_config(struct config *config, const void *unused, struct error *err)
{
    const char *text = arena_printf(
        &config->snapshot->arena,
        "{storage: {path: '%s', seal_after: %s, retention: %s}, listen: off, "
        "targets: [{service: " SERVICE_JVM ", jfr: '%s', interval: %ds}, "
        "{service: " SERVICE_GO ", pprof: 'http://go.test', profiles: [cpu, heap], interval: %ds},%s%s]%s",
        world.database, world.seals_early ? "1s" : "1d", world.has_short_retention ? "1s" : "30d", world.jvm.repository,
        world.jvm_interval_seconds, world.go_interval_seconds, fake_lists_config(),
        world.has_crowd ? fake_service_crowd_config(&config->snapshot->arena) : "", world.config_is_bad ? "" : "}");

    world.config_is_bad = false;
    return config_parse(config, "config", bytes_of(text), err) && config_complete(config, err);
}

static void allow_loss(void)
{
    ledger_allow_loss(&world.ledger, false);
    fake_jvm_allow_loss(&world.jvm);
}

static void answer_one(void)
{
    fake_service_answer(!world.disk_is_failing);
}

static void work_until_idle(void)
{
    for (int steps = 0;
         world.is_running && (fake_loop_step(&world.loop) || fake_service_answer(!world.disk_is_failing));)
        if (++steps == MAX_STEPS_AT_ONE_TIME)
            fail_msg("the daemon spins");
}

static void pass(int64_t time_ms)
{
    for (work_until_idle(); time_ms > 0; time_ms -= TICK_MS) {
        fake_clock_advance(TICK_MS);
        work_until_idle();
    }
}

static void start_daemon(void)
{
    static const struct daemon_options options = {load_config};
    struct error err;

    if (world.is_running)
        return;
    struct config *config = config_new(NULL, &err);
    world.config_is_bad = false;
    world.reload = (struct reload){&options, &world.collector, &world.access};
    assert_int_equal(uv_loop_init(&world.loop), 0);
    assert_succeeds(load_config(config, NULL, &err) && collector_open(&world.collector, config, &err) &&
                        collector_start(&world.collector, &world.loop, &err),
                    &err);
    world.collector.context.pipeline.job_bytes = FAKE_JVM_JOB_BYTES;
    world.collector.context.request_slots.limit = REQUEST_SLOTS_LEAST;
    config_unref(config);
    world.is_running = true;
    fake_lists_note_start();
}

static void end_process(void)
{
    world.reload.is_stopping = true;
    collector_stop(&world.collector);
    while (fake_loop_step(&world.loop) || uv_loop_alive(&world.loop))
        continue;
    assert_int_equal(uv_loop_close(&world.loop), 0);
    collector_close(&world.collector);
    world.is_running = false;
}

static void note_that_all_is_read(void)
{
    ledger_expect_stored(&world.ledger);
    fake_jvm_expect_stored(&world.jvm);
}

static void stop_daemon(void)
{
    if (!world.is_running)
        return;
    end_process();
    if (!world.disk_is_failing)
        note_that_all_is_read();
    allow_loss();
}

static void repair_disk(void)
{
    faulty_disk_repair();
    world.disk_is_failing = false;
}

static void break_disk(void)
{
    faulty_disk_arm(fake_roll(2) ? DISK_FAILS_ONCE : DISK_FILLS, 1 + fake_roll(30));
    world.disk_is_failing = true;
    allow_loss();
}

/* About half of the time, the daemon first runs for a tick, so that the kill can come in the middle of a commit. */
static void kill_daemon(void)
{
    if (!world.is_running)
        return;
    faulty_disk_arm(DISK_FREEZES, 1 + fake_roll(40));
    pass((int64_t)fake_roll(2) * TICK_MS);
    faulty_disk_freeze();
    end_process();
    repair_disk();
    allow_loss();
}

static void cut_power(void)
{
    uint64_t random = 1 + fake_roll(SIZE_MAX);

    kill_daemon();
    repair_disk();
    faulty_disk_cut_power(&random);
    ledger_allow_loss(&world.ledger, true);
}

static void reload(void)
{
    int *const intervals[] = {&world.jvm_interval_seconds, &world.go_interval_seconds};

    *intervals[fake_roll(2)] = 1 + (int)fake_roll(2);
    world.seals_early = fake_roll(4);
    world.config_is_bad = !fake_roll(4);
    fake_jvm_allow_loss(&world.jvm);
    if (world.is_running)
        reload_request(&world.reload);
}

static void step_clock(void)
{
    int64_t size_ms = MINUTE_MS + (int64_t)fake_roll(HOUR_MS);

    fake_clock_step(fake_roll(2) ? size_ms : -size_ms);
    world.ledger.clock_era++;
    world.ledger.stepped_ms += size_ms;
}

static void stall(void)
{
    fake_clock_advance(STALL_MS);
    world.ledger.slack_ms += STALL_MS;
    fake_lists_note_pause();
}

static void crowd_or_make_room(void)
{
    if (crowding_is_on())
        crowding_end();
    else
        crowding_begin(world.jvm.repository);
}

static void pass_a_moment(void)
{
    pass(TICK_MS);
}

static void settle(void)
{
    repair_disk();
    start_daemon();
    pass(LONGEST_INTERVAL_MS + SECOND_MS);
    note_that_all_is_read();
    fake_lists_check(world.database);
}

/* For a moment the clock is ahead by more than the retention. The daemon may be restarted at either jump. */
static void jump_clock(void)
{
    settle();
    for (int sign = 1; sign >= -1; sign -= 2) {
        if (fake_roll(2))
            stop_daemon();
        fake_clock_step(sign * JUMP_MS);
        world.ledger.clock_era++;
        settle();
    }
    fake_jvm_rotate(&world.jvm); /* The open chunk has seemed abandoned, so the daemon has closed its file. */
    settle();
    faulty_disk_sync(); /* A power cut that left only data of the future would hide where a gap starts. */
}

/* The new retention would delete the hour that has just ended, but it cannot be stored. */
static void fail_to_shorten_retention(void)
{
    settle();
    faulty_disk_arm(DISK_FILLS, 1);
    world.disk_is_failing = world.has_short_retention = true;
    reload_request(&world.reload);
    work_until_idle();
    world.has_short_retention = false;
    allow_loss();
    settle();
}

static void back_up(void)
{
    settle();
    database_back_up(world.database, &world.arena);
}

static void destroy_database(void)
{
    settle();
    database_destroy(world.database, &world.arena);
    world.disk_is_failing = true;
    pass(2 * SECOND_MS);
    allow_loss();
    ledger_allow_loss(&world.ledger, true);
    fake_lists_note_lost_gaps();
    faulty_disk_sync();
    settle();
}

/* The daemon may meet the damage and salvage the file. Otherwise an operator does. */
static void damage_database(void)
{
    settle();
    stop_daemon();
    database_damage(world.database);
    world.disk_is_failing = true;
    start_daemon();
    pass((int64_t)fake_roll(4) * SECOND_MS);
    stop_daemon();
    database_salvage(world.database);
    ledger_allow_damage(&world.ledger);
    fake_lists_note_lost_gaps();
    settle();
}

static void import(void)
{
    if (!world.disk_is_failing)
        assert_true(database_import(world.database, &world.ledger));
}

static void fail_or_recover(void)
{
    fake_service_set_failing(fake_roll(2));
}

static void repeat_push(void)
{
    settle();
    fake_pusher_repeat(&world.collector.context.pipeline, world.database);
}

static void hang_or_refuse(void)
{
    fake_service_set_crowd_hanging(fake_roll(3));
}

/* Once the service has worked, it misses no scrape, whatever the crowd does. */
static void compete_for_slots(void)
{
    fake_service_set_failing(false);
    fake_service_set_crowd_hanging(false);
    for (int i = 0; i < 3; i++) /* That outlasts the longest backoff. */
        settle();
    fake_service_set_crowd_hanging(true);
    size_t count_before = fake_service_heap_count();
    pass(4 * LONGEST_INTERVAL_MS);
    assert_true(fake_service_heap_count() >= count_before + 4);
}

/* The process is stopped, or the host is suspended. Requests may be under way. */
static void pause_daemon(void)
{
    struct database db = {0};

    settle();
    fake_clock_advance((int64_t)fake_roll(LONGEST_INTERVAL_MS));
    fake_loop_step(&world.loop);
    int64_t paused_ms = time_now_ms();
    bool is_suspended = fake_roll(2);
    (is_suspended ? fake_clock_suspend : fake_clock_advance)(PAUSE_MS);
    world.ledger.clock_era += is_suspended; /* A JVM's ticks stand still, as if the clock were stepped. */
    fake_lists_note_pause();
    settle();

    db_connect_reader(&db, world.database);
    int64_t lacking_count =
        DB_INTEGER(&db,
                   "SELECT count(*) FROM targets AS t WHERE service IN ('" SERVICE_GO "', 'crowd') AND NOT EXISTS ("
                   "SELECT 1 FROM gaps WHERE (service, instance, reason) = (t.service, t.instance, 'not_running') "
                   "AND start_time <= :from AND end_time >= :to)",
                   TIME(":from", paused_ms + LONGEST_INTERVAL_MS), TIME(":to", paused_ms + PAUSE_MS));
    assert_false(db.failed);
    db_close(&db);
    assert_int_equal(lacking_count, 0);
}

#define JVM(verb) #verb, NULL, fake_jvm_##verb
#define WORLD(verb) #verb, verb, NULL

static const struct action {
    size_t weight;
    const char *name;
    void (*in_world)(void);
    void (*in_jvm)(struct fake_jvm *jvm);
} actions[] = {
    {20, JVM(write)},
    {8, JVM(start)},
    {8, JVM(rotate)},
    {6, JVM(delete_oldest)},
    {2, JVM(swell)},
    {2, WORLD(crowd_or_make_room)},
    {2, JVM(exit)},
    {1, JVM(kill)},
    {3, JVM(begin_dump)},
    {6, JVM(continue_dump)},
    {6, WORLD(fake_service_allocate)},
    {2, WORLD(fake_service_restart)},
    {3, WORLD(fail_or_recover)},
    {3, WORLD(fake_lists_change)},
    {2, WORLD(fake_lists_break)},
    {4, WORLD(answer_one)},
    {1, WORLD(repeat_push)},
    {12, WORLD(pass_a_moment)},
    {4, WORLD(settle)},
    {1, WORLD(stall)},
    {1, WORLD(pause_daemon)},
    {3, WORLD(hang_or_refuse)},
    {1, WORLD(compete_for_slots)},
    {2, WORLD(step_clock)},
    {4, WORLD(reload)},
    {2, WORLD(break_disk)},
    {3, WORLD(repair_disk)},
    {5, WORLD(start_daemon)},
    {1, WORLD(stop_daemon)},
    {2, WORLD(kill_daemon)},
    {1, WORLD(cut_power)},
    {1, WORLD(jump_clock)},
    {1, WORLD(fail_to_shorten_retention)},
    {1, WORLD(back_up)},
    {1, WORLD(destroy_database)},
    {1, WORLD(damage_database)},
    {2, WORLD(import)},
};

/* Each seed leaves out some kinds of action, so that the others come in long runs. */
static void take_random_actions(void)
{
    size_t weights[COUNT_OF(actions)], total = 0;

    for (size_t i = 0; i < COUNT_OF(actions); i++)
        total += weights[i] = i == 0 || fake_roll(4) ? actions[i].weight : 0;
    for (int step = 0; step < STEPS; step++) {
        const struct action *action = actions;
        for (size_t roll = fake_roll(total); roll >= weights[action - actions]; action++)
            roll -= weights[action - actions];
        fake_clock_advance(1 + (int64_t)fake_roll(50));
        log_info("-- %s", action->name);
        if (action->in_world)
            action->in_world();
        else
            action->in_jvm(&world.jvm);
        for (size_t steps = fake_roll(5); world.is_running && steps; steps--)
            fake_loop_step(&world.loop);
    }
}

/* Ends all faults, and waits until the daemon has given up the files that no longer change. New work must then be
 * stored again. */
static void end_all_faults(void)
{
    crowding_end();
    fake_jvm_kill(&world.jvm);
    fake_service_set_failing(false);
    fake_service_set_crowd_hanging(false);
    settle();
    fake_clock_step(world.ledger.stepped_ms);
    settle();
    settle();
    settle();
    fake_service_allocate();
    world.ledger.entries[world.ledger.count - 1].is_received = true;
    settle();
    stop_daemon();
}

static void work_is_stored_once_or_its_loss_is_a_gap(void **state)
{
    static struct audit audit;
    size_t work_count = 0, lost_count = 0, gap_count = 0, sealed_count = 0;

    for (seed = first_seed; seed <= last_seed; seed++) {
        fake_reset(seed, HOUR_END_MS - (int64_t)(seed % 20) * SECOND_MS, seed % 3);
        world =
            (struct world){.jvm = {&world.arena, &world.ledger}, .jvm_interval_seconds = 1, .go_interval_seconds = 2};
        world.ledger.slack_ms = LONGEST_INTERVAL_MS + TICK_MS;
        world.seals_early = seed % 4;
        world.has_crowd = seed % 5 < 2;
        world.folder = scratch_folder_make(&world.arena);
        world.database = arena_printf(&world.arena, "%s/profiles.db", world.folder);
        world.jvm.repository = arena_printf(&world.arena, "%s/jfr", world.folder);
        assert_int_equal(mkdir(world.jvm.repository, 0700), 0);
        fake_service_reset(&world.ledger);
        fake_lists_reset(world.folder, &world.arena);
        start_daemon();
        fake_jvm_start(&world.jvm);

        take_random_actions();
        end_all_faults();

        audit_database(world.database, &world.arena, &audit);
        lost_count += ledger_check(&world.ledger, &audit);
        work_count += world.ledger.count;
        gap_count += audit.gaps.count;
        sealed_count += (size_t)audit.sealed_count;
        faulty_disk_forget();
        scratch_folder_remove(world.folder);
        arena_release(&world.arena);
        assert_int_equal(memory_used_bytes(), 0);
    }
    print_message("%zu pieces of work, %zu of them lost; %zu gaps; %zu sealed segments\n", work_count, lost_count,
                  gap_count, sealed_count);
    assert_true(last_seed - first_seed < QUICK_SEEDS / 2 || (lost_count && sealed_count));
}

static int print_failed_seed(void **state)
{
    if (seed <= last_seed)
        print_error("it failed with seed %llu; its files are in %s\n", (unsigned long long)seed, world.folder);
    return 0;
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(work_is_stored_once_or_its_loss_is_a_gap, print_failed_seed)};

    if (argc > 1) {
        first_seed = strtoull(argv[1], NULL, 10);
        last_seed = strtoull(argv[argc - 1], NULL, 10);
    }
    log_show_times();
    log_mute(argc != 2);
    faulty_disk_install();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
