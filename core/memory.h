/* core/memory.h: one budget for all that the process keeps in arenas. Callable from any thread.
 *
 * Every arena counts towards the budget, but only an arena with a limit of its own is ever refused memory. Arenas
 * without a limit are for allocations that must not fail. */
#pragma once

#include "core/bytes.h"

/* A thread's priority decides how much of the budget may be in use before the thread is refused more. */
enum memory_priority {
    MEMORY_FOR_COLLECTION,  /* The whole budget may be in use. This is the default. */
    MEMORY_FOR_QUERY,       /* Three quarters may be in use, so that a query cannot starve collection. */
    MEMORY_FOR_MAINTENANCE, /* It is never refused, because its needs are bounded and it frees the disk. */
};

/* A budget of 0, the default, means no limit. Call this before any thread starts. */
void memory_set_budget(size_t bytes);
/* Sets the priority of the calling thread. */
void memory_set_priority(enum memory_priority priority);
enum memory_priority memory_priority(void);

/* Whether the calling thread may allocate this much more. It reserves nothing. */
bool memory_allows(size_t more_bytes);
/* Records an allocation or, with a negative size, that memory was freed. */
void memory_count(ptrdiff_t bytes);
size_t memory_used_bytes(void);
/* Whether more than 60% of the budget is in use, so that caches should evict what they can rebuild. */
bool memory_is_tight(void);
/* Gives freed memory back to the system. */
void memory_trim(void);
/* Makes malloc() keep freed memory, because getting it from the system again costs a fault for every page. That suits a
 * command, but not the daemon. */
void memory_favor_speed(void);
