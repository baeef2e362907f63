/* Fails the nth write, sync or allocation, or cuts the power there, for every n. After each, the database must be valid
 * and hold each piece of work whole or not at all. After another try it must hold what it would have with no fault. */
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/log.h"
#include "core/memory.h"
#include "core/sqlite.h"
#include "exchange/pyroscope/pushes.h"
#include "ingest/expired_watermarks.h"
#include "ingest/import.h"
#include "sources/pprof/scrapes.h"
#include "storage/deletion.h"
#include "storage/internal.h"
#include "storage/maintenance.h"
#include "storage/sealing.h"
#include "tests/faults/audit.h"
#include "tests/faults/faulty_disk.h"
#include "tests/support/support.h"

#define WORK(number) ((struct work){number, (number) + 1})

/* SQLite allocates ten times as often as Stackwell, and all its failures take the same error path. So unless
 * STACKWELL_TEST_THOROUGH is set, only one in this many of its allocations is made to fail. */
#define QUICK_SQLITE_STRIDE 58

enum fault { FAIL_WRITE, FILL_DISK, KILL, CUT_POWER, FAIL_ALLOCATION, FAIL_SQLITE_ALLOCATION, FAULT_COUNT };

static const char *const fault_names[FAULT_COUNT] = {
    "a failed write or sync",       "a full disk", "a kill", "a power cut", "a failed allocation",
    "a failed allocation in SQLite"};

/* What a process has in memory. It outlasts a failure, but not a kill. */
struct daemon_process {
    struct pipeline pipeline;
    struct maintenance maintenance;
    struct symbolizer symbolizer;
    struct feed feed;
    struct scrapes scrapes;
    size_t scraped_count;
    struct receiver receiver;
};

struct operation {
    const char *name;
    bool (*run)(struct daemon_process *process, struct error *err);
    const struct bytes *database; /* It starts with this file, which is empty if there is none. */
    struct storage_policy policy;
    bool is_scrape; /* A failure is a gap, and to run it again is to get new replies. */
    bool is_push;   /* Its sender forgets it once it is acknowledged, so it must outlast a power cut. */
};

static struct {
    struct arena arena;
    const char *folder, *database;
    const char *old_files[3], *new_files[2];
    struct bytes no_database, old_database, sealed_database, format_1_database, heaps[2], pushed_profile,
        pushed_recording;
} fixture;

static const struct origin origin = {"api", "host", "{\"env\":\"prod\"}"};
static sqlite3_mem_methods sqlite_heap;
static size_t sqlite_countdown;

static void *sqlite_malloc(int size)
{
    return sqlite_countdown && --sqlite_countdown == 0 ? NULL : sqlite_heap.xMalloc(size);
}

static void *sqlite_realloc(void *block, int size)
{
    return sqlite_countdown && --sqlite_countdown == 0 ? NULL : sqlite_heap.xRealloc(block, size);
}

static bool start_process(struct daemon_process *process, const struct storage_policy *policy, struct error *err)
{
    static const struct target_config target = {.interval_ms = SECOND_MS, .source = "http://host"};
    static const struct symbol_settings no_symbols;
    static const struct push_config pushes = {.max_series = 10};

    *process = (struct daemon_process){
        .pipeline = {.job_bytes = 64 * MIB, .baseline_limit_bytes = MIB},
        .maintenance = {&process->pipeline.writer, fixture.database, watermark_source_exists, true}};
    receiver_init(&process->receiver, &pushes, &process->pipeline);
    symbolizer_init(&process->symbolizer, &no_symbols, false);
    feed_init(&process->feed, &process->pipeline, &origin, &(struct decode_options){0}, target.source);
    scrapes_init(&process->scrapes, &target, &process->feed, &process->symbolizer);
    return writer_init(&process->pipeline.writer, store_open_exclusive(fixture.database, MIB, policy, NULL, err));
}

static void end_process(struct daemon_process *process)
{
    receiver_release(&process->receiver);
    scrapes_release(&process->scrapes);
    feed_release(&process->feed);
    symbolizer_close(&process->symbolizer);
    maintenance_release(&process->maintenance);
    writer_close(&process->pipeline.writer);
}

static bool import_files(struct daemon_process *process, const char *const *paths, size_t count, struct error *err)
{
    struct import import = {0};
    bool ok = true;

    feed_init(&import.feed, &process->pipeline, &origin, &(struct decode_options){.split_threads = true}, NULL);
    for (size_t i = 0; ok && i < count; i++)
        ok = import_file(&import, paths[i], err);
    import_release(&import);
    return ok;
}

static bool import_new_files(struct daemon_process *process, struct error *err)
{
    return import_files(process, fixture.new_files, COUNT_OF(fixture.new_files), err);
}

/* The second reply has work that the first has not. */
static bool scrape_twice(struct daemon_process *process, struct error *err)
{
    struct endpoint *heap = &process->scrapes.endpoints[PROFILE_HEAP];

    for (; process->scraped_count < COUNT_OF(fixture.heaps); process->scraped_count++) {
        struct reply *reply = endpoint_begin_reply(heap, (struct http_request){0});
        if (!reply)
            return error_set(err, ERROR_SYSTEM, "out of memory");
        reply->has_ended = true;
        reply->asked_ms = reply->answered_ms = NOON_MS + (int64_t)(process->scraped_count + 1) * SECOND_MS;
        bool has_body =
            reply->body.sink.write(&reply->body.sink, fixture.heaps[process->scraped_count], &reply->request.error);
        reply->request.outcome = has_body ? HTTP_OK : HTTP_SINK_FAILED;
        assert_int_equal(scrapes_store(&process->scrapes, PROFILE_HEAP, PROFILE_COUNT), INGEST_DONE);
        *err = reply->request.error;
        endpoint_drop_reply(heap);
        if (heap->failure_reason)
            return false;
    }
    return true;
}

static bool ingest_profile(struct daemon_process *process, struct error *err)
{
    struct arena arena = {0};
    struct memory_source body = memory_source_of(fixture.pushed_profile);
    struct ingest_parameters parameters = {"api{env=prod}", .until = "1750003320", .format = "pprof"};
    bool ok = pyroscope_ingest(&(struct push){&process->receiver, &arena, "host"}, &parameters, &body.source,
                               bytes_of(""), err);

    arena_release(&arena);
    return ok;
}

static bool push_recording(struct daemon_process *process, struct error *err)
{
    struct arena arena = {0};
    Pyro__PushedProfile profile = {
        .raw_profile = {fixture.pushed_recording.size, (uint8_t *)fixture.pushed_recording.data}};
    Pyro__PushedSeries series = {.n_samples = 1, .samples = (Pyro__PushedProfile *[]){&profile}};
    Pyro__PushRequest request = {.n_series = 1, .series = (Pyro__PushedSeries *[]){&series}};
    bool ok = pyroscope_push(&(struct push){&process->receiver, &arena, "host"}, &request, err);

    arena_release(&arena);
    return ok;
}

static bool run_maintenance(struct daemon_process *process, struct error *err)
{
    for (bool has_more = true; has_more;)
        if (!maintenance_run_once(&process->maintenance, NOON_MS + 2 * HOUR_MS, &has_more, err))
            return false;
    return true;
}

static bool do_nothing(struct daemon_process *process, struct error *err)
{
    return true;
}

static bool begin_thinning(struct store *store, void *context, struct error *err)
{
    struct seal *seal = context;
    struct database *db = task_db(store);
    sqlite3_stmt *row = db_start(db, "SELECT id, hour_end, state, service FROM _segment WHERE state = 'sealed'", NULL);

    if (db_step(db, row)) {
        seal->segment = segment_entry_of(row, &seal->arena);
        sqlite3_reset(row);
        store_begin_seal(store, seal, NULL, 0);
    }
    return true;
}

static bool finish_thinning(struct store *store, void *seal, struct error *err)
{
    return store_finish_seal(store, seal, err);
}

/* Thins one hour after another, as maintenance does when the file is full. Each joins the hours before it. */
static bool thin_all(struct daemon_process *process, struct error *err)
{
    struct writer *writer = &process->pipeline.writer;
    bool ok = true;

    for (bool has_more = true; ok && has_more;) {
        struct seal seal = {.thins = true};
        ok = writer_run(writer, begin_thinning, &seal, err);
        has_more = seal.segment.id != 0;
        if (ok && has_more)
            ok = seal_prepare(&seal, fixture.database, err) && writer_run(writer, finish_thinning, &seal, err);
        seal_release(&seal);
    }
    return ok;
}

/* The range cuts through a sealed segment and a plain one. */
static bool delete_range(struct daemon_process *process, struct error *err)
{
    struct deletion deletion = {"api", {NOON_MS - 30 * SECOND_MS, NOON_MS + 30 * SECOND_MS}};

    return deletion_run(&deletion, &process->pipeline.writer, err);
}

static void arm(enum fault fault, size_t nth)
{
    if (fault == FAIL_ALLOCATION)
        allocation_countdown = nth;
    else if (fault == FAIL_SQLITE_ALLOCATION)
        sqlite_countdown = nth;
    else
        faulty_disk_arm(fault == FAIL_WRITE ? DISK_FAILS_ONCE : fault == FILL_DISK ? DISK_FILLS : DISK_FREEZES, nth);
}

/* Returns whether the fault had struck. */
static bool disarm(enum fault fault)
{
    bool has_struck = fault >= FAIL_ALLOCATION ? !allocation_countdown && !sqlite_countdown : faulty_disk_has_struck();

    allocation_countdown = sqlite_countdown = 0;
    faulty_disk_repair();
    return has_struck;
}

static void restore_database(const struct operation *operation)
{
    faulty_disk_forget();
    database_delete_files(fixture.database);
    unlink(arena_printf(&fixture.arena, "%s-journal", fixture.database));
    if (operation->database->size)
        scratch_file_write(fixture.database, *operation->database);
}

static bool is_same_outcome(const struct audit *a, const struct audit *b)
{
    return a->content_hash == b->content_hash && a->sealed_count == b->sealed_count &&
           a->thinned_count == b->thinned_count && a->is_upgraded == b->is_upgraded;
}

static void check_whole_or_absent(const struct audit *audit, const struct audit *before, const struct audit *after)
{
    for (size_t i = 0; i < WORK_MAX_COUNT; i++)
        if (audit->amounts[i] != before->amounts[i])
            assert_int_equal(audit->amounts[i], after->amounts[i]);
}

/* Runs `operation` with `fault` at its `nth` chance, checks the database, runs the operation again, and checks once
 * more. Returns whether the fault struck, which it does not if the operation has fewer chances than that. */
static bool run_with_fault(const struct operation *operation, enum fault fault, size_t nth, const struct audit *before,
                           const struct audit *after)
{
    static struct daemon_process process;
    static struct audit audit;
    struct arena arena = {0};
    struct error err = {0};
    uint64_t random = nth * 0x9e3779b97f4a7c15U;
    /* Opening the file makes the same allocations for most operations. To save time, they are made to fail only where
     * opening creates or migrates the schema. */
    bool opening_fails =
        !operation->database->size || operation->database == &fixture.format_1_database || fault < FAIL_ALLOCATION;

    restore_database(operation);
    arm(fault, opening_fails ? nth : 0);
    bool is_running = start_process(&process, &operation->policy, &err);
    if (!opening_fails)
        arm(fault, nth);
    bool ok = is_running && operation->run(&process, &err);
    if (!ok && ((err.kind != ERROR_SYSTEM && err.kind != ERROR_MEMORY) || !*err.message))
        fail_msg("the error blames the data: %s", err.message);
    bool dies = fault == KILL || fault == CUT_POWER;
    if (ok || dies || !is_running) {
        end_process(&process);
        is_running = false;
    }
    bool has_struck = disarm(fault);
    if (fault == CUT_POWER)
        faulty_disk_cut_power(&random);
    assert_succeeds(is_running || start_process(&process, &operation->policy, &err), &err);

    audit_database(fixture.database, &arena, &audit);
    check_whole_or_absent(&audit, before, after);
    if (ok && (fault != CUT_POWER || operation->is_push)) /* What has been acknowledged is there. */
        assert_true(is_same_outcome(&audit, after));
    if (audit.content_hash != after->content_hash || !operation->is_scrape)
        assert_succeeds(operation->run(&process, &err), &err);
    end_process(&process);
    audit_database(fixture.database, &arena, &audit);
    assert_true(is_same_outcome(&audit, after));
    assert_true(operation->is_scrape || audit.gaps.count == after->gaps.count);
    arena_release(&arena);
    return has_struck;
}

static struct audit outcome_of(const struct operation *operation, bool (*run)(struct daemon_process *, struct error *))
{
    static struct daemon_process process;
    struct audit audit;
    struct error err;

    restore_database(operation);
    assert_succeeds(start_process(&process, &operation->policy, &err) && run(&process, &err), &err);
    end_process(&process);
    audit_database(fixture.database, &fixture.arena, &audit);
    return audit;
}

static char position[128]; /* This names the fault that is being tried, for the message if the test fails. */

static void every_fault_leaves_the_totals_exact(void **state)
{
    const struct operation *operation = *state;
    struct audit before = outcome_of(operation, do_nothing), after = outcome_of(operation, operation->run);
    size_t sqlite_stride = getenv("STACKWELL_TEST_THOROUGH") ? 1 : QUICK_SQLITE_STRIDE;

    assert_true(!operation->database->size || !is_same_outcome(&before, &after));
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++) {
        size_t nth = 1, stride = fault == FAIL_SQLITE_ALLOCATION ? sqlite_stride : 1;
        for (;; nth += stride) {
            snprintf(position, sizeof position, "%s, number %zu", fault_names[fault], nth);
            if (!run_with_fault(operation, fault, nth, &before, &after))
                break;
        }
        print_message("%s: %zu times\n", fault_names[fault], nth / stride);
        assert_true(nth > 1);
    }
    *position = '\0';
}

/* Without the write-ahead log, each reader would hold up the commits. */
static void a_failed_switch_to_wal_mode_is_tried_again(void **state)
{
    enum { WRITE_VERSION_OFFSET = 18, WAL_VERSION = 2 };
    static const struct operation operation = {.database = &fixture.old_database};
    static struct daemon_process process;
    struct error err;

    restore_database(&operation);
    arm(FAIL_WRITE, 1);
    assert_succeeds(start_process(&process, &operation.policy, &err), &err);
    assert_true(disarm(FAIL_WRITE));
    assert_succeeds(import_new_files(&process, &err), &err);
    struct bytes database = scratch_file_read(fixture.database, &fixture.arena);
    assert_true(database.size > WRITE_VERSION_OFFSET && database.data[WRITE_VERSION_OFFSET] == WAL_VERSION);
    end_process(&process);
}

static int print_failed_position(void **state)
{
    if (*position)
        print_error("it failed at %s\n", position);
    disarm(FAIL_ALLOCATION);
    return 0;
}

/* Writes a recording of two chunks, and returns its path. The first chunk has two flushes, 20 seconds apart, which the
 * callers place on either side of an hour's end. */
static const char *make_recording(const char *name, int first_work, int64_t start_ms)
{
    const char *path = arena_printf(&fixture.arena, "%s/%s", fixture.folder, name);
    int64_t chunk_ns = 20 * SECOND_MS * NS_PER_MS;
    struct jfr_writer first = {&fixture.arena, start_ms * NS_PER_MS, 1};
    struct jfr_writer second = {&fixture.arena, first.start_ns + chunk_ns, 1 + chunk_ns};

    jfr_writer_begin(&first);
    jfr_writer_flush(&first, WORK(first_work), 1, false);
    jfr_writer_flush(&first, WORK(first_work + 1), chunk_ns, true);
    jfr_writer_begin(&second);
    jfr_writer_flush(&second, WORK(first_work + 2), chunk_ns, true);
    byte_array_append(&fixture.arena, &first.bytes, second.bytes.items, second.bytes.count);
    scratch_file_write(path, byte_array_view(&first.bytes));
    return path;
}

static const char *make_profile(const char *name, int work, int64_t end_ms)
{
    const char *path = arena_printf(&fixture.arena, "%s/%s", fixture.folder, name);

    scratch_file_write(path, pprof_cpu_profile(WORK(work), &fixture.arena));
    scratch_file_set_time(path, end_ms);
    return path;
}

/* The old database has a sealed hour with late data, and a plain hour. The sealed one has three hours. */
static int make_fixture(void **state)
{
    static struct daemon_process process;
    struct storage_policy policy = {.seal_after_ms = 2 * HOUR_MS};
    struct error err;

    fixture.folder = scratch_folder_make(&fixture.arena);
    fixture.database = arena_printf(&fixture.arena, "%s/profiles.db", fixture.folder);
    fixture.old_files[0] = make_recording("old.jfr", 0, NOON_MS - 10 * SECOND_MS);
    fixture.old_files[1] = make_profile("old.pb", 3, NOON_MS + MINUTE_MS);
    fixture.old_files[2] = make_profile("late.pb", 4, NOON_MS - MINUTE_MS);
    fixture.new_files[0] = make_recording("new.jfr", 5, NOON_MS + HOUR_MS - 10 * SECOND_MS);
    fixture.new_files[1] = make_profile("new.pb", 8, NOON_MS + 2 * MINUTE_MS);
    fixture.pushed_recording = scratch_file_read(fixture.new_files[0], &fixture.arena);
    fixture.pushed_profile = scratch_file_read(fixture.new_files[1], &fixture.arena);
    for (size_t i = 0; i < COUNT_OF(fixture.heaps); i++)
        fixture.heaps[i] = pprof_heap_profile((struct work[]){WORK(9), WORK(10)}, i + 1, MIB, &fixture.arena);

    assert_succeeds(start_process(&process, &policy, &err) && import_files(&process, fixture.old_files, 2, &err) &&
                        run_maintenance(&process, &err) && import_files(&process, fixture.old_files + 2, 1, &err),
                    &err);
    end_process(&process);
    fixture.old_database = scratch_file_read(fixture.database, &fixture.arena);

    policy.seal_after_ms = 0;
    assert_succeeds(start_process(&process, &policy, &err) && import_new_files(&process, &err) &&
                        run_maintenance(&process, &err),
                    &err);
    end_process(&process);
    fixture.sealed_database = scratch_file_read(fixture.database, &fixture.arena);
    fixture.format_1_database = test_data("format-1-work.db.gz", &fixture.arena);
    faulty_disk_install();
    return 0;
}

static int remove_fixture(void **state)
{
    faulty_disk_forget();
    scratch_folder_remove(fixture.folder);
    arena_release(&fixture.arena);
    return memory_used_bytes() != 0;
}

int main(int argc, char **argv)
{
    static struct operation operations[] = {
        {"creation", do_nothing, &fixture.no_database},
        /* The log's share is so small that the migration takes several steps. */
        {"migration",
         run_maintenance,
         &fixture.format_1_database,
         {.max_size_bytes = 2 * MIB, .seal_after_ms = DAY_MS}},
        {"import", import_new_files, &fixture.old_database},
        {"scraping", scrape_twice, &fixture.old_database, .is_scrape = true},
        {"ingest", ingest_profile, &fixture.old_database, .is_push = true},
        {"push", push_recording, &fixture.old_database, .is_push = true},
        {"sealing", run_maintenance, &fixture.old_database, {.seal_after_ms = HOUR_MS}},
        {"thinning", thin_all, &fixture.sealed_database},
        {"deletion", delete_range, &fixture.old_database},
        {"retention", run_maintenance, &fixture.old_database, {.retention_ms = 2 * HOUR_MS, .seal_after_ms = DAY_MS}},
    };
    struct CMUnitTest tests[COUNT_OF(operations) + 1] = {
        [COUNT_OF(operations)] = cmocka_unit_test(a_failed_switch_to_wal_mode_is_tried_again)};

    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_heap);
    sqlite3_mem_methods failing = sqlite_heap;
    failing.xMalloc = sqlite_malloc;
    failing.xRealloc = sqlite_realloc;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &failing);
    json_set_alloc_funcs(malloc, free); /* Jansson then uses the wrapped malloc(), which can be made to fail. */
    log_mute(true);
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        tests[i] = (struct CMUnitTest){operations[i].name, every_fault_leaves_the_totals_exact, NULL,
                                       print_failed_position, &operations[i]};
    cmocka_set_test_filter(argc > 1 ? argv[1] : "*");
    cmocka_set_skip_filter(argc > 2 ? argv[2] : NULL);
    return cmocka_run_group_tests(tests, make_fixture, remove_fixture);
}
