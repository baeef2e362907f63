/* host/helper/hostile_files.h: opens files under the root of another process, whose owner may have put anything there.
 * Each int that is returned is a descriptor, or -1 with errno set. */
#pragma once

#include <sys/types.h>

#include "core/error.h"

/* Fails if the kernel cannot confine these lookups. */
bool hostile_check_support(struct error *err);
/* Opens a folder for use with other calls, as if `root` were the root. Links cannot lead out of that. */
int hostile_open_folder(int root, const char *path, bool follows_links);
/* Returns an O_PATH descriptor of the entry at `path` below `folder`, if it has the type `type`, such as S_IFSOCK. It
 * follows no link and enters no other mount. Another type of file gives ENXIO. */
int hostile_find(int folder, const char *path, mode_t type);
/* Opens a regular file in that way, so that no FIFO or device is ever opened. */
int hostile_open_file(int folder, const char *path, int flags);

/* A path that leads to what the caller's descriptor `fd` stands for. */
struct fd_path {
    char text[32];
};

struct fd_path fd_path_of(int fd);
