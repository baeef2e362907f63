/* tests/support/support.h: what all C tests share: cmocka, failing allocations, test data and random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/arena.h"

/* Each call of malloc(), calloc(), realloc() or strdup() by Stackwell's own code adds 1 to `allocation_count`. Set
 * `allocation_countdown` to n to make the nth call from now fail. */
extern size_t allocation_count, allocation_countdown;

/* Returns the decompressed content of a file in tests/data. */
struct bytes test_data(const char *name, struct arena *arena);
/* Returns the next number of a repeatable random sequence. `state` starts as the seed, which must not be 0. */
uint64_t test_random(uint64_t *state);

#define assert_contains(text, part)                          \
    do {                                                     \
        if (!strstr(text, part))                             \
            fail_msg("\"%s\" lacks \"%s\"", (text), (part)); \
    } while (0)

#define assert_succeeds(ok, err)            \
    do {                                    \
        if (!(ok))                          \
            fail_msg("%s", (err)->message); \
    } while (0)
