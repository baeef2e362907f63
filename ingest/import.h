/* ingest/import.h: sends the files that a user names through ingest(), for `import` and for reports on files. The calls
 * block. */
#pragma once

#include "ingest/command_symbolizer.h"
#include "ingest/pipeline.h"

/* Start with the feed made by feed_init(). The other members may be zero. */
struct import {
    struct feed feed;
    struct command_symbolizer *symbolizer;
    int64_t time_ms; /* Each file ends at this time. If it is 0, the file's own time counts. */
    bool snapshots;  /* The files are successive scrapes of one process, in the order of their times. */

    bool states_time; /* import_file() sets this if the file has times of its own. */
};

/* Fails, with the path in the message, if any part of the file was refused. Its valid chunks are stored all the same.
 */
bool import_file(struct import *import, const char *path, struct error *err);
void import_release(struct import *import);
/* Sorts snapshots by their times. Files that cannot be read come first, in their original order. */
void import_sort_by_time(struct string_list paths);
