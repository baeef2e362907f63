/* storage/lock.h: one daemon or `compact` for each database. Two daemons would scrape the same targets, and count
 * everything twice. */
#pragma once

#include "core/error.h"

/* Returns a descriptor that holds the lock until it is closed, or -1. */
int lock_take(const char *database_path, struct error *err);
/* Whether another process holds it. */
bool lock_is_held(const char *database_path);
/* Why the holder is not storing, or "". It goes in the lock file, as the database may be what cannot be written. */
void lock_write_failure(int lock, const char *note);
/* Sets the message of `note` to that. False if there is none, or no holder. */
bool lock_read_failure(const char *database_path, struct error *note);
