/* tests/storage/test_storage.c: tests statements, migrations, and how the store runs tasks and caches segments. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "storage/migrations.h"
#include "storage/reader.h"
#include "tests/support/support.h"

#define NOON_MS INT64_C(1798200000000)

static int64_t query_integer(struct database *db, const char *sql)
{
    sqlite3_stmt *row = db_start(db, sql, NULL);
    struct error err;

    assert_true(db_step(db, row));
    int64_t value = sqlite3_column_int64(row, 0);
    assert_true(db_check(db, &err));
    return value;
}

static void binding_a_parameter_that_the_statement_lacks_is_an_assertion_failure(void **state)
{
    struct database db = {0};
    int status;

    sqlite3_open(":memory:", &db.connection);
    assert_int_equal(DB_INTEGER(&db, "SELECT :known", INTEGER(":known", 7)), 7);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* The expected abort should leave no core file or message. */
        close(STDERR_FILENO);
        DB_INTEGER(&db, "SELECT :known", INTEGER(":unknown", 7));
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    db_close(&db);
}

static void migrations_run_once_each_and_keep_the_rows(void **state)
{
    static const char *const scripts[] = {"CREATE TABLE t (a); INSERT INTO t VALUES (1)", "UPDATE t SET a = a + 10",
                                          "UPDATE t SET a = a + 100", "UPDATE t SET a = 0; SELECT nonsense"};
    struct database db = {0};
    struct error err;

    sqlite3_open(":memory:", &db.connection);
    assert_true(migrations_run(&db, &(struct migrations){scripts, 1}, &err));
    assert_true(migrations_run(&db, &(struct migrations){scripts, 3}, &err));
    assert_true(migrations_run(&db, &(struct migrations){scripts, 3}, &err));
    assert_int_equal(query_integer(&db, "SELECT a FROM t"), 111);
    assert_int_equal(query_integer(&db, "PRAGMA application_id"), STORE_APPLICATION_ID);

    assert_false(migrations_run(&db, &(struct migrations){scripts, 4}, &err));
    assert_int_equal(query_integer(&db, "SELECT a FROM t"), 111);
    assert_int_equal(query_integer(&db, "PRAGMA user_version"), 3);

    assert_false(migrations_run(&db, &(struct migrations){scripts, 2}, &err));
    assert_contains(err.message, "a newer Stackwell wrote it");
    db_close(&db);
}

/* Adds a sample under main, and fails afterwards if asked to. */
struct addition {
    const char *leaf;
    int64_t value;
    bool fails;
    size_t callee_count; /* The leaf also calls this many functions, with one sample in each. */
};

static bool add_sample(struct store *store, void *context, struct error *err)
{
    const struct addition *addition = context;
    struct arena arena = {0};
    struct profile profile;

    assert_true(profile_init(&profile, &arena, &(struct origin){"api", "a", "{}"}, err));
    struct series series = profile_series(&profile, EVENT_CPU, UNIT_NS, KIND_DELTA);
    uint32_t window = profile_add_window(
        &profile,
        &(struct window){.series = profile_intern_series(&profile, &series), .start_ms = NOON_MS, .end_ms = NOON_MS});
    uint32_t frames[] = {call_tree_named_frame(&profile.tree, addition->leaf),
                         call_tree_named_frame(&profile.tree, "main")};
    array_add(&arena, &profile.samples,
              (struct sample){window, 0, 0, call_tree_stack(&profile.tree, frames, 2, 0, false), 1, addition->value});
    for (size_t i = 0; i < addition->callee_count; i++) {
        uint32_t deeper[] = {call_tree_named_frame(&profile.tree, arena_printf(&arena, "f%zu", i)), frames[0],
                             frames[1]};
        array_add(&arena, &profile.samples,
                  (struct sample){window, 0, 0, call_tree_stack(&profile.tree, deeper, 3, 0, false), 1, 1});
    }
    bool ok = store_add_profile(store, &profile, &(struct store_options){0}, err);
    arena_release(&arena);
    return ok && (!addition->fails || error_set(err, ERROR_INPUT, "as asked"));
}

static void add(struct store *store, const char *leaf, int64_t value)
{
    struct error err;
    struct store_task task = {add_sample, &(struct addition){leaf, value}, .err = &err};

    store_run(store, &task);
    assert_true(task.ok);
}

static void make_path(char *path, size_t size)
{
    snprintf(path, size, "%s/stackwell-test-XXXXXX", P_tmpdir);
    close(mkstemp(path));
}

static void check_and_remove(const char *path, const char *stacks, int64_t segments)
{
    struct database db = {0};

    sqlite3_open(path, &db.connection);
    assert_int_equal(query_integer(&db, "SELECT count(*) FROM _segment"), segments);
    sqlite3_stmt *row = db_start(&db,
                                 "SELECT group_concat(stack || '=' || total, ' ') FROM (SELECT stack, sum(value) AS "
                                 "total FROM samples GROUP BY 1)",
                                 NULL);
    assert_true(db_step(&db, row));
    assert_string_equal(db_text(row, 0), stacks);
    db_close(&db);
    unlink(path);
}

static void a_failed_task_leaves_nothing_and_spares_the_others(void **state)
{
    struct error errors[3];
    struct store_task last = {add_sample, &(struct addition){"c", 4}, .err = &errors[2]};
    struct store_task failing = {add_sample, &(struct addition){"b", 2, true}, .err = &errors[1], .next = &last};
    struct store_task first = {add_sample, &(struct addition){"a", 1}, .err = &errors[0], .next = &failing};
    char path[64];

    make_path(path, sizeof path);
    struct store *store = store_open(path, MIB, &errors[0]);
    store_run(store, &first);
    assert_true(first.ok && !failing.ok && last.ok);
    add(store, "b", 8);
    store_close(store);
    check_and_remove(path, "main;a=1 main;b=8 main;c=4", 1);
}

static void two_writers_share_an_open_segment(void **state)
{
    struct error err;
    char path[64];

    make_path(path, sizeof path);
    struct store *daemon = store_open(path, MIB, &err), *import = store_open(path, MIB, &err);
    add(daemon, "a", 1);
    add(import, "b", 2);
    add(daemon, "c", 4);
    add(import, "c", 8);
    store_close(import);
    store_close(daemon);
    check_and_remove(path, "main;a=1 main;b=2 main;c=12", 1);
}

static void a_segment_stays_open_when_its_tree_is_evicted(void **state)
{
    struct error err;
    char path[64];

    make_path(path, sizeof path);
    struct store *store = store_open(path, 1, &err);
    add(store, "a", 1);
    add(store, "b", 2);
    add(store, "a", 4);
    store_close(store);
    check_and_remove(path, "main;a=5 main;b=2", 1);
}

/* Stores 12 profiles, which have `leaf_count` different sets of stacks among them. Returns the number of segments. */
static int64_t count_segments(size_t cache_bytes, int leaf_count, size_t callee_count)
{
    struct database db = {0};
    struct error err;
    char path[64];

    make_path(path, sizeof path);
    struct store *store = store_open(path, cache_bytes, &err);
    for (int i = 0; i < 12; i++) {
        char leaf[] = {(char)('a' + i % leaf_count), 0};
        struct store_task task = {add_sample, &(struct addition){leaf, 0, .callee_count = callee_count}, .err = &err};
        store_run(store, &task);
        assert_succeeds(task.ok, &err);
    }
    store_close(store);
    sqlite3_open(path, &db.connection);
    assert_int_equal(query_integer(&db, "SELECT sum(value) FROM samples"), 12 * callee_count);
    int64_t count = query_integer(&db, "SELECT count(*) FROM _segment");
    db_close(&db);
    unlink(path);
    return count;
}

static void a_segment_is_closed_if_reloading_its_tree_costs_far_more_than_a_profile(void **state)
{
    assert_int_equal(count_segments(1, 12, 4000), 2);
    assert_int_equal(count_segments(64 * MIB, 12, 4000), 1);
    assert_int_equal(count_segments(1, 1, 33000), 1); /* Like a heap, each profile has the whole tree. */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(binding_a_parameter_that_the_statement_lacks_is_an_assertion_failure),
        cmocka_unit_test(migrations_run_once_each_and_keep_the_rows),
        cmocka_unit_test(a_failed_task_leaves_nothing_and_spares_the_others),
        cmocka_unit_test(two_writers_share_an_open_segment),
        cmocka_unit_test(a_segment_stays_open_when_its_tree_is_evicted),
        cmocka_unit_test(a_segment_is_closed_if_reloading_its_tree_costs_far_more_than_a_profile),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
