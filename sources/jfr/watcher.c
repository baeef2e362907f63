/* sources/jfr/watcher.c: the source type for JFR recordings on disk. It decides when the target's files are listed and
 * when they are read.
 *
 * There are two jobs, which can run at the same time. The list job finds the files and opens the new ones. It runs as
 * soon as inotify reports a change in a folder, because a JVM that exits deletes its last chunk within a fraction of a
 * second. The read job stores what is new. It runs at the target's interval, and when files come or go. A request for a
 * job that is busy is remembered, and starts the job again when it ends.
 *
 * The folder of a discovered JVM is followed in the same way, but the helper lists and watches it, and opens its
 * files. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/threads.h"
#include "sources/jfr/repository_watch.h"
#include "sources/jfr/tail.h"
#include "sources/source.h"

/* inotify watches are limited for each user. These are the most for one target and for all targets together. Changes in
 * any further folders are found by the list timer. */
#define MAX_WATCHES 256
#define MAX_WATCHES_IN_ALL 16384
/* The files are also listed on a timer, for file systems that report no changes. The wait is at least RELIST_MS. It
 * grows with the work: it is RELIST_IDLE_FACTOR times as long as the last listing took, and RELIST_MS_PER_TARGET for
 * each JFR target of the daemon. It is at most the target's interval, or RELIST_LONGEST_MS for a target with very many
 * files that is watched and has had no change. */
#define RELIST_MS SECOND_MS
#define RELIST_IDLE_FACTOR 200
#define RELIST_MS_PER_TARGET 10
#define RELIST_LONGEST_MS MINUTE_MS
/* A recording that was just started has its first samples after about this long. */
#define FIRST_SAMPLES_MS (3 * SECOND_MS)

static size_t watch_count, target_count; /* These count for the whole daemon, and belong to the loop thread. */

/* A watch on one folder. Its handle's close callback frees it. */
struct watch {
    uv_fs_event_t handle;
    struct watch *next;
    char path[];
};

/* Each scope includes those before it. struct poll_result says which files are urgent. */
enum read_scope { READ_NOTHING, READ_URGENT, READ_ALL };

struct watcher {
    struct source source;
    struct jfr_tail tail;
    bool is_stopping;

    /* These are for a discovered JVM. For any other target, the repository's path is NULL. */
    struct repository repository;
    struct repository_watch repository_watch;
    int inotify_fd;

    uv_timer_t list_timer;
    struct job list_job;
    bool must_list_again;
    bool has_listed;    /* Nothing is read before the first listing has ended. */
    bool filters_names; /* A change to a file can be ignored if its name is not that of a recording. */
    struct watch *watches;
    bool has_old_files;   /* It has more than JFR_MAX_RECENT_FILES, so only a listing sees some changes. */
    bool has_seen_change; /* A file has changed since the last listing began. */
    /* The list job owns these while it runs. */
    struct jfr_listing *listing; /* It is NULL between listings, and if memory has run out. */
    bool files_have_changed;
    int64_t listing_took_ms;

    uv_timer_t read_timer;
    struct job read_job;
    enum read_scope requested; /* The next read will have this scope. */
    bool has_urgent_file;      /* This is the loop thread's copy from the last result. */
    /* The read job owns these while it runs. */
    enum read_scope running;
    struct poll_result result;
};

/* Starts the widest read that has been requested, if it can. READ_NOTHING only starts one that was requested
 * earlier. */
static void request_read(struct watcher *watcher, enum read_scope scope)
{
    ASSERT_LOOP_THREAD();
    watcher->requested = MAX(watcher->requested, scope);
    if (watcher->read_job.is_busy || watcher->requested == READ_NOTHING || !watcher->has_listed)
        return;
    watcher->running = watcher->requested;
    watcher->requested = READ_NOTHING;
    jobs_start(&watcher->read_job);
}

static void read_files(struct job *job)
{
    struct watcher *watcher = CONTAINER_OF(job, struct watcher, read_job);

    watcher->result = jfr_tail_poll(&watcher->tail, watcher->running == READ_URGENT);
}

static void on_files_read(struct job *job)
{
    struct watcher *watcher = CONTAINER_OF(job, struct watcher, read_job);

    watcher->has_urgent_file = watcher->result.has_urgent_file;
    if (!watcher->source.context->pipeline.cancelled)
        request_read(watcher, watcher->result.has_more ? READ_ALL : READ_NOTHING);
}

static void on_read_timer(uv_timer_t *timer)
{
    request_read(timer->data, READ_ALL);
}

static void request_listing(struct watcher *watcher)
{
    ASSERT_LOOP_THREAD();
    watcher->must_list_again = watcher->list_job.is_busy;
    if (watcher->list_job.is_busy)
        return;
    watcher->has_seen_change = false;
    jobs_start(&watcher->list_job);
}

static void on_list_timer(uv_timer_t *timer)
{
    request_listing(timer->data);
}

static void on_folder_changed(uv_fs_event_t *handle, const char *name, int events, int status)
{
    struct watcher *watcher = handle->data;

    if (watcher->filters_names && name && !jfr_name_is_relevant(name))
        return;
    uint64_t interval_ms = (uint64_t)watcher->source.target->interval_ms;
    watcher->has_seen_change = true;
    if (watcher->has_old_files && uv_timer_get_due_in(&watcher->list_timer) > interval_ms)
        uv_timer_start(&watcher->list_timer, on_list_timer, interval_ms, 0);
    if (events & UV_RENAME) /* libuv also reports creation and deletion this way. */
        request_listing(watcher);
    /* In a loop with one file name, async-profiler ends a chunk and truncates it a tenth of a second later. A read that
     * is under way may be about to find such a file. */
    else if (watcher->has_urgent_file || watcher->read_job.is_busy)
        request_read(watcher, READ_URGENT);
}

static void on_repository_changed(struct repository_watch *watch)
{
    request_listing(CONTAINER_OF(watch, struct watcher, repository_watch));
}

static void free_watch(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct watch, handle));
}

static bool add_watch(struct watcher *watcher, const char *path)
{
    struct watch *watch = watch_count < MAX_WATCHES_IN_ALL ? malloc(sizeof *watch + strlen(path) + 1) : NULL;

    if (!watch)
        return false;
    memcpy(watch->path, path, strlen(path) + 1);
    uv_fs_event_init(watcher->source.context->loop, &watch->handle);
    watch->handle.data = watcher;
    if (uv_fs_event_start(&watch->handle, on_folder_changed, path, 0) != 0) {
        uv_close((uv_handle_t *)&watch->handle, free_watch);
        return false;
    }
    watch->next = watcher->watches;
    watcher->watches = watch;
    watch_count++;
    return true;
}

/* Watches `folders` and no others. Returns whether any watch is new. */
static bool set_watches(struct watcher *watcher, struct string_list folders)
{
    const char *kept_paths[MAX_WATCHES];
    struct string_list kept = {kept_paths, 0};
    bool has_added = false;

    for (struct watch **link = &watcher->watches; *link;) {
        struct watch *watch = *link;
        if (string_list_has(folders, watch->path)) {
            kept.items[kept.count++] = watch->path;
            link = &watch->next;
        } else {
            *link = watch->next;
            watch_count--;
            uv_close((uv_handle_t *)&watch->handle, free_watch);
        }
    }
    for (size_t i = 0; i < MIN(folders.count, MAX_WATCHES) && kept.count < MAX_WATCHES; i++) {
        if (!string_list_has(kept, folders.items[i]) && add_watch(watcher, folders.items[i])) {
            kept.items[kept.count++] = folders.items[i];
            has_added = true;
        }
    }
    return has_added;
}

static void list_files(struct job *job)
{
    struct watcher *watcher = CONTAINER_OF(job, struct watcher, list_job);
    const struct target_config *target = watcher->source.target;
    int64_t began_ms = time_monotonic_ms();

    watcher->listing = malloc(sizeof *watcher->listing);
    if (watcher->listing && watcher->repository.path)
        jfr_listing_ask_helper(watcher->listing, &watcher->repository, target->source, watcher->inotify_fd);
    else if (watcher->listing)
        jfr_listing_make(watcher->listing, target->jfr.address);
    watcher->files_have_changed = watcher->listing && jfr_tail_update(&watcher->tail, watcher->listing);
    watcher->listing_took_ms = time_monotonic_ms() - began_ms;
}

static bool watches_all(const struct watcher *watcher, size_t folder_count)
{
    size_t count = 0;

    for (const struct watch *watch = watcher->watches; watch; watch = watch->next)
        count++;
    return count >= folder_count;
}

static void start_list_timer(struct watcher *watcher, bool is_watched)
{
    int64_t longest_ms = watcher->source.target->interval_ms;
    int64_t wait_ms = MAX(RELIST_IDLE_FACTOR * watcher->listing_took_ms, RELIST_MS_PER_TARGET * (int64_t)target_count);

    if (watcher->repository.path && watcher->repository_watch.number >= 0) /* Each listing costs the helper a child. */
        wait_ms = longest_ms;
    if (watcher->has_old_files && is_watched && !watcher->has_seen_change)
        longest_ms = MAX(longest_ms, RELIST_LONGEST_MS);
    uv_timer_start(&watcher->list_timer, on_list_timer, (uint64_t)MAX(MIN(wait_ms, longest_ms), RELIST_MS), 0);
}

static void on_files_listed(struct job *job)
{
    struct watcher *watcher = CONTAINER_OF(job, struct watcher, list_job);
    struct jfr_listing *listing = watcher->listing;
    bool was_listed = listing != NULL;

    if (listing) {
        watcher->filters_names = listing->is_one_folder;
        watcher->has_old_files = listing->files.count > JFR_MAX_RECENT_FILES;
    }
    /* A file may have appeared in a new folder before its watch did. */
    if (listing && !watcher->is_stopping && watcher->repository.path)
        watcher->must_list_again |= repository_watch_set(&watcher->repository_watch, listing->watch);
    else if (listing && !watcher->is_stopping)
        watcher->must_list_again |=
            set_watches(watcher, (struct string_list){listing->folders.items, listing->folders.count});
    if (!watcher->is_stopping)
        start_list_timer(watcher, listing && watches_all(watcher, listing->folders.count));
    if (listing)
        jfr_listing_release(listing);
    free(listing);
    watcher->listing = NULL;

    bool must_read = watcher->files_have_changed || !watcher->has_listed || watcher->is_stopping;
    watcher->has_listed |= was_listed;
    request_read(watcher, must_read ? READ_ALL : READ_NOTHING);
    if (watcher->must_list_again)
        request_listing(watcher);
}

static void stop(struct source *source)
{
    struct watcher *watcher = CONTAINER_OF(source, struct watcher, source);

    ASSERT_LOOP_THREAD();
    watcher->is_stopping = true;
    target_count--;
    uv_close((uv_handle_t *)&watcher->list_timer, NULL);
    uv_close((uv_handle_t *)&watcher->read_timer, NULL);
    set_watches(watcher, (struct string_list){0});
    if (watcher->repository.path)
        repository_watch_stop(&watcher->repository_watch);
    request_listing(watcher); /* A last read follows: the descriptors may be all that is left of some files. */
}

static bool is_idle(const struct source *source)
{
    const struct watcher *watcher = CONTAINER_OF(source, const struct watcher, source);

    return !watcher->list_job.is_busy && !watcher->read_job.is_busy;
}

static void destroy(struct source *source)
{
    struct watcher *watcher = CONTAINER_OF(source, struct watcher, source);

    assert(watcher->is_stopping && is_idle(source));
    jfr_tail_release(&watcher->tail);
    feed_release(&source->feed);
    free(watcher);
}

/* This type is not staggered, so it ignores `delay_ms`: files must be opened before they can be deleted. */
static struct source *start(struct source_context *context, const struct target_config *target, int64_t delay_ms)
{
    struct watcher *watcher = malloc(sizeof *watcher);

    if (!watcher)
        return NULL;
    *watcher = (struct watcher){
        .list_job = {list_files, on_files_listed, &context->listings},
        .read_job = {read_files, on_files_read, &context->decodings},
    };
    source_init(&watcher->source, context, target, jfr_decode_options(&target->jfr));
    watcher->source.feed.kind = FEED_TAIL;
    watcher->source.feed.tells_jvms_apart = !target->has_own_instance;
    jfr_tail_init(&watcher->tail, &watcher->source.feed);
    uv_timer_init(context->loop, &watcher->list_timer);
    uv_timer_init(context->loop, &watcher->read_timer);
    watcher->list_timer.data = watcher->read_timer.data = watcher;
    int64_t first_wait_ms = target->process.pid ? MIN(target->interval_ms, FIRST_SAMPLES_MS) : target->interval_ms;
    uv_timer_start(&watcher->read_timer, on_read_timer, (uint64_t)first_wait_ms, (uint64_t)target->interval_ms);
    if (target->process.pid) {
        watcher->repository = (struct repository){target->process, target->jfr.address};
        watcher->repository_watch.on_change = on_repository_changed;
        watcher->inotify_fd = repository_watch_start(&watcher->repository_watch, context->loop);
    }
    target_count++;
    request_listing(watcher);
    return &watcher->source;
}

static bool is_path(const char *address)
{
    return !url_has_scheme(address);
}

static bool validate(struct target_config *target, struct arena *arena, struct error *err)
{
    const char *path = target->jfr.address;

    if (target->process.pid)
        path = arena_printf(arena, JFR_PROCESS_SCHEME "%" PRId64 "%s", target->process.pid, path);
    target_set_path(target, path, arena);
    jfr_set_defaults(target);
    return true;
}

const struct source_type jfr_files_source = {
    .keys = jfr_keys,
    .example = "jfr: PATH",
    .accepts = is_path,
    .validate = validate,
    .check = jfr_check_files,
    .start = start,
    .stop = stop,
    .is_idle = is_idle,
    .destroy = destroy,
};
