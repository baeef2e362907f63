/* tests/server/test_deadline.c: a query stops when its deadline passes, or when its client has gone. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ingest/import.h"
#include "query/resolve.h"
#include "server/api.h"
#include "tests/support/support.h"

static char path[] = P_tmpdir "/stackwell-test-XXXXXX";
static const atomic_bool never_cancelled;

static int make_database(void **state)
{
    struct pipeline pipeline = {.job_bytes = INTERACTIVE_JOB_BYTES};
    struct import import = {0};
    struct error err;

    close(mkstemp(path));
    if (!writer_open(&pipeline.writer, path, 64 * MIB, &err))
        return -1;
    feed_init(&import.feed, &pipeline, &(struct origin){"api", "a", "{}"}, &(struct decode_options){0}, NULL);
    bool ok = import_file(&import, TEST_DATA "/go126-heap.pb.gz", &err);
    import_release(&import);
    writer_close(&pipeline.writer);
    return ok ? 0 : -1;
}

static int remove_database(void **state)
{
    return unlink(path);
}

struct sample_counter {
    struct consumer consumer;
    size_t count;
};

static bool count_samples(struct consumer *consumer, const struct profile *part, struct error *err)
{
    assert_true(part->samples.count > 0);
    CONTAINER_OF(consumer, struct sample_counter, consumer)->count += part->samples.count;
    return true;
}

static void a_read_stops_when_its_deadline_passes(void **state)
{
    struct deadline deadline = {INT64_MAX, &never_cancelled};
    struct selection selection = {.range = TIME_RANGE_ALL, .event = EVENT_ALLOC};
    struct sample_counter counter = {{count_samples}};
    struct dataset dataset;
    struct scope scope;
    struct error err;
    bool is_empty;

    assert_true(dataset_open_database(&dataset, path, &(struct reader_limits){.deadline = &deadline}, &err));
    assert_true(resolve_selection(&dataset, &selection, &scope, &is_empty, &err));
    assert_true(dataset_read(&dataset, &scope, &counter.consumer, &err));
    assert_true(counter.count > 0);
    deadline.at_ms = 0;
    assert_false(dataset_read(&dataset, &scope, &counter.consumer, &err));
    assert_contains(err.message, "ran out of time");
    dataset_close(&dataset);
}

static void a_query_stops_when_its_client_hangs_up(void **state)
{
    struct api_limits limits = {path, 64 * MIB, &never_cancelled};
    int sockets[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    assert_int_equal(write(sockets[1], "GET", 3), 3); /* A client may send its next request early. */
    for (int has_gone = 0; has_gone <= 1; has_gone++) {
        struct api_call call;
        if (has_gone)
            close(sockets[1]);
        assert_true(api_begin(&call, "top", NULL));
        api_run(&call, &limits, &(struct deadline){INT64_MAX, &never_cancelled, sockets[0]});
        assert_int_equal(call.status == 200, !has_gone);
        if (has_gone)
            assert_contains(call.error.message, "closed the connection");
        api_release(&call);
    }
    close(sockets[0]);
}

static void a_query_past_its_deadline_is_answered_with_504(void **state)
{
    struct api_limits limits = {path, 64 * MIB, &never_cancelled};

    for (int is_late = 0; is_late <= 1; is_late++) {
        struct api_call call;
        assert_true(api_begin(&call, "top", NULL));
        api_run(&call, &limits, &(struct deadline){is_late ? 0 : INT64_MAX, &never_cancelled});
        assert_int_equal(call.status, is_late ? 504 : 200);
        api_release(&call);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_stops_when_its_deadline_passes),
        cmocka_unit_test(a_query_stops_when_its_client_hangs_up),
        cmocka_unit_test(a_query_past_its_deadline_is_answered_with_504),
    };

    return cmocka_run_group_tests(tests, make_database, remove_database);
}
