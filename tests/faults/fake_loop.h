/* Runs a real libuv loop in simulated time, on one thread. The clock stands in for the C library's, so libuv's timers
 * follow it too. The linker hands over the jobs that would go to libuv's pool, and they run in a seeded order. */
#pragma once

#include <stdbool.h>
#include <uv.h>

/* Starts the clocks and the dice anew. */
void fake_reset(uint64_t seed, int64_t wall_ms, bool reports_file_changes);
/* From 0 up to `sides`. */
size_t fake_roll(size_t sides);
void fake_clock_advance(int64_t time_ms);
/* Moves the wall clock alone. */
void fake_clock_step(int64_t time_ms);

/* One turn of the loop, then a job's work or its callback. False if there was no job. */
bool fake_loop_step(uv_loop_t *loop);
