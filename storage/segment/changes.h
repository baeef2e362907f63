/* storage/segment/changes.h: the difference between two snapshots of a gauge. Most rows of a heap profile are the same
 * as in the one before, so a block stores only the others. It is private to the block codec. */
#pragma once

#include "core/profile.h"

/* Adds `changes` to `samples`, and leaves out what becomes zero. Both must be sorted and have one window, and the
 * result is sorted too. The sums wrap around, so any difference can be undone. `arena` must be that of `samples`, and a
 * failure shows in it. */
void changes_apply(sample_array *samples, const sample_array *changes, struct arena *arena);
