/* sources/processes/follower.h: follows the JVMs and the Go services of this host as they come and go, and keeps a list
 * of their targets. Loop thread only. */
#pragma once

#include "sources/processes/candidate.h"
#include "sources/processes/departures.h"
#include "sources/processes/settings.h"
#include "sources/source.h"

struct follower;

/* Takes over `former`, which is left empty. `on_change` is called whenever the list of targets has changed. Nothing is
 * scanned before the first follower_configure(). Returns NULL if memory runs out. */
struct follower *follower_start(struct source_context *context, struct departures *former,
                                void (*on_change)(void *context), void *on_change_context);
/* Takes new settings, or new configured targets, and applies them soon. `settings` is in the snapshot of the first
 * list. The follower keeps references to the lists. */
void follower_configure(struct follower *follower, const struct discover_settings *settings,
                        const struct configured_targets *configured);
/* It is NULL until a first scan has ended. */
const struct target_list *follower_targets(const struct follower *follower);
/* Calls `visit` for each process that is wanted and cannot be collected as it is, in the order of their pids. */
void follower_list_uncollected(const struct follower *follower,
                               void (*visit)(const struct candidate *candidate, void *context), void *context);
/* The follower frees itself on a later turn of the loop. It accepts NULL. */
void follower_stop(struct follower *follower);
