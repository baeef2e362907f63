/* remote/symbols/resolver.h: what every source of names looks like. Calls block: never use the loop thread. */
#pragma once

#include <stdatomic.h>

#include "core/backoff.h"
#include "remote/symbols/symbols.h"

/* A batch of addresses in one module. */
struct lookup {
    struct module *module; /* A resolver that finds its build id in a local file sets that. */
    const uint64_t *offsets;
    size_t count;                  /* At least 1. The offsets ascend. */
    struct arena *arena, *lasting; /* For the answers, and for the build id. */
    const atomic_bool *cancelled;

    const char **answers; /* As in struct symbol; NULL for none. */
    int64_t due_ms;       /* When to ask again for what is missing. 0 leaves that to the caller. */
};

struct resolver {
    /* Does the slow work for a whole batch. What it has answered holds even if it fails. One that is waiting to try a
     * server again only sets `due_ms`. */
    bool (*prepare)(struct resolver *resolver, struct lookup *lookup, struct error *err);
    const char *gap_reason;
};

/* The frames at one offset of a prepared batch, or "". */
static inline const char *lookup_answer(const struct lookup *lookup, size_t index)
{
    return lookup->answers[index] ? lookup->answers[index] : "";
}

/* How soon a server that has failed is asked again, at first and at the latest. */
#define RETRY_FIRST_MS SECOND_MS
#define RETRY_LONGEST_MS MINUTE_MS
