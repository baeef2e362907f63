#include "daemon/budget.h"

#include <malloc.h>

#include "core/memory.h"

/* Code, stacks, SQLite's page caches, and the state of zstd and libcurl. */
#define PROGRAM_BYTES (24 * MIB)

struct budget budget_of(int64_t memory_limit_bytes)
{
    size_t limit_bytes = (size_t)memory_limit_bytes;
    /* Upkeep is never refused, so one segment's worth is held back for it. */
    size_t arena_bytes = MAX(limit_bytes - MIN(limit_bytes / 8 + PROGRAM_BYTES, limit_bytes), limit_bytes / 2);

    return (struct budget){arena_bytes, limit_bytes / 4, arena_bytes / 4, arena_bytes / 4};
}

void budget_apply(int64_t memory_limit_bytes)
{
    memory_set_budget(budget_of(memory_limit_bytes).arena_bytes);
#ifdef M_ARENA_MAX
    /* Otherwise each worker keeps a heap as large as its largest job. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 256 * KIB);
#endif
}
