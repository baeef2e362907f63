/* core/arena.h: the memory of one job, under one limit, freed at once. An arena serves one thread at a time.
 *
 * Failure sticks. A function that builds a structure may ignore a failed allocation as long as the structure stays
 * valid, and leave it to its caller to ask arena_check() once, before the result is used. */
#pragma once

#include "core/bytes.h"
#include "core/error.h"

struct arena {
    size_t limit_bytes; /* 0 means none. Otherwise the process's budget applies too. */
    size_t used_bytes;
    enum { ARENA_OK, ARENA_OVER_LIMIT, ARENA_OVER_BUDGET, ARENA_OUT_OF_MEMORY } failure;
    struct arena_block *blocks;
    uint8_t *spare;
    size_t spare_bytes;
};

/* Zeroed and aligned for any type. NULL on failure; an empty array is not NULL. */
void *arena_array(struct arena *arena, size_t count, size_t item_size);
/* A copy with a NUL after it, or NULL. */
char *arena_copy(struct arena *arena, struct bytes bytes);
/* Returns "" on failure. */
const char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
/* Like realloc(), for blocks that came from this function. New bytes are not zeroed. */
void *arena_resize(struct arena *arena, void *block, size_t bytes);
/* Returns a block from arena_resize() early. Accepts NULL. */
void arena_free(struct arena *arena, void *block);
/* False if any allocation has failed. */
bool arena_check(const struct arena *arena, struct error *err);
/* The arena keeps its limit and can be used again. */
void arena_release(struct arena *arena);

/* False, for a caller that has just seen an allocation fail. */
#define arena_error(arena, err) (arena_check(arena, err), error_result())

/* A growing array in an arena. All zeros is empty. Growth moves the items. */
#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Makes room for `extra` more items, or is false. */
#define array_reserve(arena, array, extra)                                                                         \
    ((array)->capacity - (array)->count >= (extra) ||                                                              \
     ((array)->items =                                                                                             \
          array_grow(arena, (array)->items, &(array)->capacity, (array)->count + (extra), sizeof *(array)->items), \
      (array)->items && (array)->capacity - (array)->count >= (extra)))

/* Appends an item, unless the arena fails. */
#define array_add(arena, array, ...)                          \
    do {                                                      \
        if (array_reserve(arena, array, 1))                   \
            (array)->items[(array)->count++] = (__VA_ARGS__); \
    } while (0)

/* Lengthens it with zeros to `total` items, which is more than it has, or is false. */
#define array_extend(arena, array, total)                                                              \
    (array_reserve(arena, array, (total) - (array)->count) &&                                          \
     (memset((array)->items + (array)->count, 0, ((total) - (array)->count) * sizeof *(array)->items), \
      (array)->count = (total), true))

/* For the macros above. On failure it returns `items` and leaves `capacity` alone. */
void *array_grow(struct arena *arena, void *items, size_t *capacity, size_t needed, size_t item_size);

typedef ARRAY(uint8_t) byte_array;
typedef ARRAY(uint32_t) id_array;

void byte_array_append(struct arena *arena, byte_array *array, const void *data, size_t size);

static inline struct bytes byte_array_view(const byte_array *array)
{
    return (struct bytes){array->items ? array->items : (const uint8_t *)"", array->count};
}
