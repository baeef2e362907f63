/* remote/symbols/resolver.h: the interface of a source of symbols. There are three: a process's own endpoint
 * (endpoint.h), debuginfod servers (debuginfod.h) and local files (local_files.h). Calls block: never use the loop
 * thread. */
#pragma once

#include <stdatomic.h>

#include "core/backoff.h"
#include "remote/symbols/symbols.h"

/* A question about a batch of addresses in one module, and its answers. */
struct lookup {
    /* The caller fills in these members. */
    struct module *module; /* A resolver that finds the missing build id in a local file sets it here. */
    const uint64_t *offsets;
    size_t count;                /* There is at least one offset, and they ascend. */
    struct arena *arena;         /* Holds the answers, and is released after this lookup. */
    struct arena *symbols_arena; /* Holds what outlives the lookup, such as the module's build id. */
    const atomic_bool *cancelled;

    /* The resolver sets these members. The caller provides `answers`, with a NULL for each offset. */
    const char **answers; /* Each has the form of `frames` in struct symbol, or stays NULL. */
    int64_t due_ms;       /* When to ask again for what is missing. 0 leaves that to the caller. */
};

struct resolver {
    /* Answers what it can of the batch. The answers that it has set are valid even if it fails. A resolver that is
     * waiting to retry a server only sets `due_ms`, and succeeds. */
    bool (*prepare)(struct resolver *resolver, struct lookup *lookup, struct error *err);
    const char *gap_reason; /* A failure is recorded as a gap with this reason. */
};

/* The frames that the resolver found for one offset, or "". */
static inline const char *lookup_answer(const struct lookup *lookup, size_t index)
{
    return lookup->answers[index] ? lookup->answers[index] : "";
}

/* The first and the longest wait before a server that has failed is asked again. */
#define RETRY_FIRST_MS SECOND_MS
#define RETRY_LONGEST_MS MINUTE_MS
