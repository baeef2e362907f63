/* config/fingerprint.h: compares structs of settings by their tables of keys, to tell what a reload has changed. */
#pragma once

#include "core/schema.h"

/* A hash of the values of all `keys` in `object`. It covers no member that is not a key. */
uint64_t settings_fingerprint(const struct key *keys, const void *object, uint64_t seed);
/* Whether `key` has a value in `object`: one that is not NULL, 0, false or empty. */
bool settings_has_value(const struct key *key, const void *object);
/* Lists in `names` the keys that need a restart and differ between the two objects, as in "storage.path, listen". */
void settings_list_restart_changes(const struct key *keys, const void *before, const void *after, char *names,
                                   size_t names_size);
