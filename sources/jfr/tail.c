/* sources/jfr/tail.c: keeps a list of a target's files, and reads what is new in each of them.
 *
 * A file is known by its device, inode and path. So one that is renamed is simply met twice, and the watermarks of
 * ingest/chunk.c ensure that it counts once. A file leaves the list when it has been read to its end (file.c) and the
 * listing does not have it any more.
 *
 * The updating thread only appends to the list, and the polling thread only removes from it. So the polling thread can
 * read a file without holding the mutex. */
#include "sources/jfr/tail.h"

#include <stdlib.h>
#include <xxhash.h>

#include "core/threads.h"
#include "ingest/extra_events.h"
#include "sources/jfr/file.h"
#include "storage/watermarks.h"

/* A poll pauses after this long, so that one large file does not keep a worker from the other targets. */
#define TURN_MS 500
/* A JVM writes to its newest file, and to the one before it while it rotates. */
#define LIVE_FILES 2

/* The list of files */

void jfr_tail_init(struct jfr_tail *tail, struct feed *feed)
{
    assert(feed->kind == FEED_TAIL);
    *tail = (struct jfr_tail){.mutex = PTHREAD_MUTEX_INITIALIZER, .feed = feed};
}

void jfr_tail_release(struct jfr_tail *tail)
{
    for (struct jfr_file *file = tail->first, *next; file; file = next) {
        next = file->next;
        jfr_file_free(file);
    }
    free(tail->listing_failure);
    pthread_mutex_destroy(&tail->mutex);
}

/* An entry of the table by which an update matches the listing with the list. */
struct known_file {
    uint64_t key; /* It is a hash of the file's device, inode and path. */
    struct jfr_file *file;
};

static uint64_t key_of(dev_t device, ino_t inode, const char *path)
{
    const uint64_t identity[] = {device, inode};

    return XXH3_64bits_withSeed(path, strlen(path), XXH3_64bits_withSeed(identity, sizeof identity, hash_seed));
}

/* `rank` is 1 for the last file of the listing, which is the newest. */
static enum hold_priority priority_of(const struct jfr_listing *listing, size_t rank)
{
    const struct listed_file *listed = &listing->files.items[listing->files.count - rank];
    bool may_be_written = time_now_ms() - listed->modified_ns / NS_PER_MS < MINUTE_MS;

    if (rank <= LIVE_FILES && may_be_written)
        return HOLD_LIVE;
    return rank <= JFR_MAX_HELD_FILES ? HOLD_BACKLOG : HOLD_NEVER;
}

/* Returns whether listing has begun or ceased to fail. The caller holds the mutex. */
static bool keep_listing_failure(struct jfr_tail *tail, const struct jfr_listing *listing)
{
    bool has_changed = tail->listing_has_failed != listing->has_failed;

    free(tail->listing_failure);
    tail->listing_has_failed = listing->has_failed;
    tail->listing_failure = listing->has_failed ? strdup(listing->failure.message) : NULL;
    return has_changed;
}

bool jfr_tail_update(struct jfr_tail *tail, const struct jfr_listing *listing)
{
    struct arena arena = {0};
    TABLE(struct known_file) known = {0};
    struct jfr_file **end = &tail->first;
    bool has_changed = false;

    ASSERT_MAY_BLOCK();
    pthread_mutex_lock(&tail->mutex);
    for (; *end; end = &(*end)->next) {
        uint64_t key = key_of((*end)->device, (*end)->inode, (*end)->path);
        uint32_t id = table_intern(&arena, &known, &key);
        if (id != NO_ID)
            known.items[id].file = *end;
    }
    bool *is_listed = arena_array(&arena, known.count, sizeof *is_listed);
    for (size_t i = 0; i < listing->files.count && !arena.failure; i++) {
        const struct listed_file *listed = &listing->files.items[i];
        size_t rank = listing->files.count - i;
        uint64_t key = key_of(listed->device, listed->inode, listed->path);
        uint32_t id = table_find(&known, &key);
        struct jfr_file *file = id == NO_ID ? jfr_file_new(listed, priority_of(listing, rank)) : known.items[id].file;
        if (!file)
            continue;
        file->listed_stamp = listed->stamp;
        file->is_recent = rank <= JFR_MAX_RECENT_FILES;
        if (id != NO_ID) {
            is_listed[id] = true;
            continue;
        }
        *end = file;
        end = &file->next;
        has_changed = true;
    }
    /* If memory ran out, the table is incomplete, and cannot show that a file has gone. */
    for (size_t i = 0; i < known.count && !arena.failure; i++)
        has_changed |= atomic_exchange(&known.items[i].file->is_listed, is_listed[i]) != is_listed[i];
    tail->jvm_has_left = listing->jvm_has_left;
    for (struct jfr_file *file = tail->first; file && file->repository; file = file->next)
        has_changed |= atomic_exchange(&file->has_no_writer, listing->jvm_has_left) != listing->jvm_has_left;
    has_changed |= keep_listing_failure(tail, listing);
    pthread_mutex_unlock(&tail->mutex);
    arena_release(&arena);
    return has_changed;
}

/* Returns the file at `*link`, after freeing any there that are caught up and not listed. Only the polling thread may
 * call it. */
static struct jfr_file *next_file(struct jfr_tail *tail, struct jfr_file **link)
{
    pthread_mutex_lock(&tail->mutex);
    while (*link && !(*link)->is_listed && (*link)->is_caught_up) {
        struct jfr_file *gone = *link;
        *link = gone->next;
        jfr_file_free(gone);
    }
    struct jfr_file *file = *link;
    pthread_mutex_unlock(&tail->mutex);
    return file;
}

/* Chunks that were deleted while the daemon was not running */

struct unfinished_chunks {
    const struct feed *feed;
    struct arena arena;
    chunk_watermark_array watermarks;
};

static bool find_unfinished(struct store *store, void *context, struct error *err)
{
    struct unfinished_chunks *found = context;

    found->watermarks =
        store_find_unfinished_chunks(store, found->feed->origin.service, found->feed->health.source, &found->arena);
    return arena_check(&found->arena, err);
}

/* Whether some file can still give the end of the chunk. A copy that is shorter than what is stored, as in an earlier
 * dump, cannot. */
static bool is_followed(struct jfr_tail *tail, const struct jfr_header *header, uint64_t stored_bytes)
{
    for (struct jfr_file *file = next_file(tail, &tail->first); file; file = next_file(tail, &file->next))
        if (file->recording && file->recording->has_unfinished &&
            jfr_header_same_chunk(&file->recording->unfinished, header) &&
            recording_unfinished_bytes(file->recording) >= stored_bytes)
            return true;
    return false;
}

/* A chunk that was open when the daemon last ran, and that no file has now, was deleted with its end unread. This needs
 * every file to have been read once. Returns false if it must be tried again. */
static bool report_lost_chunks(struct jfr_tail *tail)
{
    struct unfinished_chunks found = {.feed = tail->feed};
    struct error err;
    bool ok = writer_run(&tail->feed->pipeline->writer, find_unfinished, &found, &err);

    for (size_t i = 0; ok && i < found.watermarks.count; i++) {
        const struct chunk_watermark *watermark = &found.watermarks.items[i];
        struct jfr_header header = {.start_ns = watermark->start_ns, .start_ticks = watermark->start_ticks};
        struct gap gap = {
            .start_ms = watermark->end_ns / NS_PER_MS,
            .end_ms = MAX(time_now_ms(), watermark->end_ns / NS_PER_MS),
            .detail =
                arena_printf(&found.arena, "%s: it was removed while Stackwell was not running, with its end unread",
                             watermark->path),
        };
        ok = is_followed(tail, &header, watermark->bytes) ||
             chunk_abandon(tail->feed, &header, watermark->bytes, gap, &err);
    }
    arena_release(&found.arena);
    return ok;
}

/* Polling all files */

/* `failure` is that of one of the files, or NULL. A failure of the listing takes its place. */
static void update_state(struct jfr_tail *tail, size_t readable_count, const char *failure)
{
    struct health_buffer *health = &tail->feed->health;
    int64_t now_ms = time_now_ms();

    pthread_mutex_lock(&tail->mutex);
    bool listing_has_failed = tail->listing_has_failed;
    struct error listing_failure;
    if (listing_has_failed)
        error_set(&listing_failure, ERROR_SYSTEM, "%s",
                  tail->listing_failure ? tail->listing_failure : "out of memory");
    pthread_mutex_unlock(&tail->mutex);

    if (listing_has_failed) {
        failure = listing_failure.message;
        health_buffer_add_gap(health, (struct gap){.start_ms = tail->last_poll_ms ? tail->last_poll_ms : now_ms,
                                                   .end_ms = now_ms,
                                                   .reason = GAP_UNREADABLE,
                                                   .count = 1,
                                                   .detail = failure});
    }
    if (failure)
        health_buffer_set_state(health, readable_count ? TARGET_DEGRADED : TARGET_DOWN, failure);
    else if (readable_count)
        health_buffer_set_state(health, TARGET_UP, NULL);
    else if (!tail->jvm_has_left)
        health_buffer_set_state(health, TARGET_WAITING, "there is no readable recording at that path yet");
    if (readable_count)
        health_buffer_set_success(health, now_ms);
    tail->last_poll_ms = now_ms;
    tail->feed->tries++;
    tail->feed->failures += failure != NULL;
}

struct poll_result jfr_tail_poll(struct jfr_tail *tail, bool only_urgent)
{
    int64_t pause_at_ms = time_monotonic_ms() + TURN_MS;
    struct poll_result result = {0};
    struct error failure = {0};
    size_t readable_count = 0;
    bool has_read_all = true;

    ASSERT_MAY_BLOCK();
    for (struct jfr_file *file = next_file(tail, &tail->first); file; file = next_file(tail, &file->next)) {
        bool was_caught_up = file->is_caught_up;
        if (!only_urgent || file->is_urgent)
            result.has_more = !jfr_file_poll(file, tail->feed, pause_at_ms);
        /* Many small files can use up the turn too. Pausing only after one has been closed ensures progress. */
        result.has_more |= !was_caught_up && file->is_caught_up && time_monotonic_ms() >= pause_at_ms;
        result.has_urgent_file |= file->is_urgent;
        if (result.has_more || tail->feed->pipeline->cancelled)
            break;
        if (file->failure) /* It is copied, because the file may be freed before the poll ends. */
            error_set(&failure, ERROR_INPUT, "%s", file->failure);
        has_read_all &= !file->failure_is_transient;
        readable_count += file->is_listed && file->has_had_chunks;
        /* A full health buffer merges its gaps, so each file's are written before the next file is read. */
        if (!health_buffer_is_empty(&tail->feed->health) && !tail->feed->health.storage_is_failing)
            feed_flush(tail->feed);
    }
    /* Only a poll that has seen every file can judge the whole target. */
    if (!result.has_more && !only_urgent && !tail->feed->pipeline->cancelled) {
        if (!tail->has_checked_lost_chunks && has_read_all)
            tail->has_checked_lost_chunks = report_lost_chunks(tail);
        update_state(tail, readable_count, failure.kind ? failure.message : NULL);
        extra_events_warn(tail->feed);
    }
    feed_flush(tail->feed);
    return result;
}
