/* tests/faults/fake_pusher.c: an acknowledged push is committed, so it is checked at once, and needs no ledger. */
#include "tests/faults/fake_pusher.h"

#include <inttypes.h>

#include "exchange/pyroscope/pushes.h"
#include "tests/faults/fake_loop.h"
#include "tests/faults/stored_work.h"
#include "tests/support/support.h"

#define PUSHED_WORK (WORK_MAX_COUNT - 1) /* A ledger never gets as far as this number. */

static int64_t stored_samples(const char *database)
{
    return query_database(database, "SELECT sum(samples) FROM profiles WHERE service = 'pusher'");
}

void fake_pusher_repeat(struct pipeline *pipeline, const char *database)
{
    static const struct push_config config = {.max_series = 1};
    struct arena arena = {0};
    struct bytes profile = pprof_cpu_profile((struct work){PUSHED_WORK, 1}, &arena);
    const char *until = fake_roll(2) ? arena_printf(&arena, "%" PRId64, time_now_ms()) : NULL;
    int64_t count = 2 + (int64_t)fake_roll(3), before = stored_samples(database);
    struct receiver receiver;
    struct error err;

    receiver_init(&receiver, &config, pipeline);
    for (int64_t i = 0; i < count; i++) {
        struct ingest_parameters parameters = {"pusher", .until = until, .format = "pprof"};
        struct memory_source body = memory_source_of(profile);
        struct push push = {&receiver, &arena, "host"};
        assert_succeeds(pyroscope_ingest(&push, &parameters, &body.source, bytes_of(""), &err), &err);
        fake_clock_advance((int64_t)fake_roll(2));
    }
    receiver_release(&receiver);
    assert_int_equal(stored_samples(database) - before, until ? 1 : count);
    arena_release(&arena);
}
