/* Runs the daemon's own scraping, storing and maintenance for thirty days of simulated time. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/log.h"
#include "core/memory.h"
#include "core/sqlite.h"
#include "daemon/budget.h"
#include "ingest/expired_watermarks.h"
#include "sources/pprof/scrapes.h"
#include "storage/maintenance.h"
#include "tests/support/support.h"

#define START_MS INT64_C(1767225600000)
#define DAYS 30
#define INTERVAL_MS (30 * MINUTE_MS)
#define REDEPLOY_EVERY_MS (7 * HOUR_MS)
#define STACKS 40
#define DEPTH 12

static const struct storage_policy policy = {20 * DAY_MS, 4 * MIB, 6 * HOUR_MS, 64 * MIB};

struct month {
    char path[64];
    struct pipeline pipeline;
    struct symbolizer symbolizer;
    struct maintenance maintenance;
    struct target_config target;
    struct feed feed, jvm_feed;
    struct scrapes scrapes;
    uint64_t random, serial;
    int64_t now_ms, most_disk_bytes;
};

static int64_t status_bytes(const char *key)
{
    FILE *file = fopen("/proc/self/status", "r");
    char line[256];
    int64_t bytes = 0;

    assert_non_null(file);
    while (fgets(line, sizeof line, file))
        if (bytes_start_with(bytes_of(line), key))
            bytes = strtoll(line + strlen(key), NULL, 10) * (int64_t)KIB;
    fclose(file);
    return bytes;
}

static void write_text(struct reply *reply, const char *text)
{
    struct error err;

    assert_true(reply->body.sink.write(&reply->body.sink, bytes_of(text), &err));
}

/* Each build has its own addresses. Its heap counters grow, and each goroutine has a label never seen before. */
static void scrape(struct month *month)
{
    struct arena arena = {0};
    int64_t build = (month->now_ms - START_MS) / REDEPLOY_EVERY_MS;
    int64_t age = (month->now_ms - START_MS) % REDEPLOY_EVERY_MS / INTERVAL_MS + 1;
    struct reply *heap = endpoint_begin_reply(&month->scrapes.endpoints[PROFILE_HEAP], (struct http_request){0});
    struct reply *goroutines =
        endpoint_begin_reply(&month->scrapes.endpoints[PROFILE_GOROUTINE], (struct http_request){0});

    write_text(heap, "heap profile: 1: 1 [1: 1] @ heapprofile\n");
    for (int64_t i = 1; i <= 5 * age; i++)
        write_text(heap, arena_printf(&arena, "1: 64 [%" PRId64 ": %" PRId64 "] @ 0x%" PRIx64 " 0x2\n", age, 64 * age,
                                      build << 20 | i));
    write_text(goroutines, "goroutine profile: total 5\n");
    for (int i = 0; i < 5; i++)
        write_text(goroutines, arena_printf(&arena, "1 @ 0x%" PRIx64 "\n# labels: {\"request\":\"%" PRIu64 "\"}\n",
                                            build << 20 | 2, month->serial++));
    heap->answered_ms = goroutines->answered_ms = heap->asked_ms = goroutines->asked_ms = month->now_ms;
    heap->has_ended = goroutines->has_ended = true;
    assert_int_equal(scrapes_store(&month->scrapes, PROFILE_HEAP, PROFILE_COUNT), INGEST_DONE);
    endpoint_drop_reply(heap->endpoint);
    endpoint_drop_reply(goroutines->endpoint);
    arena_release(&arena);
}

/* Stores a JVM's profile of random stacks, whose leaf classes and threads have never been seen before. */
static void record(struct month *month)
{
    struct arena arena = {0};
    struct profile profile;
    struct error err;

    assert_true(profile_init(&profile, &arena, &month->jvm_feed.origin, &err));
    struct series series = profile_series(&profile, EVENT_CPU, UNIT_SAMPLES, KIND_DELTA);
    profile_add_window(&profile, &(struct window){profile_intern_series(&profile, &series), false, month->now_ms - 1,
                                                  month->now_ms, month->now_ms - 1, month->now_ms});
    for (int i = 0; i < STACKS; i++) {
        uint32_t frames[DEPTH];
        for (size_t j = 0; j < DEPTH; j++)
            frames[j] = call_tree_named_frame(&profile.tree, arena_printf(&arena, "Class%" PRIx64 ".run",
                                                                          test_random(&month->random) >> (j ? 57 : 0)));
        uint32_t thread =
            string_table_add(&profile.tree.strings, arena_printf(&arena, "pool-%" PRIu64, month->serial++));
        array_add(&arena, &profile.samples,
                  (struct sample){0, thread, 0, call_tree_stack(&profile.tree, frames, DEPTH, 0, false), 1, 1});
    }
    assert_true(profile_normalize(&profile, &err) && feed_commit(&month->jvm_feed, &(struct batch){&profile}, &err));
    arena_release(&arena);
}

static void live_through_an_interval(struct month *month)
{
    struct error err;

    month->now_ms += INTERVAL_MS;
    scrape(month);
    record(month);
    for (bool has_more = true; has_more;) {
        month->most_disk_bytes = MAX(month->most_disk_bytes, database_file_bytes(month->path));
        assert_true(maintenance_run_once(&month->maintenance, month->now_ms, &has_more, &err));
    }
}

static void start(struct month *month, const struct symbol_settings *settings)
{
    static const char *keys[] = {"request"};
    struct budget budget = budget_of(policy.memory_limit_bytes);
    struct error err;

    *month = (struct month){
        .path = P_tmpdir "/stackwell-test-XXXXXX",
        .pipeline = {.job_bytes = budget.job_bytes, .baseline_limit_bytes = budget.baseline_bytes},
        .maintenance = {&month->pipeline.writer, month->path, watermark_source_exists, true},
        .target = {{"go", "a", "{}"}, .interval_ms = INTERVAL_MS, .source = "http://a"},
        .random = 1,
        .now_ms = START_MS,
    };
    close(mkstemp(month->path));
    budget_apply(policy.memory_limit_bytes);
    assert_true(writer_init(&month->pipeline.writer,
                            store_open_exclusive(month->path, budget.tree_bytes, &policy, NULL, &err)));
    symbolizer_init(&month->symbolizer, settings, false);
    feed_init(&month->feed, &month->pipeline, &month->target.origin,
              &(struct decode_options){.sample_labels = {keys, 1}}, "http://a");
    feed_init(&month->jvm_feed, &month->pipeline, &(struct origin){"jvm", "a", "{}"}, &(struct decode_options){0},
              "/jfr");
    scrapes_init(&month->scrapes, &month->target, &month->feed, &month->symbolizer);
}

static void check_what_is_left(const struct month *month)
{
    static const char *const nothing[] = {
        "SELECT count(*) FROM gaps WHERE reason != 'restart'",
        "SELECT count(*) FROM gaps WHERE end_time <= (SELECT min(start_time) - 3600 FROM profiles)",
        "SELECT count(*) FROM _series WHERE id NOT IN (SELECT series_id FROM _window)",
        "SELECT count(*) FROM _tree_string WHERE id >> 32 NOT IN (SELECT id FROM _segment)",
        "SELECT count(*) FROM _window_samples WHERE window_id NOT IN (SELECT id FROM _window)",
        "SELECT count(*) FROM _admitted_value WHERE hour_end < (SELECT max(end_time) - 8 * 3600 FROM profiles)",
        "SELECT count(*) FROM pragma_integrity_check WHERE integrity_check != 'ok'",
    };
    struct database db = {0};
    struct error err;

    db_connect_reader(&db, month->path);
    for (size_t i = 0; i < COUNT_OF(nothing); i++)
        if (db_integer(&db, nothing[i], NULL))
            fail_msg("not 0: %s", nothing[i]);
    /* The latest hours are there, whole, and with no hole among them. */
    int64_t hours =
        db_integer(&db, "SELECT (max(end_time) - min(start_time)) / 3600 FROM profiles WHERE event = 'cpu'", NULL);
    assert_in_range(hours, 48, policy.retention_ms / HOUR_MS - 1);
    assert_int_equal(db_integer(&db, "SELECT sum(value) FROM samples WHERE event = 'cpu'", NULL),
                     hours * HOUR_MS / INTERVAL_MS * STACKS);
    print_message("%" PRId64 " hours are kept\n", hours);
    assert_true(db_check(&db, &err));
    db_close(&db);
}

static void disk_and_memory_stay_within_their_budgets(void **state)
{
    static struct month month;
    int64_t resident_bytes[DAYS];
    size_t counted_bytes[DAYS];
    char lock_path[sizeof month.path + 8];

    log_mute(true);
    start(&month, &SYMBOL_SETTINGS_DEFAULT);
    for (int day = 0; day < DAYS; day++) {
        while (month.now_ms < START_MS + (day + 1) * DAY_MS)
            live_through_an_interval(&month);
        memory_trim();
        resident_bytes[day] = status_bytes("VmRSS:");
        counted_bytes[day] = memory_used_bytes();
    }
    print_message("disk: at most %s; resident: %s on day 5, %s on day 15, %s on day 30, at most %s\n",
                  size_label(month.most_disk_bytes).text, size_label(resident_bytes[4]).text,
                  size_label(resident_bytes[14]).text, size_label(resident_bytes[DAYS - 1]).text,
                  size_label(status_bytes("VmHWM:")).text);
    assert_in_range(month.most_disk_bytes, policy.max_size_bytes / 2, policy.max_size_bytes);
    assert_in_range(counted_bytes[DAYS - 1], 0, counted_bytes[4] + 256 * KIB);
#ifndef __SANITIZE_ADDRESS__ /* The address sanitizer holds freed memory back. */
    assert_in_range(resident_bytes[DAYS - 1], 0, resident_bytes[4] + 2 * MIB);
    assert_in_range(status_bytes("VmHWM:"), 0, policy.memory_limit_bytes);
#endif
    check_what_is_left(&month);

    scrapes_release(&month.scrapes);
    feed_release(&month.feed);
    feed_release(&month.jvm_feed);
    maintenance_release(&month.maintenance);
    writer_close(&month.pipeline.writer);
    database_delete_files(month.path);
    snprintf(lock_path, sizeof lock_path, "%s.lock", month.path);
    unlink(lock_path);
    assert_int_equal(memory_used_bytes(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(disk_and_memory_stay_within_their_budgets)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
