/* ingest/expired_watermarks.h: says whether a watermark is still needed after its samples have expired.
 *
 * It is needed for as long as its source could be read again, or the expired data would be stored once more.
 * Maintenance asks, and deletes the watermarks that are not. The calls block. */
#pragma once

#include "storage/watermarks.h"

/* Whether the file or URL behind a watermark could still be read again. This is maintenance's `source_exists`. */
bool watermark_source_exists(const struct expired_watermark *watermark);
/* The path to store in a watermark. It is absolute, so that it means the same to a process with another working
 * directory. The result is `path` itself, or lives in `arena`. */
const char *path_to_remember(const char *path, struct arena *arena);
