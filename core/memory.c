#include "core/memory.h"

#include <stdatomic.h>

static size_t budget_bytes;
static atomic_size_t used_bytes;
static _Thread_local enum memory_claim own_claim;

void memory_set_budget(size_t bytes)
{
    budget_bytes = bytes;
}

void memory_set_claim(enum memory_claim claim)
{
    own_claim = claim;
}

enum memory_claim memory_claim(void)
{
    return own_claim;
}

bool memory_allows(size_t more_bytes)
{
    return !budget_bytes || own_claim == MEMORY_FOR_UPKEEP ||
           memory_used_bytes() + more_bytes <= (own_claim == MEMORY_FOR_QUERY ? budget_bytes / 4 * 3 : budget_bytes);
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
