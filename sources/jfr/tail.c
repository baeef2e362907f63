#include "sources/jfr/tail.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/files.h"
#include "core/memory.h"
#include "core/text.h"
#include "ingest/ingest.h"
#include "storage/watermarks.h"

/* How long a file may stay unchanged before its unfinished chunk is reported. */
#define QUIET_WITHOUT_WRITER_MS (5 * SECOND_MS)
#define QUIET_WHILE_FLUSHING_MS MINUTE_MS /* The JDK flushes every second, and a copy does not pause for long. */
#define QUIET_WHILE_BUFFERING_MS (2 * HOUR_MS)
#define QUIET_WITH_WRITER_MS DAY_MS

struct jfr_file {
    struct jfr_file *next;
    atomic_bool is_listed; /* The one member that another thread may change. */
    bool is_in_repository;
    dev_t device;
    ino_t inode;

    /* Held for as long as there may be more to read, so that the file can be deleted meanwhile. Else -1. */
    int fd;
    bool is_settled; /* There is nothing to do until it changes. */
    struct stat last_read;
    bool is_compressed;
    bool has_had_chunks; /* Readable ones, even if it has been started anew since. */
    /* Its writer makes chunks readable only as they end, and may then start the file anew: read it at each change. */
    bool is_unfinished;
    struct recording recording;
    bool has_problem;
    struct error problem;
    char path[];
};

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

/* Opens it at once if `hold` is set. Returns NULL if memory runs out. */
static struct jfr_file *jfr_file_new(const struct listed_file *listed, bool hold)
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

static void jfr_file_free(struct jfr_file *file)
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
    struct input input = {
        .source = &raw.source,
        .name = file->path,
        .received_ms = file_modified_ms(status),
        .err = err,
        /* A file that has only just been created is too short to be recognized, and that is no error. */
        .assumed_format = raw.source.size < JFR_HEADER_BYTES ? FORMAT_JFR : FORMAT_UNKNOWN,
        .recording = &file->recording,
        .jvm = jvm_of(file),
        .pause_at_ms = yield_at_ms,
    };

    ingest(feed, &input, 1);
    file->is_compressed = input.is_compressed;
    *cut_short = input.is_cut_short;
    return input.ok;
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

/* Stores what is new. Returns false if it stopped early because the monotonic clock passed `yield_at_ms`. */
static bool jfr_file_poll(struct jfr_file *file, struct feed *feed, int64_t yield_at_ms)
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

#define TURN_MS 500

struct file_key {
    uint64_t device, inode, path_hash;
};

struct known_file {
    struct file_key key;
    struct jfr_file *file;
    bool is_listed;
};

void jfr_tail_init(struct jfr_tail *tail, struct feed *feed)
{
    *tail = (struct jfr_tail){.mutex = PTHREAD_MUTEX_INITIALIZER, .feed = feed};
}

void jfr_tail_release(struct jfr_tail *tail)
{
    for (struct jfr_file *file = tail->first, *next; file; file = next) {
        next = file->next;
        jfr_file_free(file);
    }
    pthread_mutex_destroy(&tail->mutex);
}

static struct file_key key_of(dev_t device, ino_t inode, const char *path)
{
    return (struct file_key){device, inode, XXH3_64bits(path, strlen(path))};
}

bool jfr_tail_update(struct jfr_tail *tail, const struct jfr_listing *listing)
{
    struct arena arena = {0};
    TABLE(struct known_file) known = {0};
    struct jfr_file **end = &tail->first;
    bool has_changed = false;

    pthread_mutex_lock(&tail->mutex);
    for (; *end; end = &(*end)->next) {
        struct file_key key = key_of((*end)->device, (*end)->inode, (*end)->path);
        uint32_t id = table_intern(&arena, &known, &key);
        if (id != NO_ID)
            known.items[id].file = *end;
    }
    for (size_t i = 0; i < listing->files.count && !arena.failure; i++) {
        const struct listed_file *listed = &listing->files.items[i];
        struct file_key key = key_of(listed->status.st_dev, listed->status.st_ino, listed->path);
        uint32_t id = table_find(&known, &key);
        if (id != NO_ID) {
            known.items[id].is_listed = true;
        } else if ((*end = jfr_file_new(listed, listing->files.count - i <= JFR_MAX_HELD_FILES))) {
            end = &(*end)->next;
            has_changed = true;
        }
    }
    for (size_t i = 0; i < known.count && !arena.failure; i++)
        has_changed |=
            atomic_exchange(&known.items[i].file->is_listed, known.items[i].is_listed) != known.items[i].is_listed;
    has_changed |= tail->listing_has_failed != listing->has_failed;
    tail->listing_has_failed = listing->has_failed;
    tail->listing_failure = listing->failure;
    pthread_mutex_unlock(&tail->mutex);
    arena_release(&arena);
    return has_changed;
}

/* Returns the file at `*link`, after freeing those there that are gone and done with. */
static struct jfr_file *next_file(struct jfr_tail *tail, struct jfr_file **link)
{
    pthread_mutex_lock(&tail->mutex);
    while (*link && !(*link)->is_listed && (*link)->is_settled) {
        struct jfr_file *gone = *link;
        *link = gone->next;
        jfr_file_free(gone);
    }
    struct jfr_file *file = *link;
    pthread_mutex_unlock(&tail->mutex);
    return file;
}

struct unfinished_chunks {
    const struct feed *feed;
    struct arena arena;
    chunk_watermark_array marks;
};

static bool find_unfinished(struct store *store, void *context, struct error *err)
{
    struct unfinished_chunks *found = context;

    found->marks =
        store_find_unfinished_chunks(store, found->feed->origin.service, found->feed->health.source, &found->arena);
    return arena_check(&found->arena, err);
}

/* A shorter copy, as in an earlier dump, will not tell how the chunk ends. */
static bool is_followed(struct jfr_tail *tail, const struct jfr_header *header, uint64_t stored_bytes)
{
    for (struct jfr_file *file = next_file(tail, &tail->first); file; file = next_file(tail, &file->next))
        if (file->recording.has_tail && jfr_header_same_chunk(&file->recording.tail, header) &&
            recording_tail_bytes(&file->recording) >= stored_bytes)
            return true;
    return false;
}

/* A chunk that was open when the daemon last ran, and is nowhere now, was deleted with its end unread. */
static bool report_lost_chunks(struct jfr_tail *tail)
{
    struct unfinished_chunks found = {.feed = tail->feed};
    struct error err;
    bool ok = writer_run(&tail->feed->pipeline->writer, find_unfinished, &found, &err);

    for (size_t i = 0; ok && i < found.marks.count; i++) {
        const struct chunk_watermark *mark = &found.marks.items[i];
        struct jfr_header header = {.start_ns = mark->start_ns, .start_ticks = mark->start_ticks};
        struct gap gap = {
            .start_ms = mark->end_ns / NS_PER_MS,
            .end_ms = MAX(time_now_ms(), mark->end_ns / NS_PER_MS),
            .detail = arena_printf(
                &found.arena, "%s: it was removed while Stackwell was not running, with its end unread", mark->path),
        };
        ok = is_followed(tail, &header, mark->bytes) || chunk_abandon(tail->feed, &header, mark->bytes, gap, &err);
    }
    arena_release(&found.arena);
    return ok;
}

static void update_state(struct jfr_tail *tail, size_t good_files, const struct error *problem)
{
    struct health_buffer *health = &tail->feed->health;
    int64_t now_ms = time_now_ms();

    pthread_mutex_lock(&tail->mutex);
    struct error listing_failure = tail->listing_failure;
    bool listing_has_failed = tail->listing_has_failed;
    pthread_mutex_unlock(&tail->mutex);

    if (listing_has_failed) {
        problem = &listing_failure;
        health_buffer_add_gap(health, (struct gap){.start_ms = tail->last_poll_ms ? tail->last_poll_ms : now_ms,
                                                   .end_ms = now_ms,
                                                   .reason = GAP_UNREADABLE,
                                                   .count = 1,
                                                   .detail = problem->message});
    }
    if (problem)
        health_buffer_set_state(health, good_files ? TARGET_DEGRADED : TARGET_DOWN, problem->message);
    else if (good_files)
        health_buffer_set_state(health, TARGET_UP, NULL);
    else
        health_buffer_set_state(health, TARGET_WAITING, "there is no readable recording at that path yet");
    if (good_files)
        health_buffer_set_success(health, now_ms);
    tail->last_poll_ms = now_ms;
    tail->feed->tries++;
    tail->feed->failures += problem != NULL;
}

struct poll_result jfr_tail_poll(struct jfr_tail *tail, bool only_unfinished)
{
    int64_t yield_at_ms = time_monotonic_ms() + TURN_MS;
    struct poll_result result = {0};
    struct error problem = {0};
    size_t good_files = 0;
    bool has_read_all = true;

    for (struct jfr_file *file = next_file(tail, &tail->first); file; file = next_file(tail, &file->next)) {
        bool was_settled = file->is_settled;
        if (!only_unfinished || file->is_unfinished)
            result.has_more = !jfr_file_poll(file, tail->feed, yield_at_ms);
        result.has_more |= !was_settled && file->is_settled && time_monotonic_ms() >= yield_at_ms;
        result.has_unfinished_file |= file->is_unfinished;
        if (result.has_more || tail->feed->pipeline->cancelled)
            break;
        if (file->has_problem)
            problem = file->problem;
        has_read_all &= !file->has_problem || error_is_about_input(&file->problem);
        good_files += file->is_listed && file->has_had_chunks;
        if (!health_buffer_is_empty(&tail->feed->health) && !tail->feed->health.storage_is_failing)
            feed_flush(tail->feed);
    }
    if (!result.has_more && !only_unfinished && !tail->feed->pipeline->cancelled) {
        if (!tail->has_checked_lost_chunks && has_read_all)
            tail->has_checked_lost_chunks = report_lost_chunks(tail);
        update_state(tail, good_files, problem.kind ? &problem : NULL);
    }
    feed_flush(tail->feed);
    return result;
}
