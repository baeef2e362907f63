/* ingest/import.h: sends files through the pipeline, for `import` and for reports on files. Calls block. */
#pragma once

#include "ingest/command_symbolizer.h"
#include "ingest/delta.h"
#include "ingest/pipeline.h"

/* The counters of one kind of profile, such as heap or mutex. */
struct counter_series {
    const char *first_column;
    struct baseline baseline;
};

/* Start with the feed and the options set, and the rest zero. */
struct import {
    struct feed feed;
    struct command_symbolizer *names;
    int64_t time_ms; /* When each file ends; 0 to go by the file. */
    bool snapshots;  /* The files are successive scrapes of one process, in order. */

    bool stored_cumulative;
    struct arena arena;
    ARRAY(struct counter_series) counters;
};

/* Fails, with the path in the message, if any of the file was refused. Its good chunks are stored all the same. */
bool import_file(struct import *import, const char *path, struct error *err);
void import_release(struct import *import);
/* Puts snapshots in the order of their times. Files that cannot be read keep their places among themselves, first. */
void import_sort_by_time(struct string_list paths);
