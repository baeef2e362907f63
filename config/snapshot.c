/* config/snapshot.c: reference counting. When a snapshot is freed, it drops its reference to its parent. */
#include "config/snapshot.h"

#include <stdlib.h>

#include "core/threads.h"

struct config_snapshot *config_snapshot_new(struct config_snapshot *parent)
{
    struct config_snapshot *snapshot = malloc(sizeof *snapshot);

    if (snapshot)
        *snapshot = (struct config_snapshot){.parent = config_snapshot_ref(parent), .refs = 1};
    return snapshot;
}

struct config_snapshot *config_snapshot_ref(struct config_snapshot *snapshot)
{
    ASSERT_LOOP_THREAD();
    if (snapshot)
        snapshot->refs++;
    return snapshot;
}

void config_snapshot_unref(struct config_snapshot *snapshot)
{
    ASSERT_LOOP_THREAD();
    while (snapshot && --snapshot->refs == 0) {
        struct config_snapshot *parent = snapshot->parent;
        arena_release(&snapshot->arena);
        free(snapshot);
        snapshot = parent;
    }
}
