/* core/arena.h: an arena owns all the memory of one job, keeps it under one limit, and frees it at once. One thread at
 * a time may use an arena. This header also has the growing arrays that live in one.
 *
 * Failure sticks: the arena remembers that an allocation has failed. So code that builds a structure may ignore a
 * failed allocation, as long as the structure stays valid. Its caller asks arena_check() once, before it uses the
 * result:
 *
 *     struct arena arena = {.limit_bytes = 16 * MIB};
 *     id_array ids = {0};
 *     for (uint32_t id = 0; id < count; id++)
 *         array_add(&arena, &ids, id);
 *     bool ok = arena_check(&arena, err) && use(ids.items, ids.count, err);
 *     arena_release(&arena);
 */
#pragma once

#include "core/bytes.h"
#include "core/error.h"

/* A struct that is all zeros is an empty arena with no limit. */
struct arena {
    /* An arena with a limit is also held to the process's budget (core/memory.h). With 0, it is held to neither. */
    size_t limit_bytes;
    size_t used_bytes;
    enum {
        ARENA_OK,
        ARENA_OVER_LIMIT,    /* The job needs more than `limit_bytes`, or more than a structure can hold. */
        ARENA_OVER_BUDGET,   /* The process's budget is used up, perhaps by other jobs. */
        ARENA_OUT_OF_MEMORY, /* malloc() failed. */
    } failure;

    /* These members are private to arena.c. */
    struct arena_block *blocks;
    uint8_t *spare; /* The unused end of the block that small allocations share. */
    size_t spare_bytes;
};

/* Allocates `count` items, zeroed and aligned for any type. Returns NULL only on failure, never for an empty array. */
void *arena_array(struct arena *arena, size_t count, size_t item_size);
/* Returns a copy of `bytes` with a NUL after it, or NULL on failure. */
char *arena_copy(struct arena *arena, struct bytes bytes);
/* Returns the formatted text. On failure it returns "", so the result is always safe to use. */
const char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
/* Works like realloc(): `block` is NULL or came from this function, and stays valid on failure. New bytes are not
 * zeroed. */
void *arena_resize(struct arena *arena, void *block, size_t bytes);
/* Frees a block from arena_resize(), or the items of an ARRAY, before the arena is released. Accepts NULL. */
void arena_free(struct arena *arena, void *block);
/* Returns false and sets `err` if any allocation has failed since the arena was last released. */
bool arena_check(const struct arena *arena, struct error *err);
/* Frees all of the arena's memory and clears its failure. The arena keeps its limit, and can be used again. */
void arena_release(struct arena *arena);

/* Sets `err` and is false. It is for a caller that has just seen an allocation fail. */
#define arena_error(arena, err) (arena_check(arena, err), error_result())

/* The type of a growing array. A struct that is all zeros is an empty array. Growth moves the items, so keep indexes
 * into an array and not pointers. The macros below must always be given the same arena for one array, and they evaluate
 * their arguments more than once. */
#define ARRAY(type)      \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Ensures that the array has capacity for `extra` more items. It is false if the array cannot grow. */
#define array_reserve(arena, array, extra)                                                                         \
    ((array)->capacity - (array)->count >= (extra) ||                                                              \
     ((array)->items =                                                                                             \
          array_grow(arena, (array)->items, &(array)->capacity, (array)->count + (extra), sizeof *(array)->items), \
      (array)->items && (array)->capacity - (array)->count >= (extra)))

/* Appends one item. If the array cannot grow, it stays as it is and the item is not evaluated. */
#define array_add(arena, array, ...)                          \
    do {                                                      \
        if (array_reserve(arena, array, 1))                   \
            (array)->items[(array)->count++] = (__VA_ARGS__); \
    } while (0)

/* Appends zeroed items until there are `total`, which must be more than there are. It is false if the array cannot
 * grow. */
#define array_extend(arena, array, total)                                                              \
    (array_reserve(arena, array, (total) - (array)->count) && (array)->items &&                        \
     (memset((array)->items + (array)->count, 0, ((total) - (array)->count) * sizeof *(array)->items), \
      (array)->count = (total), true))

/* Only array_reserve() calls this. On failure it returns `items` and leaves `capacity` unchanged. */
void *array_grow(struct arena *arena, void *items, size_t *capacity, size_t needed, size_t item_size);

typedef ARRAY(uint8_t) byte_array;
typedef ARRAY(uint32_t) id_array;

/* If the array cannot grow, this appends nothing. */
void byte_array_append(struct arena *arena, byte_array *array, const void *data, size_t size);

/* The view is valid until the array grows. Its data is never NULL, even if the array is empty. */
static inline struct bytes byte_array_view(const byte_array *array)
{
    return (struct bytes){array->items ? array->items : (const uint8_t *)"", array->count};
}
