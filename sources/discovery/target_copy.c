/* sources/discovery/target_copy.c: the copy is one block of the exact size, since there may be thousands. It has the
 * target and all that the list has made for it. The rest is the pattern's, which the parent snapshot owns. */
#include "sources/discovery/target_copy.h"

#include <assert.h>

/* The strings that a discovered target does not share with its pattern. */
struct own_strings {
    const char **places[16 + PROFILE_COUNT];
    size_t count;
};

struct target_copy {
    struct target_config target;
    const char *profiles[PROFILE_COUNT], *deltas[PROFILE_COUNT]; /* The names in these are constants. */
    char strings[];
};

static struct own_strings own_strings_of(struct target_config *target)
{
    struct pprof_settings *pprof = &target->pprof;
    struct own_strings own = {{&target->origin.service, &target->origin.instance, &target->origin.labels,
                               &target->source, &target->jfr.address, &pprof->address, &pprof->symbol_endpoint.url,
                               &pprof->symbol_endpoint.shown}};

    while (own.places[own.count])
        own.count++;
    for (size_t i = 0; i < PROFILE_COUNT; i++)
        own.places[own.count++] = &pprof->urls[i];
    return own;
}

static void move_names(struct string_list *names, const char **room)
{
    assert(names->count <= PROFILE_COUNT);
    for (size_t i = 0; i < names->count; i++)
        room[i] = names->items[i];
    names->items = room;
}

static struct target_config *copy_target(struct target_config target, struct arena *arena)
{
    struct own_strings own = own_strings_of(&target);
    size_t size = sizeof(struct target_copy);

    for (size_t i = 0; i < own.count; i++)
        size += *own.places[i] ? strlen(*own.places[i]) + 1 : 0;
    struct target_copy *copy = arena_resize(arena, NULL, size);
    if (!copy)
        return NULL;
    char *next = copy->strings;
    for (size_t i = 0; i < own.count; i++) {
        const char *text = *own.places[i];
        if (text) {
            *own.places[i] = next;
            next = stpcpy(next, text) + 1;
        }
    }
    move_names(&target.pprof.profiles, copy->profiles);
    move_names(&target.pprof.deltas, copy->deltas);
    /* In a target that has been validated, these two keys only repeat what follows from them. */
    memcpy(target.pprof.paths, target.pprof.urls, sizeof target.pprof.paths);
    target.pprof.symbols = target.pprof.symbol_endpoint.url;
    copy->target = target;
    return &copy->target;
}

struct config_snapshot *target_retain(const struct target_config **target, struct config_snapshot *snapshot)
{
    if (!snapshot->is_discovered_list)
        return config_snapshot_ref(snapshot);

    struct config_snapshot *own = config_snapshot_new(snapshot->parent);
    const struct target_config *copy = own ? copy_target(**target, &own->arena) : NULL;
    if (!copy) {
        config_snapshot_unref(own);
        return NULL;
    }
    *target = copy;
    return own;
}
