/* daemon/budget.h: how the daemon shares out memory_limit. */
#pragma once

#include "core/bytes.h"

/* The shares are ceilings, and add up to more than the whole. */
struct budget {
    size_t arena_bytes; /* The whole: what is left when the program and its libraries have theirs. */
    size_t job_bytes;   /* One decoding, or the constants of one open chunk. */
    size_t tree_bytes;  /* Open segments. */
    size_t baseline_bytes;
};

struct budget budget_of(int64_t memory_limit_bytes);
/* Makes the process keep to it. Call it before any thread starts. */
void budget_apply(int64_t memory_limit_bytes);
