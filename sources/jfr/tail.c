#include "sources/jfr/tail.h"

#include <xxhash.h>

#include "storage/watermarks.h"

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
