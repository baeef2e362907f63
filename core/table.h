/* core/table.h: an array whose items can also be found by key. Ids are indexes, in order of insertion.
 *
 * An item starts with its key. Keys are compared as bytes, so their size is a multiple of 8 and they have no padding.
 * The functions are inline so that the compiler specialises them for each key size. */
#pragma once

#include "core/arena.h"

#define NO_ID UINT32_MAX

struct index_slot {
    uint32_t hash;
    uint32_t id_plus_one; /* 0 marks a free slot. */
};

struct index {
    struct index_slot *slots;
    uint32_t capacity; /* 0 or a power of two. */
};

/* All zeros is empty. The array macros may read it, but only table_intern() adds to it. */
#define TABLE(type)         \
    struct {                \
        type *items;        \
        size_t count;       \
        size_t capacity;    \
        struct index index; \
    }

/* The id of the item with this key, or NO_ID. */
#define table_find(table, key) index_find(&(table)->index, (table)->items, sizeof *(table)->items, key, sizeof *(key))

/* The id of the item with this key. A new item is zero apart from its key. NO_ID if the arena fails. */
#define table_intern(arena, table, key)                                                                               \
    (array_reserve(arena, table, 1) && index_reserve(arena, &(table)->index, (table)->count)                          \
         ? index_intern(&(table)->index, (table)->items, &(table)->count, sizeof *(table)->items, key, sizeof *(key)) \
         : NO_ID)

/* Random for each process, so that input cannot be prepared to collide. No result depends on it. */
extern uint64_t hash_seed;

static inline uint64_t hash_mix(uint64_t a, uint64_t b)
{
    uint128_t product = (uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The words are mixed side by side, not one after another: a look-up waits for its hash before it can load anything. */
static inline uint32_t hash_key(const void *key, size_t key_size)
{
    uint64_t sum = 0, multiplier = 0x9e3779b97f4a7c15U;

#pragma GCC unroll 8
    for (size_t at = 0; at < key_size; at += sizeof sum) {
        uint64_t word;
        memcpy(&word, (const uint8_t *)key + at, sizeof word);
        sum += hash_mix(word ^ hash_seed, multiplier);
        multiplier *= 0xd1342543de82ef95U;
    }
    return (uint32_t)((sum * multiplier) >> 32);
}

/* Makes room for `count` items in all. */
bool index_grow(struct arena *arena, struct index *index, size_t count);

/* For a table that is about to gain about so many items: it then grows once. */
#define table_expect(arena, table, extra) \
    ((void)(array_reserve(arena, table, extra) && index_reserve(arena, &(table)->index, (table)->count + (extra))))

/* Makes room for one item more than `count`. */
static inline bool index_reserve(struct arena *arena, struct index *index, size_t count)
{
    return count < index->capacity / 2 + index->capacity / 8 || index_grow(arena, index, count + 1);
}

/* The slot that holds `key`, or the free one where it belongs. */
static ALWAYS_INLINE struct index_slot *index_probe(const struct index *index, const void *items, size_t item_size,
                                                    const void *key, size_t key_size, uint32_t hash)
{
    for (uint32_t at = hash;; at++) {
        struct index_slot *slot = &index->slots[at & (index->capacity - 1)];
        if (!slot->id_plus_one)
            return slot;
        if (slot->hash == hash &&
            memcmp((const uint8_t *)items + (slot->id_plus_one - 1) * item_size, key, key_size) == 0)
            return slot;
    }
}

static ALWAYS_INLINE uint32_t index_find(const struct index *index, const void *items, size_t item_size,
                                         const void *key, size_t key_size)
{
    if (!index->capacity)
        return NO_ID;
    return index_probe(index, items, item_size, key, key_size, hash_key(key, key_size))->id_plus_one - 1;
}

static ALWAYS_INLINE uint32_t index_intern(struct index *index, void *items, size_t *count, size_t item_size,
                                           const void *key, size_t key_size)
{
    uint32_t hash = hash_key(key, key_size);
    struct index_slot *slot = index_probe(index, items, item_size, key, key_size, hash);

    if (!slot->id_plus_one) {
        uint8_t *item = (uint8_t *)items + *count * item_size;
        memcpy(item, key, key_size);
        memset(item + key_size, 0, item_size - key_size);
        *slot = (struct index_slot){hash, (uint32_t)++ * count};
    }
    return slot->id_plus_one - 1;
}
