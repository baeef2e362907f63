/* core/threads.h: asserts that code runs on the kind of thread that it is written for.
 *
 * The daemon has one event loop thread, which must never block, and workers, which must never touch the loop's handles.
 * A command has neither: its one thread may do both, and so may the daemon's before and after its loop runs. */
#pragma once

#include <assert.h>

enum thread_role { THREAD_MAIN, THREAD_LOOP, THREAD_WORKER };

/* The role of the calling thread. Whatever starts to run a loop or a job sets it, and restores it afterwards. */
extern _Thread_local enum thread_role thread_role;

/* For code that uses libuv's handles, or state that only the loop thread may touch. */
#define ASSERT_LOOP_THREAD() assert(thread_role != THREAD_WORKER)
/* For code that waits for a disk, a lock or a server. */
#define ASSERT_MAY_BLOCK() assert(thread_role != THREAD_LOOP)
