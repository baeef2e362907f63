#include "core/folders.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

bool folder_make(const char *path, struct error *err)
{
    char start[PATH_MAX];

    for (size_t length = 0; path[length];) {
        length += 1 + strcspn(path + length + 1, "/");
        snprintf(start, sizeof start, "%.*s", (int)length, path);
        if (mkdir(start, 0777) != 0 && errno != EEXIST) {
            error_errno(err, "create");
            return error_wrap(err, "%s", start);
        }
    }
    return true;
}
