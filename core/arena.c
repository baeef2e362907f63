/* core/arena.c: an arena is a doubly linked list of blocks from malloc().
 *
 * A large request, or a growing array, has a block of its own, which can be resized or freed early. Small requests are
 * cut from a shared block, whose unused end is `spare`. Every block is allocated by arena_resize(), so that is the one
 * place that enforces the arena's limit and the process's budget. */
#include "core/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/memory.h"

/* Small requests share a block of up to this size. Under ASan each has its own, so that overruns are caught. */
#ifdef __SANITIZE_ADDRESS__
#define SHARED_BLOCK_BYTES ((size_t)1)
#else
#define SHARED_BLOCK_BYTES (16 * KIB)
#endif
/* Shared blocks start at this size and grow with their arena, because each of 10,000 targets has some small arenas. */
#define FIRST_SHARED_BLOCK_BYTES ((size_t)256)

struct arena_block {
    struct arena_block *previous, *next;
    size_t size;
    alignas(max_align_t) uint8_t data[];
};

static struct arena_block *block_of(void *data)
{
    return CONTAINER_OF(data, struct arena_block, data);
}

static void link_block(struct arena *arena, struct arena_block *block)
{
    block->previous = NULL;
    block->next = arena->blocks;
    if (block->next)
        block->next->previous = block;
    arena->blocks = block;
    arena->used_bytes += block->size;
    memory_count((ptrdiff_t)block->size);
}

static void unlink_block(struct arena *arena, struct arena_block *block)
{
    if (block->previous)
        block->previous->next = block->next;
    else
        arena->blocks = block->next;
    if (block->next)
        block->next->previous = block->previous;
    arena->used_bytes -= block->size;
    memory_count(-(ptrdiff_t)block->size);
}

void *arena_resize(struct arena *arena, void *block, size_t bytes)
{
    struct arena_block *old = block ? block_of(block) : NULL;
    size_t others = arena->used_bytes - (old ? old->size : 0);

    /* The first test keeps the sums below from overflowing, and catches the result of multiply_saturating(). */
    if (bytes > SIZE_MAX / 4 || (arena->limit_bytes && others + bytes > arena->limit_bytes)) {
        arena->failure = ARENA_OVER_LIMIT;
        return NULL;
    }
    size_t old_bytes = old ? old->size : 0, growth = bytes > old_bytes ? bytes - old_bytes : 0;
    if (arena->limit_bytes && !memory_allows(growth)) {
        arena->failure = ARENA_OVER_BUDGET;
        return NULL;
    }
    if (old) /* realloc() may move the block, which would leave its neighbours pointing at freed memory. */
        unlink_block(arena, old);
    struct arena_block *resized = realloc(old, sizeof *resized + bytes);
    if (!resized) {
        if (old)
            link_block(arena, old);
        arena->failure = ARENA_OUT_OF_MEMORY;
        return NULL;
    }
    resized->size = bytes;
    link_block(arena, resized);
    return resized->data;
}

void arena_free(struct arena *arena, void *block)
{
    if (!block)
        return;
    unlink_block(arena, block_of(block));
    free(block_of(block));
}

/* `alignment` is a power of two. A request for more than a quarter of a shared block gets a block of its own, so that
 * little of a shared block is wasted. */
static void *allocate(struct arena *arena, size_t bytes, size_t alignment)
{
    if (bytes > SHARED_BLOCK_BYTES / 4)
        return arena_resize(arena, NULL, bytes);

    size_t padding = -(uintptr_t)arena->spare & (alignment - 1);
    if (!arena->spare || padding + bytes > arena->spare_bytes) {
        size_t block_bytes = MIN(MAX(arena->used_bytes + bytes, FIRST_SHARED_BLOCK_BYTES), SHARED_BLOCK_BYTES);
        uint8_t *block = arena_resize(arena, NULL, block_bytes);
        if (!block)
            return NULL;
        arena->spare = block;
        arena->spare_bytes = block_bytes;
        padding = 0;
    }
    uint8_t *taken = arena->spare + padding;
    arena->spare = taken + bytes;
    arena->spare_bytes -= padding + bytes;
    return taken;
}

static size_t multiply_saturating(size_t a, size_t b)
{
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

void *arena_array(struct arena *arena, size_t count, size_t item_size)
{
    size_t bytes = multiply_saturating(count, item_size);
    void *items = allocate(arena, bytes, alignof(max_align_t));

    return items ? memset(items, 0, bytes) : NULL;
}

char *arena_copy(struct arena *arena, struct bytes bytes)
{
    char *copy = allocate(arena, bytes.size + 1, 1);

    if (!copy)
        return NULL;
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return copy;
}

const char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    char *text = allocate(arena, size, 1);
    if (!text)
        return "";
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

bool arena_check(const struct arena *arena, struct error *err)
{
    if (arena->failure == ARENA_OUT_OF_MEMORY)
        return error_set(err, ERROR_SYSTEM, "out of memory");
    if (arena->failure >= ARENA_OVER_LIMIT && memory_priority() == MEMORY_FOR_QUERY)
        return error_set(err, arena->failure == ARENA_OVER_LIMIT ? ERROR_INPUT : ERROR_MEMORY,
                         "the query needs more memory than memory_limit leaves for it; select less, or use the command "
                         "line, which has no limit");
    if (arena->failure == ARENA_OVER_BUDGET)
        return error_set(err, ERROR_MEMORY, "other work has taken all of memory_limit");
    if (arena->failure == ARENA_OVER_LIMIT)
        return error_set(err, ERROR_LIMIT, "needs more memory than the limit of %zu MiB", arena->limit_bytes / MIB);
    return true;
}

void arena_release(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    memory_count(-(ptrdiff_t)arena->used_bytes);
    *arena = (struct arena){.limit_bytes = arena->limit_bytes};
}

void *array_grow(struct arena *arena, void *items, size_t *capacity, size_t needed, size_t item_size)
{
    size_t wanted = MAX(needed, *capacity + *capacity / 2 + 16);
    void *grown = arena->failure ? NULL : arena_resize(arena, items, multiply_saturating(wanted, item_size));

    if (!grown)
        return items;
    *capacity = wanted;
    return grown;
}

void byte_array_append(struct arena *arena, byte_array *array, const void *data, size_t size)
{
    if (size == 0 || !array_reserve(arena, array, size))
        return;
    memcpy(array->items + array->count, data, size);
    array->count += size;
}
