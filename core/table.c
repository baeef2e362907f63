/* core/table.c: the parts of a table that are not inline: choosing the hash seed, and growing an index. Each slot keeps
 * its hash, so growing moves the slots without touching the items. */
#include "core/table.h"

#include <sys/random.h>

/* This value, digits of pi, is used only if the kernel has no random numbers yet. */
uint64_t hash_seed = 0x243f6a8885a308d3U;

__attribute__((constructor)) static void choose_hash_seed(void)
{
    uint64_t seed;

    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed)
        hash_seed = seed;
}

bool index_grow(struct arena *arena, struct index *index, size_t count)
{
    if (count > UINT32_MAX / 4) /* The capacity must fit in 32 bits. */
        arena->failure = ARENA_OVER_LIMIT;
    if (arena->failure)
        return false;

    struct index grown = {.capacity = 32};
    while (count > grown.capacity / 2 + grown.capacity / 8) /* At most 5/8 of the slots are used. */
        grown.capacity *= 2;
    grown.slots = arena_resize(arena, NULL, grown.capacity * sizeof *grown.slots);
    if (!grown.slots)
        return false;
    memset(grown.slots, 0, grown.capacity * sizeof *grown.slots);
    for (uint32_t i = 0; i < index->capacity; i++) {
        struct index_slot slot = index->slots[i];
        if (!slot.id_plus_one)
            continue;
        uint32_t at = slot.hash & (grown.capacity - 1);
        while (grown.slots[at].id_plus_one)
            at = (at + 1) & (grown.capacity - 1);
        grown.slots[at] = slot;
    }
    arena_free(arena, index->slots);
    *index = grown;
    return true;
}
