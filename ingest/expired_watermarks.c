#include "ingest/expired_watermarks.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/files.h"
#include "decoders/jfr/header.h"
#include "remote/url.h"
#include "storage/watermarks.h"

const char *path_to_remember(const char *path, struct arena *arena)
{
    char folder[PATH_MAX];

    return *path == '/' || url_is_one(path) || !getcwd(folder, sizeof folder)
               ? path
               : arena_printf(arena, "%s/%s", folder, path);
}

/* A file that is written anew under one name holds other chunks. One that is compressed is taken at its name. */
static bool holds_chunk(int fd, const struct stat *status, const struct expired_watermark *mark)
{
    struct file_source file = file_source_of(fd, (uint64_t)status->st_size, NULL);
    struct jfr_header header;
    struct error ignored;

    if (!jfr_header_is_at(&file.source, 0))
        return status->st_size > 0;
    return mark->offset < status->st_size && jfr_header_read(&file.source, (uint64_t)mark->offset, &header, &ignored) &&
           header.start_ns == mark->start_ns && header.start_ticks == mark->start_ticks;
}

/* In doubt it does. To be wrong the other way only means that old data is read and deleted again. */
bool watermark_source_exists(const struct expired_watermark *mark)
{
    struct stat status;

    if (url_is_one(mark->path))
        return mark->is_latest_of_target;
    if (stat(mark->path, &status) != 0)
        return errno != ENOENT && errno != ENOTDIR;
    if (!S_ISREG(status.st_mode) || !mark->is_chunk)
        return S_ISREG(status.st_mode) && file_modified_ms(&status) == mark->modified_ms;

    int fd = open(mark->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool exists = fd < 0 || holds_chunk(fd, &status, mark);
    if (fd >= 0)
        close(fd);
    return exists;
}
