/* sources/jfr/listing.h: finds the recordings that a target's path or glob stands for. Calls block. */
#pragma once

#include <sys/stat.h>

#include "core/arena.h"

#define JFR_MAX_FILES 100000

struct listed_file {
    const char *path;
    struct stat status;
    bool is_in_repository;
};

/* All zeros is empty. */
struct jfr_listing {
    struct arena arena;
    ARRAY(struct listed_file) files; /* The oldest first. */
    ARRAY(const char *) folders;     /* Where a new file could appear. */
    bool is_one_folder;              /* So only names for which jfr_name_is_wanted() holds can matter. */
    bool has_failed;                 /* Some of it could not be listed; `failure` says why. */
    struct error failure;
};

/* `pattern` is a file, a directory, a JVM's repository, or a glob that matches any of those. */
void jfr_listing_make(struct jfr_listing *listing, const char *pattern);
void jfr_listing_release(struct jfr_listing *listing);
/* Whether an entry of a directory looks like a recording, or like the folder of a JVM. */
bool jfr_name_is_wanted(const char *name);
