/* storage/lock.h: lets only one daemon or `compact` use a database at a time. Two daemons would scrape the same
 * targets, and count everything twice. The lock file also tells other processes why its holder cannot store. */
#pragma once

#include "core/error.h"

/* Returns a descriptor that holds the lock until it is closed. Returns -1 and sets `err` on failure. */
int lock_take(const char *database_path, struct error *err);
/* Returns false if the file of `lock` has been deleted or replaced, so that it keeps nobody out any more. */
bool lock_is_in_place(int lock, const char *database_path);
/* Returns whether the lock is held. */
bool lock_is_held(const char *database_path);
/* Publishes why the holder cannot store profiles, or "" if it can. This goes in the lock file, because the database may
 * be what cannot be written. */
void lock_write_failure(int lock, const char *note);
/* Sets the message of `note` to what the holder has published. Returns false if that is "", or there is no holder. */
bool lock_read_failure(const char *database_path, struct error *note);
