/* config/snapshot.h: owns the memory of one version of the configuration, or of one discovered list of targets.
 *
 * A configuration is never changed once it is in use. A reload makes a new snapshot, and a target that is unchanged
 * keeps running on the old one, so snapshots are counted by reference. The counts are not atomic: in the daemon, only
 * the loop thread may change them. */
#pragma once

#include "core/arena.h"

struct config_snapshot {
    struct arena arena;
    /* This snapshot borrows strings from that one, and keeps it alive. It may be NULL. */
    struct config_snapshot *parent;
    size_t refs;
    bool is_discovered_list; /* It is soon replaced, so whoever needs a part of it for long makes a copy. */
};

/* The caller holds the one reference to the result. Returns NULL if memory runs out. */
struct config_snapshot *config_snapshot_new(struct config_snapshot *parent);
/* These two accept NULL. */
struct config_snapshot *config_snapshot_ref(struct config_snapshot *snapshot);
void config_snapshot_unref(struct config_snapshot *snapshot);
