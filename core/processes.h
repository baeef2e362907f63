/* core/processes.h: tells which windows of a profile were taken from one process at one time.
 *
 * A series that a sample label has split off is missing from the snapshots in which no sample has that label. So it has
 * no timing of its own. It goes by its base: the series without the label, whose window is stored just before it. */
#pragma once

#include "core/profile.h"

/* A process is assumed to have run through a pause between its profiles of up to this length. */
#define LONGEST_PAUSE_MS (10 * MINUTE_MS)

/* Returns an array in `arena` with the index of each window's base window, which is the window itself unless it was
 * split off. Only windows for which `is_included` is true count, and NULL includes all. Returns NULL if the arena
 * fails. */
uint32_t *processes_find_bases(const struct profile *profile, const bool *is_included, struct arena *arena);
