/* sources/jfr/listing.h: finds the recordings that a target's path or glob stands for. Listing blocks, so it is not for
 * the loop thread. */
#pragma once

#include <sys/stat.h>

#include "host/client.h"

/* A listing with more files than this has failed, and holds only this many. */
#define JFR_MAX_FILES 100000
/* A path with one of these is a pattern. */
#define GLOB_CHARACTERS "*?[{"

struct listed_file {
    const char *path;
    dev_t device;
    ino_t inode;
    int64_t modified_ns;
    uint64_t stamp;                      /* See jfr_stamp_of(). */
    bool is_in_repository;               /* It is in a JVM's own folder, where each file is one chunk. */
    const struct repository *repository; /* Unless this is NULL, only the helper can open it, and `path` is a label. */
};

/* The arena owns all that it points to, apart from the pattern. All zeros is an empty listing. */
struct jfr_listing {
    struct arena arena;
    ARRAY(struct listed_file) files; /* The oldest comes first, and those in repositories come last. */
    ARRAY(const char *) folders;     /* A new file could appear in any of these. */
    bool is_one_folder;              /* The pattern is a folder, so only names that are relevant can matter. */
    bool jvm_has_left; /* The folder was that of a discovered JVM, which has ended or stopped recording. */
    int watch;         /* This is the helper's watch on such a folder, or -1. */
    bool has_failed;   /* Part of it could not be listed, and `failure` says why. */
    struct error failure;
};

/* `pattern` is a file, a folder, a JVM's repository, or a glob that matches any of those. It is borrowed. A path that
 * does not exist gives no files, and is no failure. Call jfr_listing_release() afterwards. */
void jfr_listing_make(struct jfr_listing *listing, const char *pattern);
/* Does the same for the folder of a discovered JVM, through the helper. It borrows `repository`, and the files' paths
 * start with `label`. host_list_chunks() says what `inotify_fd` is for. */
void jfr_listing_ask_helper(struct jfr_listing *listing, const struct repository *repository, const char *label,
                            int inotify_fd);
void jfr_listing_release(struct jfr_listing *listing);
/* A hash of a file's size and modification time, which changes when the file does. */
uint64_t jfr_stamp_of(const struct stat *status);
/* Whether an entry of a directory looks like a recording, or like the folder of a JVM. */
bool jfr_name_is_relevant(const char *name);
