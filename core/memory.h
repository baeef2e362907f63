/* core/memory.h: one budget for all that the process keeps in arenas. Callable from any thread.
 *
 * Every arena counts. Only one with a limit of its own is ever refused: the others hold what must not fail. */
#pragma once

#include "core/bytes.h"

/* How much of the budget may be in use for the calling thread to get more. */
enum memory_priority {
    MEMORY_FOR_COLLECTION,  /* All of it. */
    MEMORY_FOR_QUERY,       /* So that a query cannot starve collection. */
    MEMORY_FOR_MAINTENANCE, /* More than all: what it takes is bounded, and it is what frees the disk. */
};

/* 0, the default, means none. Call it before any thread starts. */
void memory_set_budget(size_t bytes);
/* For the calling thread, until it is set again. */
void memory_set_priority(enum memory_priority priority);
enum memory_priority memory_priority(void);

bool memory_allows(size_t more_bytes);
/* Negative for what is freed. */
void memory_count(ptrdiff_t bytes);
size_t memory_used_bytes(void);
/* Whether what can be rebuilt should go. */
bool memory_is_tight(void);
/* Gives freed memory back to the system. */
void memory_trim(void);
/* Makes malloc() keep what is freed, as to take it from the system again costs a page fault for every page. It suits a
 * command, but not the daemon. */
void memory_favor_speed(void);
