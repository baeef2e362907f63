#include "storage/files.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/bytes.h"

static const char *const endings[] = {"-wal", "-shm", "-journal", ""};

int64_t database_file_bytes(const char *path)
{
    char file_path[PATH_MAX];
    struct stat status;
    int64_t bytes = 0;

    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        snprintf(file_path, sizeof file_path, "%s%s", path, endings[i]);
        bytes += stat(file_path, &status) == 0 ? status.st_size : 0;
    }
    return bytes;
}

void database_delete_files(const char *path)
{
    char file_path[PATH_MAX];

    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        snprintf(file_path, sizeof file_path, "%s%s", path, endings[i]);
        unlink(file_path);
    }
}
