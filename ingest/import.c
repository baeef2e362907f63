#include "ingest/import.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "config/config.h"
#include "core/log.h"
#include "ingest/content.h"
#include "ingest/expired_watermarks.h"
#include "ingest/recording.h"
#include "storage/watermarks.h"

#define PROGRESS_FROM_BYTES (32 * MIB)

/* One file on its way in. */
struct arrival {
    struct batch batch;
    struct import *import;
    const char *path;
    struct input_file input;
    struct content content;
    struct arena arena;
    struct snapshot snapshot;
    char hash[CONTENT_HASH_BYTES];
    bool overlaps, is_known, gap_is_recorded;
};

static bool read_recording(struct feed *feed, const struct recording_view *view, bool cut_short, struct error *err)
{
    struct chunk_prefetch ahead = {0};
    struct recording recording = {.chunks.ahead = &ahead};
    bool ok = true;

    while (ok && recording.state == RECORDING_HAS_MORE) {
        if (view->source->size >= PROGRESS_FROM_BYTES)
            log_progress("%3d%% of %s", (int)(100 * recording.offset / view->source->size), view->path);
        chunk_prefetch_advance(&ahead, feed, view->source, recording.offset, view->shift_ns);
        ok = recording_read_chunk(&recording, feed, view, err);
    }
    if (ok && recording.state == RECORDING_PENDING && !recording.offset) {
        ok = error_set(err, ERROR_INPUT, "%s: offset 0: its only chunk cannot be read: %s", view->path,
                       recording.tail.pending_cause);
        health_buffer_add_gap(&feed->health, (struct gap){.start_ms = view->modified_ms,
                                                          .end_ms = view->modified_ms,
                                                          .reason = GAP_BAD_INPUT,
                                                          .count = 1,
                                                          .detail = err->message,
                                                          .subject = view->path});
    }
    if (ok && cut_short && !recording.has_tail)
        log_warning("%s: the compressed data is cut short; more chunks may have followed", view->path);
    ok = ok && recording_abandon(&recording, feed, view->path, err);
    if (ok && recording.has_refused) {
        *err = recording.refusal;
        ok = false;
    }
    recording_release(&recording);
    chunk_prefetch_release(&ahead);
    return ok;
}

static bool discard(struct consumer *consumer, const struct profile *part, struct error *err)
{
    return true;
}

/* Chunks are committed one by one, so to refuse a recording whole takes a trial run. */
static bool try_recording(const struct feed *feed, const struct recording_view *view, struct error *err)
{
    struct pipeline trial = {.consumer = &(struct consumer){discard}, .job_bytes = feed->pipeline->job_bytes};
    struct feed trial_feed;

    if (!writer_open(&trial.writer, STORE_IN_MEMORY, 0, err))
        return false;
    feed_init(&trial_feed, &trial, &feed->origin, &feed->options, NULL);
    log_mute(true);
    bool ok = read_recording(&trial_feed, view, false, err);
    log_mute(false);
    feed_release(&trial_feed);
    writer_close(&trial.writer);
    return ok;
}

static bool import_recording(struct arrival *arrival, struct error *err)
{
    struct import *import = arrival->import;
    struct recording_view view = {arrival->path, arrival->content.source, arrival->input.modified_ms, 0};

    if (import->time_ms)
        view.shift_ns = import->time_ms * NS_PER_MS - recording_end_ns(view.source);
    if (import->feed.options.strict && !try_recording(&import->feed, &view, err))
        return false;
    arrival->gap_is_recorded = true;
    return read_recording(&import->feed, &view, arrival->content.cut_short, err);
}

/* Each kind is claimed apart, so that a file whose gauges are stored can still give a difference later. */
static bool drop_what_is_stored(struct store *store, struct batch *batch, struct error *err)
{
    struct arrival *arrival = (struct arrival *)batch;
    struct profile *profile = batch->profile;
    bool *drop = arena_array(profile->arena, profile->windows.count, sizeof *drop);
    bool is_claimed[KIND_COUNT] = {0}, is_new[KIND_COUNT] = {0};
    struct content_watermark mark = {arrival->hash, .end_ms = arrival->snapshot.end_ms,
                                     .path = path_to_remember(arrival->path, profile->arena),
                                     .modified_ms = arrival->input.modified_ms};

    if (!drop)
        return arena_error(profile->arena, err);
    arrival->is_known = profile->windows.count > 0;
    for (size_t i = 0; i < profile->windows.count; i++) {
        enum kind kind = profile_window_series(profile, i)->kind;
        mark.kind = kind;
        if (!is_claimed[kind])
            is_new[kind] = store_claim_content(store, profile->origin.service, &mark);
        is_claimed[kind] = true;
        bool is_difference = kind == KIND_DELTA && arrival->import->snapshots && !arrival->snapshot.duration_ms;
        bool overlaps = is_new[kind] && is_difference && store_overlaps(store, profile, i);
        drop[i] = !is_new[kind] || overlaps;
        arrival->overlaps |= overlaps;
        arrival->is_known &= !is_new[kind];
        arrival->import->stored_cumulative |= kind == KIND_CUMULATIVE && !drop[i];
    }
    profile_drop_windows(profile, drop);
    return arena_check(profile->arena, err);
}

static struct baseline *find_baseline(struct import *import, const struct profile *profile)
{
    const char *column = profile_string(profile, profile->columns.count ? profile->columns.items[0].name : 0);

    for (size_t i = 0; i < import->counters.count; i++)
        if (strcmp(import->counters.items[i].first_column, column) == 0)
            return &import->counters.items[i].baseline;
    array_add(&import->arena, &import->counters, (struct counter_series){arena_printf(&import->arena, "%s", column)});
    return import->arena.failure ? NULL : &import->counters.items[import->counters.count - 1].baseline;
}

static bool subtract_previous(struct arrival *arrival, struct error *err)
{
    struct snapshot *snapshot = &arrival->snapshot;
    struct baseline *previous = find_baseline(arrival->import, &snapshot->profile), current;

    if (!previous)
        return arena_error(&arrival->import->arena, err);
    bool ok = baseline_take(&current, snapshot, err);
    const char *cause = ok ? baseline_reset_cause(previous, &current) : NULL;
    if (cause) {
        const char *detail = arena_printf(&arrival->arena, "%s: the process restarted since the previous snapshot: %s",
                                          arrival->path, cause);
        health_buffer_add_gap(&arrival->import->feed.health, (struct gap){.start_ms = previous->end_ms,
                                                                          .end_ms = snapshot->end_ms,
                                                                          .reason = GAP_RESTART,
                                                                          .count = 1,
                                                                          .detail = detail,
                                                                          .subject = arrival->hash});
        baseline_release(previous);
    }
    if (previous->exists)
        snapshot_place(snapshot, snapshot->end_ms, previous->end_ms);
    ok = ok && delta_apply(snapshot, previous, err);
    baseline_release(ok ? previous : &current);
    if (ok)
        *previous = current;
    return ok;
}

static int64_t own_end_ms(const struct arrival *arrival)
{
    return time_is_plausible(arrival->snapshot.end_ms, time_now_ms()) ? arrival->snapshot.end_ms
                                                                      : arrival->input.modified_ms;
}

static bool import_snapshot(struct arrival *arrival, struct error *err)
{
    struct import *import = arrival->import;
    struct feed *feed = &import->feed;

    if (!content_read_snapshot(&arrival->content, &feed->options, &feed->origin, &arrival->arena, &arrival->snapshot,
                               arrival->hash, err))
        return false;
    int64_t end_ms = import->time_ms ? import->time_ms : own_end_ms(arrival);
    snapshot_place(&arrival->snapshot, end_ms, end_ms - DEFAULT_INTERVAL_MS);
    if (arrival->snapshot.skipped_gauges)
        log_warning("%s: its in-use or goroutine columns are a difference of two states, as \"?seconds=\" gives, and "
                    "were skipped; --raw keeps them",
                    arrival->path);

    const struct profile *profile = &arrival->snapshot.profile;
    if ((import->snapshots && !subtract_previous(arrival, err)) ||
        !command_symbolizer_apply(import->names, &profile, feed->options.max_stack_depth, &arrival->arena,
                                  &feed->health, err))
        return false;
    arrival->batch =
        (struct batch){.profile = (struct profile *)profile, .may_overlap = true, .prepare = drop_what_is_stored};
    if (!feed_commit(feed, &arrival->batch, err))
        return false;
    if (arrival->overlaps)
        log_warning("%s: skipped its counters: the database has them for some of that time already", arrival->path);
    if (arrival->is_known && feed->pipeline->consumer)
        log_warning("%s: skipped: it has the same content as an earlier file", arrival->path);
    return true;
}

static bool open_arrival(struct arrival *arrival, size_t limit_bytes, struct error *err)
{
    arrival->arena.limit_bytes = limit_bytes;
    return input_file_open(&arrival->input, arrival->path, err) &&
           content_open(&arrival->content, arrival->input.source, limit_bytes, err);
}

static void close_arrival(struct arrival *arrival)
{
    arena_release(&arrival->arena);
    content_close(&arrival->content);
    input_file_close(&arrival->input);
}

bool import_file(struct import *import, const char *path, struct error *err)
{
    struct arrival arrival = {.import = import, .path = path};
    bool ok = open_arrival(&arrival, import->feed.pipeline->job_bytes, err) || error_wrap(err, "%s", path);

    if (ok && arrival.content.format == FORMAT_JFR)
        ok = import_recording(&arrival, err);
    else if (ok)
        ok = import_snapshot(&arrival, err) || error_wrap(err, "%s", path);
    if (!ok && error_is_about_input(err) && !arrival.gap_is_recorded)
        health_buffer_add_gap(&import->feed.health, (struct gap){.start_ms = arrival.input.modified_ms,
                                                                 .end_ms = arrival.input.modified_ms,
                                                                 .reason = GAP_BAD_INPUT,
                                                                 .count = 1,
                                                                 .detail = err->message,
                                                                 .subject = path});
    feed_flush(&import->feed);
    close_arrival(&arrival);
    return ok;
}

void import_release(struct import *import)
{
    for (size_t i = 0; i < import->counters.count; i++)
        baseline_release(&import->counters.items[i].baseline);
    arena_release(&import->arena);
    feed_release(&import->feed);
}

struct timed_path {
    const char *path;
    int64_t end_ms;
    size_t position;
};

static int compare_times(const void *left, const void *right)
{
    const struct timed_path *a = left, *b = right;

    return a->end_ms != b->end_ms ? COMPARE(a->end_ms, b->end_ms) : COMPARE(a->position, b->position);
}

void import_sort_by_time(struct string_list paths)
{
    struct timed_path *timed = calloc(paths.count, sizeof *timed);
    bool can_sort = timed;

    for (size_t i = 0; can_sort && i < paths.count; i++) {
        struct arrival arrival = {.path = paths.items[i]};
        struct error ignored;
        struct stat status;
        /* A pipe can be read only once. */
        can_sort = strcmp(arrival.path, "-") != 0 && (stat(arrival.path, &status) != 0 || S_ISREG(status.st_mode));
        if (!can_sort)
            break;
        bool ok = open_arrival(&arrival, INTERACTIVE_JOB_BYTES, &ignored) &&
                  content_read_snapshot(&arrival.content, &(struct decode_options){0}, NULL, &arrival.arena,
                                        &arrival.snapshot, NULL, &ignored);
        timed[i] = (struct timed_path){arrival.path, ok ? own_end_ms(&arrival) : 0, i};
        close_arrival(&arrival);
    }
    if (can_sort)
        qsort(timed, paths.count, sizeof *timed, compare_times);
    for (size_t i = 0; can_sort && i < paths.count; i++)
        paths.items[i] = timed[i].path;
    free(timed);
}
