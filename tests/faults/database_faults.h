/* tests/faults/database_faults.h: what operators, disks and other commands do to a database in the simulation. */
#pragma once

#include "tests/faults/ledger.h"

/* Deletes the file, truncates it, or renames a backup over it. The daemon may have it open. */
void database_destroy(const char *path, struct arena *arena);
/* Makes the backup that database_destroy() may use. */
void database_back_up(const char *path, struct arena *arena);
/* Zeroes any page but the first. No connection may be open. */
void database_damage(const char *path);
/* Does what `stackwell salvage` does. No connection may be open. */
void database_salvage(const char *path);
/* Imports a new piece of work through a connection of its own, and returns whether it was stored. */
bool database_import(const char *path, struct ledger *ledger);
