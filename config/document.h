/* config/document.h: reads YAML into structs of settings, by their tables of keys (core/schema.h).
 *
 * All values are copied into an arena, so nothing points into the document afterwards. An error's message starts with
 * the name of the file and the line at fault. */
#pragma once

#include "core/schema.h"

/* The largest configuration file. */
#define CONFIG_MAX_BYTES (4 * MIB)

/* Fills in `object` from `text`, whose top level has `keys`. `name` is the file's name, for messages. */
bool document_parse(const char *name, struct bytes text, const struct key *keys, void *object, struct arena *arena,
                    struct error *err);
