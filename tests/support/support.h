/* What the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/arena.h"

/* Calls of malloc() and its kin by Stackwell's own code. The one that counts the second down to 0 fails. */
extern size_t allocation_count, allocation_countdown;

/* A file of tests/data, decompressed. */
struct bytes test_data(const char *name, struct arena *arena);
/* The same numbers for the same seed, which is not 0. */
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
