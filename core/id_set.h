/* core/id_set.h: a set of small numbers that can be listed and emptied in a time that follows its own size. It says
 * which items of a large array are in use. */
#pragma once

#include "core/arena.h"

struct id_set {
    uint32_t *ids;
    size_t count;
    bool *has;
};

/* Makes an empty set for the numbers below `limit`. Returns false if the arena fails. */
static inline bool id_set_init(struct id_set *set, size_t limit, struct arena *arena)
{
    *set = (struct id_set){arena_array(arena, limit + 1, sizeof *set->ids), 0, arena_array(arena, limit, sizeof(bool))};
    return set->ids && set->has;
}

/* It always writes, and counts the id only if it is new. A branch would be hard to predict. */
static inline void id_set_add(struct id_set *set, uint32_t id)
{
    set->ids[set->count] = id;
    set->count += !set->has[id];
    set->has[id] = true;
}

/* Removes one id from a set that is not empty, and returns it. */
static inline uint32_t id_set_take(struct id_set *set)
{
    uint32_t id = set->ids[--set->count];

    set->has[id] = false;
    return id;
}
