/* ingest/expired_watermarks.c: a recording still exists if its file has the same chunk at the same offset, and a
 * snapshot if its file has the same modification time. A URL is not asked: it is taken to serve the last chunk that its
 * target had.
 *
 * If a file cannot be examined, it is taken to exist. Keeping a watermark too long costs only its row. */
#include "ingest/expired_watermarks.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/files.h"
#include "core/threads.h"
#include "decoders/jfr/header.h"
#include "remote/url.h"
#include "storage/watermarks.h"

const char *path_to_remember(const char *path, struct arena *arena)
{
    char folder[PATH_MAX];

    return *path == '/' || url_has_scheme(path) || !getcwd(folder, sizeof folder)
               ? path
               : arena_printf(arena, "%s/%s", folder, path);
}

/* A file that is rewritten under the same name holds other chunks. A compressed one would be slow to search, so it is
 * assumed to hold the chunk. */
static bool holds_chunk(int fd, const struct stat *status, const struct expired_watermark *watermark)
{
    struct file_source file = file_source_of(fd, (uint64_t)status->st_size, NULL);
    struct jfr_header header;
    struct error ignored;

    if (!jfr_header_is_at(&file.source, 0))
        return status->st_size > 0;
    return watermark->offset < status->st_size &&
           jfr_header_read(&file.source, (uint64_t)watermark->offset, &header, &ignored) &&
           header.start_ns == watermark->start_ns && header.start_ticks == watermark->start_ticks;
}

bool watermark_source_exists(const struct expired_watermark *watermark)
{
    struct stat status;

    ASSERT_MAY_BLOCK();
    if (url_has_scheme(watermark->path))
        return watermark->is_latest_of_target;
    if (stat(watermark->path, &status) != 0)
        return errno != ENOENT && errno != ENOTDIR;
    if (!S_ISREG(status.st_mode) || !watermark->is_chunk)
        return S_ISREG(status.st_mode) && file_modified_ms(&status) == watermark->modified_ms;

    int fd = open(watermark->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool exists = fd < 0 || holds_chunk(fd, &status, watermark);
    if (fd >= 0)
        close(fd);
    return exists;
}
