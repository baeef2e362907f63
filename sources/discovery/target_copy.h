/* sources/discovery/target_copy.h: gives a discovered target memory of its own.
 *
 * Each change of a discovered list makes a whole new list, and a target that is unchanged keeps running. If it held on
 * to the list that it came from, one list would stay in memory for every change. */
#pragma once

#include "sources/target.h"

/* `*target` is in `snapshot`. Returns a reference to a snapshot that keeps `*target` alive, or NULL if memory runs out.
 * For a discovered target, that is a new snapshot, and `*target` is set to the copy in it. Loop thread only. */
struct config_snapshot *target_retain(const struct target_config **target, struct config_snapshot *snapshot);
