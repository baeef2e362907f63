/* What the unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/arena.h"

/* Calls of malloc(), calloc() and realloc() by Stackwell's own code. */
extern size_t allocation_count;

/* A file of tests/data, decompressed. */
struct bytes test_data(const char *name, struct arena *arena);
/* The same numbers for the same seed, which is not 0. */
uint64_t test_random(uint64_t *state);

#define assert_contains(text, part)                          \
    do {                                                     \
        if (!strstr(text, part))                             \
            fail_msg("\"%s\" lacks \"%s\"", (text), (part)); \
    } while (0)
