/* Cuts the power at the nth write or sync of a forwarder, for every n. The destination must get every request, and at
 * most one of them twice. */
#include <inttypes.h>

#include "core/log.h"
#include "core/sqlite.h"
#include "exchange/forwarder.h"
#include "exchange/pyroscope/exporter.h"
#include "exchange/pyroscope/pushes.h"
#include "remote/http_client.h"
#include "tests/faults/audit.h"
#include "tests/faults/fake_loop.h"
#include "tests/faults/faulty_disk.h"
#include "tests/support/support.h"

#define NOON_MS INT64_C(1750003200000)
#define HOUR_COUNT 6 /* Each is a segment, and so a request. */
#define CUTS_AT_EACH_PLACE 8

static const struct forward_config config = {"http://hub/push", "hub", .exporter = &pyroscope_exporter};

static struct {
    struct arena arena;
    ARRAY(struct bytes) bodies;
    size_t repeat_count;
} destination;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses this name. */
void __wrap_http_session_perform(struct http_session *session, struct http_request *request,
                                 const atomic_bool *cancelled);

void __wrap_http_session_perform(struct http_session *session, struct http_request *request,
                                 const atomic_bool *cancelled)
{
    byte_array body = {0};

    request->outcome = faulty_disk_has_struck() ? HTTP_UNREACHABLE : HTTP_OK;
    if (request->outcome != HTTP_OK)
        return;
    for (size_t i = 0; i < destination.bodies.count; i++) {
        if (bytes_equal(destination.bodies.items[i], request->post)) {
            destination.repeat_count++;
            return;
        }
    }
    byte_array_append(&destination.arena, &body, request->post.data, request->post.size);
    array_add(&destination.arena, &destination.bodies, byte_array_view(&body));
}
/* NOLINTEND(bugprone-reserved-identifier) */

static bool name_destination(struct store *store, void *context, struct error *err)
{
    const char *name = config.name;

    store_set_destinations(store, (struct string_list){&name, 1});
    return true;
}

static void open_pipeline(struct pipeline *pipeline, const char *database)
{
    struct error err;

    *pipeline = (struct pipeline){.job_bytes = 64 * MIB};
    assert_succeeds(
        writer_init(&pipeline->writer, store_open_exclusive(database, MIB, &(struct storage_policy){0}, NULL, &err)) &&
            writer_run(&pipeline->writer, name_destination, NULL, &err),
        &err);
}

static void store_hours(struct pipeline *pipeline)
{
    static const struct push_config pushes = {.max_series = 1};
    struct receiver receiver;
    struct arena arena = {0};
    struct error err;

    receiver_init(&receiver, &pushes, pipeline);
    for (int hour = 0; hour < HOUR_COUNT; hour++) {
        struct memory_source body = memory_source_of(pprof_cpu_profile((struct work){hour, 1}, &arena));
        struct ingest_parameters parameters = {
            "api", .until = arena_printf(&arena, "%" PRId64, (NOON_MS - hour * HOUR_MS) / SECOND_MS),
            .format = "pprof"};
        assert_succeeds(
            pyroscope_ingest(&(struct push){&receiver, &arena, "host"}, &parameters, &body.source, bytes_of(""), &err),
            &err);
    }
    receiver_release(&receiver);
    arena_release(&arena);
}

/* Until all is sent or a step fails. Time stands still, so neither wait ends. */
static void forward(struct pipeline *pipeline, const char *database)
{
    uv_loop_t loop;
    struct job_queue queue = {&loop, 1};
    struct forwarder forwarder;

    assert_int_equal(uv_loop_init(&loop), 0);
    forwarder_start(&forwarder, &config, database, pipeline, &queue);
    while (fake_loop_step(&loop))
        continue;
    forwarder_stop(&forwarder);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    forwarder_release(&forwarder);
}

/* Returns whether there was an nth. */
static bool forward_through_a_cut(const char *database, size_t nth, uint64_t *random)
{
    struct pipeline pipeline;

    arena_release(&destination.arena);
    memset(&destination, 0, sizeof destination);
    faulty_disk_forget();
    database_delete_files(database);
    open_pipeline(&pipeline, database);
    store_hours(&pipeline);

    faulty_disk_arm(DISK_FREEZES, nth);
    forward(&pipeline, database);
    bool has_struck = faulty_disk_has_struck();
    faulty_disk_freeze();
    writer_close(&pipeline.writer);
    faulty_disk_cut_power(random);

    open_pipeline(&pipeline, database);
    forward(&pipeline, database);
    writer_close(&pipeline.writer);
    return has_struck;
}

static void a_power_cut_repeats_at_most_one_request(void **state)
{
    struct arena arena = {0};
    const char *folder = scratch_folder_make(&arena), *database = arena_printf(&arena, "%s/profiles.db", folder);
    uint64_t random = 1;
    size_t repeat_count = 0;
    bool has_struck = true;

    fake_reset(1, NOON_MS, false);
    faulty_disk_install();
    for (size_t cut = 0; has_struck; cut++) {
        has_struck = forward_through_a_cut(database, 1 + cut / CUTS_AT_EACH_PLACE, &random);
        assert_int_equal(destination.bodies.count, HOUR_COUNT);
        assert_in_range(destination.repeat_count, 0, has_struck ? 1 : 0);
        repeat_count += destination.repeat_count;
    }
    assert_true(repeat_count > 0);
    faulty_disk_forget();
    scratch_folder_remove(folder);
    arena_release(&destination.arena);
    arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_power_cut_repeats_at_most_one_request)};

    log_mute(true);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
