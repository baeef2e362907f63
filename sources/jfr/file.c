/* sources/jfr/file.c: reads what is new in one file. A file goes through these stages:
 *
 *   listed     It is opened at once. The descriptor keeps its bytes if it is deleted.
 *   followed   Each poll passes it to ingest(), for as long as its last chunk is unfinished.
 *   caught up  All of it is read, or its writer has gone and the rest is a gap. It is closed until it changes.
 *
 * The files of all targets share one budget of descriptors, so that the database and the network are never left
 * without. A file that finds the budget spent is opened only while it is being read. */
#include "sources/jfr/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/files.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "ingest/ingest.h"

/* The files may keep one in this many of the process's descriptors open. */
#define DESCRIPTOR_DIVISOR 4
/* A smaller file takes too little time to read again for its position to be worth the memory. */
#define COSTLY_FILE_BYTES MIB

/* A file counts as abandoned once it has been unchanged for one of these times. The first two apply if the kernel says
 * whether a process has it open for writing. Otherwise the time depends on how the writer behaves: the JDK flushes
 * every second and a copy does not pause for long, but with its default settings async-profiler publishes a chunk only
 * once an hour. */
#define QUIET_WITHOUT_WRITER_MS (5 * SECOND_MS)
#define QUIET_WITH_WRITER_MS DAY_MS
#define QUIET_WHILE_FLUSHING_MS MINUTE_MS
#define QUIET_WHILE_BUFFERING_MS (2 * HOUR_MS)

static atomic_size_t open_count; /* This many files are open, in all targets together. */

/* Opening and closing */

static size_t descriptor_budget(void)
{
    struct rlimit limit;

    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? (size_t)(limit.rlim_cur / DESCRIPTOR_DIVISOR) : 0;
}

static bool is_same_inode(const struct jfr_file *file, const struct stat *status)
{
    return status->st_dev == file->device && status->st_ino == file->inode;
}

/* A path that leads to another file by now, or whose JVM has ended, fails with the `system_code` ENOENT. */
static bool open_file(struct jfr_file *file, struct error *err)
{
    struct stat status;

    if (file->repository)
        file->fd = host_open_chunk(file->repository, text_base_name(file->path), err);
    else
        file->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->fd < 0 && file->repository) {
        err->system_code = err->system_code == ESRCH ? ENOENT : err->system_code;
        return error_wrap(err, "%s", file->path);
    }
    if (file->fd >= 0 && (fstat(file->fd, &status) != 0 || !is_same_inode(file, &status))) {
        close(file->fd);
        file->fd = -1;
        errno = ENOENT;
    }
    open_count += file->fd >= 0;
    return file->fd >= 0 || error_errno(err, file->path);
}

static void close_file(struct jfr_file *file)
{
    if (file->fd < 0)
        return;
    close(file->fd);
    file->fd = -1;
    open_count--;
}

static void close_until_changed(struct jfr_file *file)
{
    close_file(file);
    file->is_caught_up = true;
}

/* Closes a file that was opened for one read, unless the budget lets it stay open. */
static void close_if_over_budget(struct jfr_file *file)
{
    static atomic_bool has_warned;
    size_t budget = descriptor_budget();

    if (file->fd < 0 || open_count <= budget)
        return;
    close_file(file);
    if (!atomic_exchange(&has_warned, true))
        log_warning(
            "only %zu JFR files can be kept open, so further JVMs may delete their last events unread; raise the "
            "limit on open files (LimitNOFILE, or ulimit -n)",
            budget);
}

/* The memory of a file */

static void drop_recording(struct jfr_file *file)
{
    if (!file->recording)
        return;
    recording_release(file->recording);
    memory_count(-(ptrdiff_t)sizeof *file->recording);
    free(file->recording);
    file->recording = NULL;
}

static bool make_recording(struct jfr_file *file, struct error *err)
{
    if (file->recording)
        return true;
    file->recording = calloc(1, sizeof *file->recording);
    if (!file->recording)
        return error_set(err, ERROR_SYSTEM, "out of memory");
    memory_count(sizeof *file->recording);
    return true;
}

/* Without its recording, a file that changes has all of its chunks hashed again. Few files ever change once they are
 * complete, and those of a repository never do. */
static bool is_recording_worth_keeping(const struct jfr_file *file)
{
    bool is_costly = !file->is_in_repository && file->recording->offset >= COSTLY_FILE_BYTES;

    return file->is_recent && (file->was_caught_up || is_costly) && !memory_is_tight();
}

/* A file whose reading has begun and is not over always keeps its recording. */
static void drop_recording_if_idle(struct jfr_file *file)
{
    const struct recording *recording = file->recording;

    if (!recording || recording->has_unfinished || recording->decoder.reader)
        return;
    if (file->is_caught_up ? !is_recording_worth_keeping(file) : !recording->offset)
        drop_recording(file);
}

/* A `failure` of NULL clears it. */
static void set_failure(struct jfr_file *file, const struct error *failure)
{
    static char out_of_memory[] = "out of memory";

    if (file->failure && file->failure != out_of_memory) {
        memory_count(-(ptrdiff_t)strlen(file->failure));
        free(file->failure);
    }
    file->failure = failure ? strdup(failure->message) : NULL;
    file->failure_is_transient = failure && !error_is_about_input(failure);
    if (file->failure)
        memory_count((ptrdiff_t)strlen(file->failure));
    else if (failure)
        file->failure = out_of_memory;
}

struct jfr_file *jfr_file_new(const struct listed_file *listed, enum hold_priority priority)
{
    size_t path_size = strlen(listed->path) + 1;
    struct jfr_file *file = calloc(1, sizeof *file + path_size);

    if (!file)
        return NULL;
    memory_count((ptrdiff_t)(sizeof *file + path_size));
    memcpy(file->path, listed->path, path_size);
    file->is_listed = true;
    file->is_in_repository = listed->is_in_repository;
    file->repository = listed->repository;
    file->device = listed->device;
    file->inode = listed->inode;
    file->fd = -1;
    if (priority != HOLD_NEVER && open_count < descriptor_budget() / (priority == HOLD_LIVE ? 1 : 2))
        open_file(file, &(struct error){0});
    return file;
}

void jfr_file_free(struct jfr_file *file)
{
    close_file(file);
    drop_recording(file);
    set_failure(file, NULL);
    memory_count(-(ptrdiff_t)(sizeof *file + strlen(file->path) + 1));
    free(file);
}

/* Reading */

/* Whether the writer of an open file seems to have gone for good. A wrong guess costs only a gap, which is withdrawn if
 * the chunk grows after all. */
static bool is_abandoned(const struct jfr_file *file, const struct stat *status)
{
    const struct recording *recording = file->recording;
    int64_t quiet_ms = time_now_ms() - file_modified_ms(status);

    if (file->has_no_writer)
        return true;
    if (quiet_ms < QUIET_WITHOUT_WRITER_MS)
        return false;
    /* The kernel grants a read lease only if no process has the file open for writing, and otherwise says EAGAIN. It
     * refuses to tell anyone but the file's owner. */
    if (fcntl(file->fd, F_SETLEASE, F_RDLCK) == 0) {
        fcntl(file->fd, F_SETLEASE, F_UNLCK);
        return true;
    }
    if (errno == EAGAIN)
        return quiet_ms >= QUIET_WITH_WRITER_MS;
    bool is_flushing = recording && recording->has_unfinished && recording->unfinished.metadata_offset;
    return quiet_ms >= (is_flushing ? QUIET_WHILE_FLUSHING_MS : QUIET_WHILE_BUFFERING_MS);
}

static void add_gap(const struct jfr_file *file, struct feed *feed, const char *reason, int64_t time_ms,
                    const struct error *cause)
{
    health_buffer_add_gap(&feed->health, (struct gap){.start_ms = time_ms,
                                                      .end_ms = time_ms,
                                                      .reason = reason,
                                                      .count = 1,
                                                      .detail = cause->message,
                                                      .subject = file->path});
}

/* The name of the file's folder if that is a JVM's folder in a repository, and otherwise no bytes. */
static struct bytes jvm_of(const struct jfr_file *file)
{
    const char *end = file->is_in_repository ? strrchr(file->path, '/') : NULL, *start = end;

    while (start && start > file->path && start[-1] != '/')
        start--;
    return (struct bytes){(const uint8_t *)start, start ? (size_t)(end - start) : 0};
}

/* Sets `is_cut_short` if the file is compressed and its compressed data ends early. */
static bool read_file(struct jfr_file *file, struct feed *feed, const struct stat *status, int64_t pause_at_ms,
                      bool *is_cut_short, struct error *err)
{
    struct file_source raw = file_source_of(file->fd, (uint64_t)status->st_size, &feed->pipeline->cancelled);
    struct input input = {
        .source = &raw.source,
        .name = file->path,
        .received_ms = file_modified_ms(status),
        .err = err,
        /* A file that has only just been created is too short to be recognized, and that is no error. */
        .assumed_format = raw.source.size < JFR_HEADER_BYTES ? FORMAT_JFR : FORMAT_UNKNOWN,
        .recording = file->recording,
        .jvm = jvm_of(file),
        .pause_at_ms = pause_at_ms,
    };

    ingest(feed, &input, 1);
    file->is_compressed = input.is_compressed;
    *is_cut_short = input.is_cut_short;
    return input.ok;
}

/* Records the rest of an unfinished chunk as a gap, and closes the file. If the gap cannot be stored, the next poll
 * tries again. */
static void abandon_file(struct jfr_file *file, struct feed *feed)
{
    struct error err;

    if (!file->recording || recording_abandon(file->recording, feed, file->path, &err))
        close_until_changed(file);
    else
        set_failure(file, &err);
}

/* JDK 8 and 11 buffer a chunk in memory, so one that is killed can leave an empty ".part" file. That is a loss, but no
 * failure of the target. */
static void report_empty_part(const struct jfr_file *file, struct feed *feed, const struct stat *status)
{
    struct error cause;

    if (status->st_size > 0 || !file->is_listed || !text_ends_with(file->path, ".part"))
        return;
    error_set(&cause, ERROR_INPUT, "%s: the JVM ended before it wrote this chunk", file->path);
    add_gap(file, feed, GAP_UNFINISHED_CHUNK, file_modified_ms(status), &cause);
}

static bool has_changed(const struct jfr_file *file)
{
    struct stat status;

    if (file->repository)
        return file->is_listed && file->listed_stamp != file->read_stamp;
    return (file->is_recent || file->listed_stamp != file->read_stamp) && stat(file->path, &status) == 0 &&
           is_same_inode(file, &status) && jfr_stamp_of(&status) != file->read_stamp;
}

/* Makes sure that the file is open, and fills in `status`. Returns false if it is gone or cannot be opened. */
static bool open_to_read(struct jfr_file *file, struct feed *feed, struct stat *status)
{
    struct error err;

    if ((file->fd >= 0 || open_file(file, &err)) && (fstat(file->fd, status) == 0 || error_errno(&err, file->path)))
        return true;
    if (err.system_code == ENOENT) {
        abandon_file(file, feed);
        return false;
    }
    set_failure(file, &err);
    add_gap(file, feed, GAP_UNREADABLE, time_now_ms(), &err);
    file->is_caught_up = !file->is_listed; /* It is tried again for as long as it is listed. */
    return false;
}

/* Returns false if it stopped early. */
static bool read_open_file(struct jfr_file *file, struct feed *feed, const struct stat *status, bool is_listed,
                           int64_t pause_at_ms)
{
    bool abandoned = is_abandoned(file, status), is_cut_short = false;
    struct error err;

    /* JDK 8 and 11 write the header of a ".part" file piece by piece, over garbage, and then rename it. */
    if (is_listed && !abandoned && text_ends_with(file->path, ".part"))
        return true;
    /* To read a compressed file again means to decompress all of it, so that needs a reason. */
    if (file->is_compressed && jfr_stamp_of(status) == file->read_stamp && !abandoned && !file->failure)
        return true;

    file->read_stamp = jfr_stamp_of(status);
    if (!make_recording(file, &err)) {
        set_failure(file, &err);
        return true;
    }
    struct recording *recording = file->recording;
    bool ok = read_file(file, feed, status, pause_at_ms, &is_cut_short, &err);
    file->has_had_chunks |= recording->chunks_read > 0;
    if (!ok) {
        set_failure(file, &err);
        /* Bad input is final only once the file cannot grow. Until then it may be a copy that has only begun. */
        if (error_is_about_input(&err) && (abandoned || !is_listed)) {
            add_gap(file, feed, GAP_BAD_INPUT, file_modified_ms(status), &err);
            close_until_changed(file);
        }
        return true;
    }
    set_failure(file, recording->has_refused ? &recording->refusal : NULL);
    if (recording->state == RECORDING_HAS_MORE) {
        if (memory_is_tight()) /* Any number of targets can be waiting for their turn with a large chunk. */
            decoder_state_close_reader(&recording->decoder);
        return false;
    }
    file->is_urgent |= !file->is_in_repository && !file->is_compressed &&
                       (recording->state == RECORDING_PENDING || status->st_size == 0);
    /* An empty file also reads as complete, but its writer has yet to begin, so it stays open. */
    if (recording->state == RECORDING_COMPLETE && !is_cut_short && (status->st_size > 0 || !is_listed)) {
        close_until_changed(file);
    } else if (abandoned) {
        report_empty_part(file, feed, status);
        abandon_file(file, feed);
    }
    return true;
}

bool jfr_file_poll(struct jfr_file *file, struct feed *feed, int64_t pause_at_ms)
{
    bool is_listed = file->is_listed, was_open = file->fd >= 0, is_done = true;
    struct stat status;

    if (!file->is_caught_up || has_changed(file)) {
        file->was_caught_up |= file->is_caught_up;
        file->is_caught_up = false;
        is_done = !open_to_read(file, feed, &status) || read_open_file(file, feed, &status, is_listed, pause_at_ms);
        if (!was_open)
            close_if_over_budget(file);
    }
    drop_recording_if_idle(file);
    return is_done;
}
