/* storage/lock.h: one daemon for each database. Two would scrape the same targets, and count everything twice. */
#pragma once

#include "core/error.h"

/* Returns a descriptor that holds the lock until it is closed, or -1. */
int lock_take(const char *database_path, struct error *err);
/* Whether another process holds it. */
bool lock_is_held(const char *database_path);
