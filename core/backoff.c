/* core/backoff.c: the arithmetic of exponential backoff. Callers own the timers, and decide what a failure is. */
#include "core/backoff.h"

#include <uv.h>

#include "core/table.h"
#include "core/times.h"

int64_t backoff_fail(struct backoff *backoff, int64_t first_ms, int64_t longest_ms)
{
    backoff->wait_ms = MIN(MAX(2 * backoff->wait_ms, first_ms), longest_ms);
    backoff->due_ms = time_now_ms() + backoff->wait_ms;
    return backoff->due_ms;
}

bool backoff_is_due(const struct backoff *backoff)
{
    int64_t left_ms = backoff->due_ms - time_now_ms();

    /* More time can be left than the whole wait only if the clock was set back, which must not lengthen the wait. */
    return left_ms <= 0 || left_ms > backoff->wait_ms;
}

int64_t backoff_jittered_wait_ms(const struct backoff *backoff)
{
    int64_t half_ms = backoff->wait_ms / 2;

    return half_ms ? half_ms + (int64_t)(hash_mix(hash_seed, uv_hrtime()) % (uint64_t)half_ms) : backoff->wait_ms;
}
