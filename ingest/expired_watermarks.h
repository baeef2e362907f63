/* ingest/expired_watermarks.h: deletes the watermarks whose samples and source are both gone. Calls block. */
#pragma once

#include "storage/watermarks.h"

/* Whether the file or URL behind a watermark could still be read again. It suits `source_exists` in a maintenance. */
bool watermark_source_exists(const struct expired_watermark *mark);
/* A path to remember: it means the same to a process with another working directory. It lives in `arena`. */
const char *path_to_remember(const char *path, struct arena *arena);
