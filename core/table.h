/* core/table.h: a growing array with a hash index, which gives each distinct key a small, dense id. An item's id is its
 * position in the array, so ids follow the order of insertion. Items are never removed. A table lives in an arena, and
 * one thread at a time may change it.
 *
 *     struct total { uint64_t key; int64_t sum; };
 *     TABLE(struct total) totals = {0};
 *     uint32_t id = table_intern(arena, &totals, &key);
 *     if (id != NO_ID)
 *         totals.items[id].sum += value;
 *
 * An item starts with its key, and may be nothing but its key. The macros take the key's size from the type that `key`
 * points to. Keys are hashed and compared as bytes, so a key must have no padding, and its size must be a multiple of
 * 8. */
#pragma once

#include "core/arena.h"
#include "core/cpu_cache.h"

/* This id means that an item was not found or could not be added. */
#define NO_ID UINT32_MAX

struct index_slot {
    uint32_t hash;        /* Comparing this first avoids loading most items that do not match. */
    uint32_t id_plus_one; /* A free slot has 0 here, so subtracting 1 gives NO_ID. */
};

/* A hash index with open addressing and linear probing. It holds only ids: the keys stay in the items. */
struct index {
    struct index_slot *slots;
    uint32_t capacity; /* The number of slots, which is 0 or a power of two. */
};

/* The type of a table. A struct that is all zeros is an empty table. It can be read like an ARRAY, but only
 * table_intern() may add to it, which can move the items. */
#define TABLE(type)         \
    struct {                \
        type *items;        \
        size_t count;       \
        size_t capacity;    \
        struct index index; \
    }

/* Returns the id of the item with this key, or NO_ID. */
#define table_find(table, key) index_find(&(table)->index, (table)->items, sizeof *(table)->items, key, sizeof *(key))

/* Returns the id of the item with this key, and adds the item if it is new. A new item is zero apart from its key.
 * Returns NO_ID if the arena fails. */
#define table_intern(arena, table, key)                                                                               \
    (array_reserve(arena, table, 1) && index_reserve(arena, &(table)->index, (table)->count)                          \
         ? index_intern(&(table)->index, (table)->items, &(table)->count, sizeof *(table)->items, key, sizeof *(key)) \
         : NO_ID)

/* Reserves capacity for about `extra` more items, so that the table grows once and not many times. */
#define table_expect(arena, table, extra) \
    ((void)(array_reserve(arena, table, extra) && index_reserve(arena, &(table)->index, (table)->count + (extra))))

/* The rest of this header implements the macros, and serves structures that keep an index of their own. It is inline so
 * that the compiler specialises it for each size of key. */

/* The seed is random for each process, so that input cannot be prepared to collide. Ids do not depend on it. */
extern uint64_t hash_seed;

/* Multiplies to 128 bits and folds the halves together, which spreads each input bit over the result. */
static inline uint64_t hash_mix(uint64_t a, uint64_t b)
{
    uint128_t product = (uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Each 8-byte word is mixed with its own multiplier, and the results are added. The words do not depend on each other,
 * so the processor mixes them in parallel. That matters because a lookup can load nothing until it has its hash. The
 * two constants are odd numbers with well-spread bits. */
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

/* Rebuilds the index with capacity for `count` items in all. Returns false if the arena fails. */
bool index_grow(struct arena *arena, struct index *index, size_t count);

/* Ensures that an index of `count` items can take one more. At most 5/8 of its slots are used, to keep probes short. */
static inline bool index_reserve(struct arena *arena, struct index *index, size_t count)
{
    return count < index->capacity / 2 + index->capacity / 8 || index_grow(arena, index, count + 1);
}

/* Returns the slot that holds `key`, or the free slot where it belongs. The index must have a free slot. */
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

/* Call this before a run of about `lookup_count` lookups. */
static inline void index_warm_up(const struct index *index, size_t lookup_count)
{
    cpu_cache_load(index->slots, index->capacity * sizeof *index->slots, lookup_count);
}

/* The caller has reserved capacity for one more item, both in `items` and in the index. */
static ALWAYS_INLINE uint32_t index_intern(struct index *index, void *items, size_t *count, size_t item_size,
                                           const void *key, size_t key_size)
{
    uint32_t hash = hash_key(key, key_size);
    struct index_slot *slot = index_probe(index, items, item_size, key, key_size, hash);

    if (!slot->id_plus_one) {
        uint8_t *item = (uint8_t *)items + *count * item_size;
        memcpy(item, key, key_size);
        memset(item + key_size, 0, item_size - key_size);
        *count += 1;
        *slot = (struct index_slot){.hash = hash, .id_plus_one = (uint32_t)*count};
    }
    return slot->id_plus_one - 1;
}
