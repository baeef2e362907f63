/* storage/deletion.c: a segment that lies wholly in the range is dropped, and any other is rewritten.
 *
 * Segments are visited in order of id. Whatever moves windows to another segment meanwhile, such as merging or
 * thinning, gives that a higher id than all others, so no window can escape. */
#include "storage/deletion.h"

#include "core/log.h"
#include "storage/hour_summary.h"
#include "storage/internal.h"
#include "storage/rewriting.h"
#include "storage/sql.h"

void store_drop_segment(struct store *store, const struct segment_entry *segment, bool is_loss)
{
    struct database *db = task_db(store);
    struct segment_entry next = *segment;

    while (next.id) {
        if (is_loss)
            outbox_record_loss(store, &next, "deleted");
        segment_delete(&store->segments, db, next.id);
        if (!segment->is_sealed || segment->is_thinned)
            return;
        next.id = DB_INTEGER(db,
                             "SELECT id FROM _segment "
                             "WHERE hour_end = :hour_end AND service = :service AND state IN ('sealed', 'summary')",
                             TEXT(":service", segment->service), INTEGER(":hour_end", segment->hour_end));
    }
}

struct removal {
    struct time_range range;
    bool keeps_places; /* A forwarding cursor counts the windows, so they are emptied and not removed. */
};

static bool is_emptied(const struct window *window)
{
    return window->idle && window->observed_start_ms == window->observed_end_ms;
}

static bool must_delete(const struct window *window, struct time_range range)
{
    return window_ends_in(window, range) && !is_emptied(window);
}

/* The result has a tree of its own, so it keeps no name that only the deleted windows had. */
static bool remove_windows(void *context, const struct profile *stored, struct arena *arena, struct profile *changed,
                           struct error *err)
{
    const struct removal *removal = context;
    struct tree_copy copy;

    if (!profile_init(changed, arena, NULL, err))
        return false;
    if (!tree_copy_init(&copy, &stored->tree, &changed->tree, arena))
        return arena_error(arena, err);
    for (size_t i = 0, first = 0, end; i < stored->windows.count; i++, first = end) {
        struct window window = stored->windows.items[i];
        bool is_deleted = must_delete(&window, removal->range);
        end = profile_window_end(stored, i, first);
        if (is_deleted && !removal->keeps_places)
            continue;
        if (is_deleted)
            window = (struct window){window.series, true, window.end_ms, window.end_ms, window.end_ms, window.end_ms};
        window.series = profile_copy_series(changed, stored, stored->series.items[window.series]);
        uint32_t index = profile_add_window(changed, &window);
        for (size_t j = first; !is_deleted && j < end; j++) {
            struct sample sample = sample_translate(&copy, stored->samples.items[j]);
            sample.window = index;
            array_add(arena, &changed->samples, sample);
        }
    }
    /* The function totals of a thinned day cannot be split by hour, so they are not copied. */
    return arena_check(arena, err);
}

bool store_delete_windows(struct store *store, struct segment_entry *segment, struct time_range range,
                          struct error *err)
{
    struct removal removal = {range, outbox_has_cursor(task_db(store), segment->id)};

    return store_rewrite_segment(store, segment, remove_windows, &removal, err);
}

/* One run of deletion_run(). */
struct progress {
    struct deletion *deletion;
    int64_t segment_id;       /* The segments up to this one have been dealt with. It is 0 again at the end. */
    struct time_range extent; /* The last step has deleted this, or nothing if it is inverted. */
    struct error damage;      /* Its kind is 0 unless the last step has met a segment that it could not rewrite. */
};

/* Sets the extent to that of the segment's windows in the range. */
static bool find_extent(struct database *db, const struct segment_entry *segment, struct progress *progress,
                        struct arena *arena)
{
    struct time_range range = progress->deletion->range, *extent = &progress->extent;
    struct profile head;
    struct error damage;

    if (!segment_read(db, segment, &(struct segment_request){READ_TOTALS, range}, arena, &head, &damage)) {
        progress->damage = damage;
        return false;
    }
    for (size_t i = 0; i < head.windows.count; i++) {
        const struct window *window = &head.windows.items[i];
        if (must_delete(window, range))
            *extent = time_range_join(*extent, window_span(window));
    }
    return true;
}

static bool is_everything(struct time_range range)
{
    return range.from_ms == TIME_MIN_MS && range.to_ms == TIME_MAX_MS;
}

static void record_gap(struct store *store, const struct progress *progress)
{
    store_add_gap(store, &(struct gap){.start_ms = progress->extent.from_ms,
                                       .end_ms = progress->extent.to_ms,
                                       .service = progress->deletion->service,
                                       .instance = "",
                                       .reason = GAP_DELETED,
                                       .count = 1,
                                       .detail = "`stackwell delete` has removed the data of this time",
                                       .slack_ms = MINUTE_MS});
}

static bool delete_in_segment(struct store *store, struct segment_entry *segment, struct progress *progress,
                              struct arena *arena, struct error *err)
{
    struct time_range range = progress->deletion->range, span = segment_span(segment);
    bool is_read = find_extent(task_db(store), segment, progress, arena);

    if (!is_read && progress->damage.kind != ERROR_DAMAGE) {
        *err = progress->damage;
        return false;
    }
    if (span.from_ms >= range.from_ms && span.to_ms <= range.to_ms) {
        /* The hour's other blocks are deleted with this one. */
        if (!is_read || (segment->is_sealed && !segment->is_thinned))
            progress->extent = span;
        progress->damage.kind = 0;
        store_drop_segment(store, segment, false);
    } else if (!time_range_is_inverted(progress->extent) && !store_delete_windows(store, segment, range, err)) {
        return false;
    }
    if (!time_range_is_inverted(progress->extent) && !is_everything(range))
        record_gap(store, progress);
    return true;
}

static bool delete_next(struct store *store, void *context, struct error *err)
{
    struct progress *progress = context;
    const struct deletion *deletion = progress->deletion;
    struct arena arena = {0};
    segment_entry_array segments = segments_list(task_db(store), deletion->range, deletion->service, &arena);
    size_t next = 0;

    while (next < segments.count && segments.items[next].id <= progress->segment_id)
        next++;
    progress->segment_id = next < segments.count ? segments.items[next].id : 0;
    bool ok = arena_check(&arena, err) &&
              (next == segments.count || delete_in_segment(store, &segments.items[next], progress, &arena, err));
    arena_release(&arena);
    return ok;
}

static bool prune(struct store *store, void *context, struct error *err)
{
    const struct deletion *deletion = context;
    const struct parameter service[] = {TEXT(":service", deletion->service), {0}};
    struct database *db = task_db(store);

    db_run(db, "DELETE FROM _series WHERE service = :service AND id NOT IN (SELECT series_id FROM _window)", service);
    DB_RUN(db, sql_forget_admitted_values, service[0]);
    if (is_everything(deletion->range))
        db_run(db, "DELETE FROM _gap WHERE service = :service", service);
    return true;
}

static bool vacuum(struct store *store, void *has_worked, struct error *err)
{
    *(bool *)has_worked = store_vacuum(store, 1);
    return true;
}

bool deletion_run(struct deletion *deletion, struct writer *writer, struct error *err)
{
    struct progress progress = {deletion};

    deletion->extent = TIME_RANGE_NONE;
    do {
        progress = (struct progress){deletion, progress.segment_id, TIME_RANGE_NONE};
        if (!writer_run(writer, delete_next, &progress, err)) {
            if (err->kind != ERROR_DAMAGE || !progress.segment_id)
                return false;
            progress.damage = *err;
        }
        if (progress.damage.kind) {
            log_warning("%s; it stays as it is", progress.damage.message);
            deletion->damaged_count++;
        } else if (!time_range_is_inverted(progress.extent)) {
            deletion->segment_count++;
            deletion->extent = time_range_join(deletion->extent, progress.extent);
        }
    } while (progress.segment_id);

    bool ok = writer_run(writer, prune, deletion, err);
    for (bool has_worked = true; ok && has_worked;)
        ok = writer_run(writer, vacuum, &has_worked, err);
    return ok;
}
