/* core/backoff.h: retry with exponential backoff. The wait before the next try doubles with each failure in a row. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A backoff that is all zeros has had no failure, and is due. Set it to zeros again after a success. */
struct backoff {
    int64_t wait_ms; /* The wait that the latest failure started. */
    int64_t due_ms;  /* When that wait ends, by the wall clock, because the symbol cache stores such times. */
};

/* Records a failure, and returns `due_ms`. The wait starts at `first_ms` and never exceeds `longest_ms`. */
int64_t backoff_fail(struct backoff *backoff, int64_t first_ms, int64_t longest_ms);
bool backoff_is_due(const struct backoff *backoff);
/* A random time from half of `wait_ms` up to all of it, so that many clients of one server do not retry in step. */
int64_t backoff_jittered_wait_ms(const struct backoff *backoff);
