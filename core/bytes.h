/* core/bytes.h: what nearly every file uses: views of memory that someone else owns, a few macros, and arithmetic that
 * is safe on untrusted numbers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

__extension__ typedef __int128 int128_t;
__extension__ typedef unsigned __int128 uint128_t;

/* A view does not own its data, and the data need not end in a NUL. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

struct error;

/* Receives output a part at a time. A sink limits the size of the output by failing. */
struct byte_sink {
    bool (*write)(struct byte_sink *sink, struct bytes bytes, struct error *err);
};

/* The list borrows its strings and its array. */
struct string_list {
    const char **items;
    size_t count;
};

static inline struct bytes bytes_of(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_start_with(struct bytes whole, const char *prefix)
{
    struct bytes start = bytes_of(prefix);
    return whole.size >= start.size && memcmp(whole.data, start.data, start.size) == 0;
}

/* Removes the first `size` bytes from `rest`, or all of them if it has fewer, and returns them. */
static inline struct bytes bytes_take(struct bytes *rest, size_t size)
{
    struct bytes taken = {rest->data, MIN(size, rest->size)};

    *rest = (struct bytes){rest->data + taken.size, rest->size - taken.size};
    return taken;
}

static inline bool string_list_has(struct string_list list, const char *text)
{
    for (size_t i = 0; i < list.count; i++)
        if (strcmp(list.items[i], text) == 0)
            return true;
    return false;
}

/* Clamps to plus or minus INT64_MAX, so the result can always be negated. */
static inline int64_t clamp_to_int64(int128_t value)
{
    return value > INT64_MAX ? INT64_MAX : value < -INT64_MAX ? -INT64_MAX : (int64_t)value;
}

/* The sum stops at plus or minus INT64_MAX, so it can always be negated. */
static inline int64_t add_saturating(int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_expect(__builtin_add_overflow(a, b, &sum) || sum == INT64_MIN, 0))
        return a > 0 ? INT64_MAX : -INT64_MAX;
    return sum;
}

/* Rounds towards positive infinity. `divisor` is positive. */
static inline int64_t divide_up(int64_t value, int64_t divisor)
{
    return value / divisor + (value % divisor > 0);
}

/* Rounds halves away from zero. `divisor` is positive. */
static inline int128_t divide_rounding(int128_t value, int64_t divisor)
{
    return divisor == 1 ? value : (value + (value < 0 ? -divisor : divisor) / 2) / divisor;
}

/* Yields -1, 0 or 1, as qsort() wants. Unlike a subtraction, it cannot overflow. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
