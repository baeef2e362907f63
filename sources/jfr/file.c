#include "sources/jfr/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/memory.h"
#include "core/text.h"
#include "ingest/content.h"

/* How long a file may stay unchanged before its unfinished chunk is reported. */
#define QUIET_WITHOUT_WRITER_MS (5 * SECOND_MS)
#define QUIET_WHILE_FLUSHING_MS MINUTE_MS /* The JDK flushes every second, and a copy does not pause for long. */
#define QUIET_WHILE_BUFFERING_MS (2 * HOUR_MS)
#define QUIET_WITH_WRITER_MS DAY_MS

static bool is_same_inode(const struct jfr_file *file, const struct stat *status)
{
    return status->st_dev == file->device && status->st_ino == file->inode;
}

/* On failure errno says why; a path that now names another file counts as ENOENT. */
static bool open_file(struct jfr_file *file)
{
    struct stat status;

    file->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->fd >= 0 && (fstat(file->fd, &status) != 0 || !is_same_inode(file, &status))) {
        close(file->fd);
        file->fd = -1;
        errno = ENOENT;
    }
    return file->fd >= 0;
}

static void settle(struct jfr_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
    file->is_settled = true;
}

struct jfr_file *jfr_file_new(const struct listed_file *listed, bool hold)
{
    size_t path_size = strlen(listed->path) + 1;
    struct jfr_file *file = calloc(1, sizeof *file + path_size);

    if (!file)
        return NULL;
    memory_count((ptrdiff_t)(sizeof *file + path_size));
    memcpy(file->path, listed->path, path_size);
    file->is_listed = true;
    file->is_in_repository = listed->is_in_repository;
    file->device = listed->status.st_dev;
    file->inode = listed->status.st_ino;
    file->fd = -1;
    if (hold)
        open_file(file);
    return file;
}

void jfr_file_free(struct jfr_file *file)
{
    settle(file);
    recording_release(&file->recording);
    memory_count(-(ptrdiff_t)(sizeof *file + strlen(file->path) + 1));
    free(file);
}

static bool is_unchanged(const struct jfr_file *file, const struct stat *status)
{
    return status->st_size == file->last_read.st_size && status->st_mtim.tv_sec == file->last_read.st_mtim.tv_sec &&
           status->st_mtim.tv_nsec == file->last_read.st_mtim.tv_nsec;
}

static bool is_abandoned(const struct jfr_file *file, const struct stat *status)
{
    const struct recording *recording = &file->recording;
    int64_t quiet_ms = time_now_ms() - file_modified_ms(status);

    if (quiet_ms < QUIET_WITHOUT_WRITER_MS)
        return false;
    /* The kernel grants a read lease only if no process has the file open for writing. It answers only the owner. */
    if (fcntl(file->fd, F_SETLEASE, F_RDLCK) == 0) {
        fcntl(file->fd, F_SETLEASE, F_UNLCK);
        return true;
    }
    if (errno == EAGAIN)
        return quiet_ms >= QUIET_WITH_WRITER_MS;
    bool is_flushing = recording->has_tail && recording->tail.metadata_offset;
    return quiet_ms >= (is_flushing ? QUIET_WHILE_FLUSHING_MS : QUIET_WHILE_BUFFERING_MS);
}

/* `problem` has been set. */
static void report(struct jfr_file *file, struct feed *feed, const char *reason, int64_t time_ms)
{
    file->has_problem = true;
    health_buffer_add_gap(&feed->health, (struct gap){.start_ms = time_ms,
                                                      .end_ms = time_ms,
                                                      .reason = reason,
                                                      .count = 1,
                                                      .detail = file->problem.message,
                                                      .subject = file->path});
}

static bool step_through(struct jfr_file *file, struct feed *feed, const struct recording_view *view,
                         int64_t yield_at_ms, struct error *err)
{
    if (!recording_resume(&file->recording, feed, view, err))
        return false;
    do {
        if (!recording_read_chunk(&file->recording, feed, view, err))
            return false;
    } while (file->recording.state == RECORDING_HAS_MORE && time_monotonic_ms() < yield_at_ms);
    return true;
}

static struct bytes jvm_of(const struct jfr_file *file)
{
    const char *end = file->is_in_repository ? strrchr(file->path, '/') : NULL, *start = end;

    while (start && start > file->path && start[-1] != '/')
        start--;
    return (struct bytes){(const uint8_t *)start, start ? (size_t)(end - start) : 0};
}

/* Sets `cut_short` if the file is compressed, and not all there. */
static bool read_file(struct jfr_file *file, struct feed *feed, const struct stat *status, int64_t yield_at_ms,
                      bool *cut_short, struct error *err)
{
    struct file_source raw = file_source_of(file->fd, (uint64_t)status->st_size, &feed->pipeline->cancelled);
    struct recording_view view = {file->path, &raw.source, file_modified_ms(status), 0, jvm_of(file)};
    struct content content = {0};
    bool ok = true;

    if (raw.source.size >= JFR_HEADER_BYTES) {
        ok = content_open(&content, &raw.source, feed->pipeline->job_bytes, err) || error_wrap(err, "%s", file->path);
        view.source = content.source;
    }
    file->is_compressed = content.compression;
    *cut_short = content.cut_short;
    /* To pause in a compressed file would mean to decompress it again. */
    ok = ok && step_through(file, feed, &view, file->is_compressed ? INT64_MAX : yield_at_ms, err);
    content_close(&content);
    return ok;
}

static void give_up(struct jfr_file *file, struct feed *feed, const struct stat *status)
{
    if (status->st_size == 0 && file->is_listed && text_ends_with(file->path, ".part")) {
        error_set(&file->problem, ERROR_INPUT, "%s: the JVM ended before it wrote this chunk", file->path);
        report(file, feed, GAP_UNFINISHED_CHUNK, file_modified_ms(status));
        file->has_problem = false;
    }
    if (recording_abandon(&file->recording, feed, file->path, &file->problem))
        settle(file);
    else
        file->has_problem = true;
}

/* False if there is nothing to read, or no way to. */
static bool prepare(struct jfr_file *file, struct feed *feed, struct stat *status)
{
    if (file->is_settled &&
        (stat(file->path, status) != 0 || !is_same_inode(file, status) || is_unchanged(file, status)))
        return false;
    file->is_settled = false;
    if ((file->fd >= 0 || open_file(file)) && fstat(file->fd, status) == 0)
        return true;
    if (errno == ENOENT) {
        settle(file);
        return false;
    }
    error_errno(&file->problem, file->path);
    report(file, feed, GAP_UNREADABLE, time_now_ms());
    file->is_settled = !file->is_listed;
    return false;
}

bool jfr_file_poll(struct jfr_file *file, struct feed *feed, int64_t yield_at_ms)
{
    struct stat status;
    bool is_listed = file->is_listed, cut_short = false;

    if (!prepare(file, feed, &status))
        return true;
    bool abandoned = is_abandoned(file, &status);
    /* JDK 8 and 11 write the header of a ".part" file piece by piece, over garbage, and then rename it. */
    if (is_listed && !abandoned && text_ends_with(file->path, ".part"))
        return true;
    if (file->is_compressed && is_unchanged(file, &status) && !abandoned && !file->has_problem)
        return true;

    file->last_read = status;
    file->has_problem = !read_file(file, feed, &status, yield_at_ms, &cut_short, &file->problem);
    file->has_had_chunks |= file->recording.chunks_read > 0;
    /* Until it is abandoned, it may be a copy that has only begun. */
    if (file->has_problem && error_is_about_input(&file->problem) && (abandoned || !is_listed)) {
        report(file, feed, GAP_BAD_INPUT, file_modified_ms(&status));
        settle(file);
    }
    if (file->has_problem)
        return true;
    if (file->recording.state == RECORDING_HAS_MORE)
        return false;

    file->is_unfinished |= !file->is_in_repository && !file->is_compressed &&
                           (file->recording.state == RECORDING_PENDING || status.st_size == 0);
    file->has_problem = file->recording.has_refused;
    file->problem = file->recording.refusal;
    if (file->recording.state == RECORDING_COMPLETE && !cut_short && (status.st_size > 0 || !is_listed))
        settle(file);
    else if (abandoned)
        give_up(file, feed, &status);
    return true;
}
