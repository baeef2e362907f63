/* sources/discovery/path_search.h: finds the paths that match a glob. Unlike glob(), it tells a path that does not
 * exist from one that could not be looked at. Calls block. */
#pragma once

#include <sys/stat.h>

#include "core/error.h"

/* A search gives up when it has seen this many directory entries. */
#define SEARCH_MAX_ENTRIES 100000

struct path_search {
    /* `status` follows symbolic links. `is_named` says that the last part of the glob has no wildcard. */
    void (*on_match)(struct path_search *search, const char *path, const struct stat *status, bool is_named);
    /* It is unknown what is at `path` or under it. The path is "" for the working directory. */
    void (*on_failure)(struct path_search *search, const char *path, const struct error *cause);
    unsigned long entry_count; /* It starts at 0. */
};

/* The wildcards are those of the shell. They do not match a dot at the start of a name. */
void path_search_run(struct path_search *search, const char *glob);
