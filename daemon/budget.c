/* daemon/budget.c: memory_limit is meant for the resident size of the whole process, but only arenas are counted. So
 * the arenas get what is left after an allowance for the rest, and at least half of a very small limit. */
#include "daemon/budget.h"

#include <malloc.h>
#include <sys/resource.h>

#include "core/memory.h"
#include "sources/request_slots.h"

/* This is set aside for what no arena counts: code, stacks, SQLite's page caches, and the state of zstd and libcurl. */
#define PROGRAM_BYTES (24 * MIB)
/* Recordings on disk may take a quarter of the descriptors. This many more, or a third of the limit if that is less,
 * are kept for the database and its readers, the server's connections and their bodies, discovery, symbols and
 * forwarding. */
#define RESERVED_DESCRIPTORS ((size_t)320)
/* A request has a socket and a file for a large reply. Before that, looking up a name takes three. */
#define DESCRIPTORS_PER_REQUEST 3

struct budget budget_of(int64_t memory_limit_bytes)
{
    size_t limit_bytes = (size_t)memory_limit_bytes;
    /* Maintenance is never refused memory, so an eighth, which is one segment's worth, is set aside for it too. */
    size_t reserved_bytes = MIN(limit_bytes / 8 + PROGRAM_BYTES, limit_bytes);
    size_t arena_bytes = MAX(limit_bytes - reserved_bytes, limit_bytes / 2);

    return (struct budget){
        .arena_bytes = arena_bytes,
        .job_bytes = limit_bytes / 4,
        .tree_bytes = arena_bytes / 4,
        .baseline_bytes = arena_bytes / 4,
    };
}

size_t budget_request_slots(int64_t memory_limit_bytes)
{
    size_t slots = budget_of(memory_limit_bytes).arena_bytes / 4 / REQUEST_SLOT_BYTES;
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        size_t descriptors = (size_t)files.rlim_cur;
        size_t reserved = descriptors / 4 + MIN(RESERVED_DESCRIPTORS, descriptors / 3);
        slots = MIN(slots, (descriptors - reserved) / DESCRIPTORS_PER_REQUEST);
    }
    return MAX(slots, REQUEST_SLOTS_LEAST);
}

void budget_apply(int64_t memory_limit_bytes)
{
    memory_set_budget(budget_of(memory_limit_bytes).arena_bytes);
#ifdef M_ARENA_MAX
    /* By default, glibc gives each worker a heap of its own, which stays as large as its largest job. With one heap and
     * a fixed threshold, large blocks are mapped separately and go back to the system when they are freed. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 256 * KIB);
#endif
}
