/* Wraps the allocation functions so that a test can make one fail, and reads test data. */
#include "tests/support/support.h"

#include <errno.h>

#include <zlib.h>

size_t allocation_count, allocation_countdown;

static bool allocation_fails(void)
{
    allocation_count++;
    if (!allocation_countdown || --allocation_countdown)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
char *__real_strdup(const char *text);
char *__wrap_strdup(const char *text);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *block, size_t size);

void *__wrap_malloc(size_t size)
{
    return allocation_fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size)
{
    return allocation_fails() ? NULL : __real_realloc(block, size);
}

char *__wrap_strdup(const char *text)
{
    return allocation_fails() ? NULL : __real_strdup(text);
}
/* NOLINTEND(bugprone-reserved-identifier) */

struct bytes test_data(const char *name, struct arena *arena)
{
    gzFile file = gzopen(arena_printf(arena, "%s/%s", TEST_DATA, name), "rb");
    byte_array bytes = {0};
    uint8_t piece[64 * KIB];
    int size;

    while ((size = gzread(file, piece, sizeof piece)) > 0)
        byte_array_append(arena, &bytes, piece, (size_t)size);
    if (size < 0 || gzclose(file) != Z_OK)
        fail_msg("%s cannot be read", name);
    return byte_array_view(&bytes);
}

uint64_t test_random(uint64_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state;
}
