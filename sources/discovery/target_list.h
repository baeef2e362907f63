/* sources/discovery/target_list.h: makes targets from the listings that a discovery has read. */
#pragma once

#include "sources/discovery/listing.h"
#include "sources/target.h"

/* Returns an empty list in a snapshot of its own, which may borrow from `parent`. The caller holds the one reference to
 * that snapshot. Returns NULL if memory runs out. In the daemon, it is for the loop thread. */
struct target_list *target_list_new(struct config_snapshot *parent);
/* Drops that reference. Accepts NULL. */
void target_list_unref(struct target_list *list);
/* Adds a copy of `pattern` for each address of `listing`, and keeps no pointer into the listing. What it must leave out
 * goes into `omissions`, in messages that start with `name`. It fails only if memory runs out. */
bool target_list_add_listing(struct target_list *list, const struct target_config *pattern, const char *name,
                             const struct listing *listing, struct omissions *omissions, struct error *err);
