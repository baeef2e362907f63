/* tests/faults/fake_loop.h: runs a real libuv loop in simulated time, on one thread. Jobs that would go to libuv's pool
 * run in an order that a seed decides, so a failing run can be repeated. */
#pragma once

#include <stdbool.h>
#include <uv.h>

/* Resets the clocks, the random numbers and the jobs. Unless `reports_file_changes` is set, watching a folder fails. */
void fake_reset(uint64_t seed, int64_t wall_ms, bool reports_file_changes);
/* Returns a random number from 0 to `sides` - 1. */
size_t fake_roll(size_t sides);
/* Moves all clocks. */
void fake_clock_advance(int64_t time_ms);
/* Moves only the wall clock, as when someone sets the time. */
void fake_clock_step(int64_t time_ms);
/* Moves all clocks but the monotonic one, as when the host is suspended. */
void fake_clock_suspend(int64_t time_ms);

/* Runs one turn of the loop, and then either the work or the callback of a random job. Returns false if there was no
 * job. */
bool fake_loop_step(uv_loop_t *loop);
