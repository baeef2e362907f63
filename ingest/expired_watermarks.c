#include "ingest/expired_watermarks.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "remote/url.h"
#include "core/files.h"
#include "decoders/jfr/header.h"
#include "storage/watermarks.h"

struct sweep {
    int64_t until_ms, after;
    struct arena arena;
    expired_watermark_array marks;
};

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
static bool source_exists(const struct expired_watermark *mark)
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

static bool find_marks(struct store *store, void *context, struct error *err)
{
    struct sweep *sweep = context;

    sweep->marks = store_find_expired_watermarks(store, sweep->until_ms, sweep->after, &sweep->arena);
    return arena_check(&sweep->arena, err);
}

static bool delete_marks(struct store *store, void *context, struct error *err)
{
    const struct sweep *sweep = context;

    for (size_t i = 0; i < sweep->marks.count; i++)
        store_delete_expired_watermark(store, &sweep->marks.items[i]);
    return true;
}

/* The files are looked at between two tasks, as one on a dead mount must not hold the writer. */
bool spent_marks_sweep(struct writer *writer, int64_t until_ms, int64_t *cursor, struct error *err)
{
    struct sweep sweep = {until_ms, *cursor == SPENT_MARKS_START ? INT64_MIN : *cursor};
    bool ok = writer_run(writer, find_marks, &sweep, err);
    size_t gone = 0;

    *cursor = ok && sweep.marks.count ? sweep.marks.items[sweep.marks.count - 1].id : SPENT_MARKS_START;
    for (size_t i = 0; ok && i < sweep.marks.count; i++)
        if (!source_exists(&sweep.marks.items[i]))
            sweep.marks.items[gone++] = sweep.marks.items[i];
    sweep.marks.count = gone;
    ok = ok && (!gone || writer_run(writer, delete_marks, &sweep, err));
    arena_release(&sweep.arena);
    return ok;
}
