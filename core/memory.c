#include "core/memory.h"

#include <malloc.h>
#include <stdatomic.h>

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
    return !budget_bytes || thread_priority == MEMORY_FOR_MAINTENANCE ||
           memory_used_bytes() + more_bytes <=
               (thread_priority == MEMORY_FOR_QUERY ? budget_bytes / 4 * 3 : budget_bytes);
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
#ifdef M_ARENA_MAX
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TRIM_THRESHOLD, 256 * MIB);
#endif
}

void memory_trim(void)
{
#ifdef M_ARENA_MAX
    malloc_trim(0);
#endif
}
