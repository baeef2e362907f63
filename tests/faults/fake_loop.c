/* tests/faults/fake_loop.c: this file defines clock_gettime(), which takes the place of the C library's, so libuv's
 * timers follow the simulated clock too. The linker's --wrap option sends uv_queue_work() and uv_fs_event_start()
 * here. */
#include "tests/faults/fake_loop.h"

#include "core/times.h"
#include "tests/support/support.h"

#define MAX_JOBS 32

static struct {
    uint64_t random;
    int64_t wall_ms, monotonic_ms, suspended_ms;
    bool reports_file_changes;
    size_t job_count;
    struct fake_job {
        uv_work_t *request;
        uv_work_cb work; /* It is NULL once it has run. */
        uv_after_work_cb done;
    } jobs[MAX_JOBS];
} fake;

void fake_reset(uint64_t seed, int64_t wall_ms, bool reports_file_changes)
{
    fake.random = seed * 0x9e3779b97f4a7c15U; /* This spreads small seeds over all bits. */
    fake.wall_ms = wall_ms;
    fake.monotonic_ms = DAY_MS;
    fake.suspended_ms = 0;
    fake.reports_file_changes = reports_file_changes;
    fake.job_count = 0;
}

size_t fake_roll(size_t sides)
{
    return (test_random(&fake.random) >> 16) % sides;
}

void fake_clock_advance(int64_t time_ms)
{
    fake.wall_ms += time_ms;
    fake.monotonic_ms += time_ms;
}

void fake_clock_step(int64_t time_ms)
{
    fake.wall_ms += time_ms;
}

void fake_clock_suspend(int64_t time_ms)
{
    fake.wall_ms += time_ms;
    fake.suspended_ms += time_ms;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *now)
{
    int64_t time_ms = clock == CLOCK_REALTIME ? fake.wall_ms : fake.monotonic_ms;

    if (clock == CLOCK_BOOTTIME)
        time_ms += fake.suspended_ms;
    *now = (struct timespec){time_ms / SECOND_MS, time_ms % SECOND_MS * NS_PER_MS};
    return 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
int __wrap_uv_queue_work(uv_loop_t *loop, uv_work_t *request, uv_work_cb work, uv_after_work_cb done);
int __wrap_uv_fs_event_start(uv_fs_event_t *handle, uv_fs_event_cb changed, const char *path, unsigned flags);
int __real_uv_fs_event_start(uv_fs_event_t *handle, uv_fs_event_cb changed, const char *path, unsigned flags);

int __wrap_uv_queue_work(uv_loop_t *loop, uv_work_t *request, uv_work_cb work, uv_after_work_cb done)
{
    assert_true(fake.job_count < MAX_JOBS);
    fake.jobs[fake.job_count++] = (struct fake_job){request, work, done};
    return 0;
}

int __wrap_uv_fs_event_start(uv_fs_event_t *handle, uv_fs_event_cb changed, const char *path, unsigned flags)
{
    return fake.reports_file_changes ? __real_uv_fs_event_start(handle, changed, path, flags) : UV_ENOSYS;
}
/* NOLINTEND(bugprone-reserved-identifier) */

bool fake_loop_step(uv_loop_t *loop)
{
    uv_run(loop, UV_RUN_NOWAIT);
    if (!fake.job_count)
        return false;

    struct fake_job *slot = &fake.jobs[fake_roll(fake.job_count)], job = *slot;
    if (job.work) {
        slot->work = NULL;
        job.work(job.request);
    } else {
        *slot = fake.jobs[--fake.job_count];
        job.done(job.request, 0);
    }
    return true;
}
