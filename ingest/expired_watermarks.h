/* ingest/expired_watermarks.h: deletes the watermarks whose samples and source are both gone. Calls block. */
#pragma once

#include "storage/writer.h"

#define SPENT_MARKS_START 0

/* Looks at the next few of those up to `until_ms`, and moves `cursor`: back to the start after the last. */
bool spent_marks_sweep(struct writer *writer, int64_t until_ms, int64_t *cursor, struct error *err);
/* A path to remember: it means the same to a process with another working directory. It lives in `arena`. */
const char *path_to_remember(const char *path, struct arena *arena);
