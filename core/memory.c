/* core/memory.c: one atomic counter of the bytes in all arenas. A check and the allocation that follows it are not one
 * atomic step, so threads can together overshoot the budget by the size of their requests. */
#include "core/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_BLOCK_COUNT 3
#define HUGE_BLOCK_BYTES (31 * MIB) /* This is just under the size at which malloc() gives a block its own mapping. */

static size_t budget_bytes;
static atomic_size_t used_bytes;
static _Thread_local enum memory_priority thread_priority;

void memory_set_budget(size_t bytes)
{
    budget_bytes = bytes;
}

void memory_set_priority(enum memory_priority priority)
{
    thread_priority = priority;
}

enum memory_priority memory_priority(void)
{
    return thread_priority;
}

bool memory_allows(size_t more_bytes)
{
    if (!budget_bytes || thread_priority == MEMORY_FOR_MAINTENANCE)
        return true;
    size_t allowed_bytes = thread_priority == MEMORY_FOR_QUERY ? budget_bytes / 4 * 3 : budget_bytes;
    return memory_used_bytes() + more_bytes <= allowed_bytes;
}

void memory_count(ptrdiff_t bytes)
{
    atomic_fetch_add_explicit(&used_bytes, (size_t)bytes, memory_order_relaxed);
}

size_t memory_used_bytes(void)
{
    return atomic_load_explicit(&used_bytes, memory_order_relaxed);
}

bool memory_is_tight(void)
{
    return budget_bytes && memory_used_bytes() > budget_bytes / 5 * 3;
}

void memory_favor_speed(void)
{
#ifdef M_ARENA_MAX                        /* Only glibc has these settings. */
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);  /* Large blocks come from the heap too, where they can be reused. */
    mallopt(M_ARENA_MAX, 1);              /* All threads share one heap, so one reuses what another has freed. */
    mallopt(M_TRIM_THRESHOLD, 256 * MIB); /* The heap shrinks only when this much is free at its end. */

    /* Grow the heap now, and ask for huge pages for it, each of which saves 512 page faults. Freeing the blocks leaves
     * their pages in the heap. */
    char *volatile blocks[HUGE_BLOCK_COUNT];
    size_t page_bytes = (size_t)getpagesize();
    for (size_t i = 0; i < HUGE_BLOCK_COUNT; i++)
        if ((blocks[i] = malloc(HUGE_BLOCK_BYTES)))
            madvise(blocks[i] - (uintptr_t)blocks[i] % page_bytes, HUGE_BLOCK_BYTES, MADV_HUGEPAGE);
    for (size_t i = 0; i < HUGE_BLOCK_COUNT; i++)
        free(blocks[i]);
#endif
}

void memory_trim(void)
{
#ifdef M_ARENA_MAX
    malloc_trim(0);
#endif
}
