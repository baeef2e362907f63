/* storage/segment_reader.c: a sealed or thinned segment is one row, which storage/segment/block.h decodes. A plain
 * segment has a call tree (storage/tree_rows.h), a row for each window, and one for each window's samples. */
#include "storage/segment_reader.h"

#include <assert.h>

#include "storage/format_1.h"
#include "storage/sql.h"
#include "storage/tree_rows.h"

/* window_row_read() and load_samples() read these columns. */
#define SELECT_WINDOWS                                                                                          \
    "SELECT id, series_id, start_time, end_time, observed_start_offset, observed_end_offset, idle, period_ns, " \
    "samples, value FROM _window "

struct segment_entry segment_entry_of(sqlite3_stmt *row, struct arena *arena)
{
    bool is_thinned = strcmp(db_text(row, 2), "thinned") == 0;

    return (struct segment_entry){
        .id = sqlite3_column_int64(row, 0),
        .hour_end = sqlite3_column_int64(row, 1),
        .is_sealed = is_thinned || strcmp(db_text(row, 2), "sealed") == 0,
        .service = arena_printf(arena, "%s", db_text(row, 3)),
        .is_thinned = is_thinned,
    };
}

segment_entry_array segments_list(struct database *db, struct time_range range, const char *service,
                                  struct arena *arena)
{
    sqlite3_stmt *row = DB_QUERY(db, sql_list_segments, TIME(":from_time", range.from_ms),
                                 TIME(":to_time", range.to_ms), TEXT(":service", service));
    segment_entry_array segments = {0};

    while (db_step(db, row))
        array_add(arena, &segments, segment_entry_of(row, arena));
    return segments;
}

/* Plain segments */

bool series_row_read(struct database *db, int64_t row_id, struct profile *profile, struct series *series)
{
    sqlite3_stmt *row =
        DB_QUERY(db, "SELECT id, service, instance, labels, event, unit, kind, has_counts FROM _series WHERE id = :id",
                 INTEGER(":id", row_id));
    uint32_t *texts[] = {&series->service, &series->instance, &series->labels, &series->event, &series->unit};

    if (!db_step(db, row)) {
        db_fail_damaged(db, "a window refers to a series that is missing");
        return false;
    }
    *series = (struct series){.has_counts = sqlite3_column_int(row, 7) != 0};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = string_table_add(&profile->tree.strings, db_text(row, (int)i + 1));
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (strcmp(db_text(row, 6), kind_names[kind]) == 0)
            series->kind = kind;
    return true;
}

static struct window window_row_read(sqlite3_stmt *row)
{
    struct window window = {.start_ms = db_time_ms(row, 2),
                            .end_ms = db_time_ms(row, 3),
                            .idle = sqlite3_column_int(row, 6),
                            .period_ns = sqlite3_column_int64(row, 7)};

    window.observed_start_ms = window.start_ms + sqlite3_column_int(row, 4);
    window.observed_end_ms = window.end_ms + sqlite3_column_int(row, 5);
    return window;
}

/* Adds the samples of the window in `row`, which is the profile's window `index`. With READ_TOTALS, that is one sample
 * of node 0. Otherwise the samples must add up to that, and their ids must lie within the scan's `tree_size`. */
static void load_samples(struct segment_scan *scan, sqlite3_stmt *row, uint32_t index)
{
    struct profile *profile = scan->profile;
    struct sample total = {index, .count = sqlite3_column_int64(row, 8), .value = sqlite3_column_int64(row, 9)};
    struct amount sum = {0};
    bool is_valid = true;

    if (scan->request->depth == READ_TOTALS) {
        array_add(profile->arena, &profile->samples, total);
        return;
    }
    if (profile->windows.items[index].idle)
        return;
    (scan->is_format_1 ? format_1_load_samples : window_samples_load)(scan->db, sqlite3_column_int64(row, 0),
                                                                      &scan->samples, profile->arena);
    for (size_t i = 0; i < scan->samples.count; i++) {
        const struct stored_sample *stored = &scan->samples.items[i];
        struct sample sample = {index,        stored->thread,         stored->attributes,
                                stored->node, (int64_t)stored->count, (int64_t)stored->value};
        is_valid &= MAX(sample.thread, sample.attributes) < scan->tree_size.strings && sample.node &&
                    sample.node < scan->tree_size.nodes;
        amount_add(&sum, (struct amount){sample.value, sample.count});
        array_add(profile->arena, &profile->samples, sample);
    }
    if (!profile->arena->failure && (!is_valid || sum.count != total.count || sum.value != total.value))
        db_fail_damaged(scan->db, "the samples of a window are missing or wrong");
}

/* Returns the profile's id for a series, or NO_ID if it is not wanted. Each series is read and filtered only once. */
static uint32_t find_series(struct segment_scan *scan, int64_t row_id)
{
    size_t known = scan->series.count;
    uint32_t index = table_intern(scan->profile->arena, &scan->series, &row_id);
    uint32_t id = NO_ID;
    struct series series;

    if (index == NO_ID)
        return NO_ID;
    if (index < known)
        return scan->series.items[index].id;
    if (series_row_read(scan->db, row_id, scan->profile, &series) &&
        request_takes_series(scan->request, scan->profile, &series))
        id = profile_intern_series(scan->profile, &series);
    scan->series.items[index].id = id;
    return id;
}

/* Selects the windows that have not been read yet. The "+" keeps SQLite from using the index of end times, which spans
 * all segments. */
static sqlite3_stmt *query_windows(struct segment_scan *scan)
{
    struct time_range range = scan->request->range;

    return DB_QUERY(scan->db,
                    SELECT_WINDOWS "WHERE segment_id = :segment_id AND id > :after AND +end_time > :from_time "
                                   "AND start_time <= :to_time ORDER BY id LIMIT -1 OFFSET :first",
                    INTEGER(":segment_id", scan->segment->id), INTEGER(":after", scan->last_window_id),
                    INTEGER(":first", scan->last_window_id ? 0 : scan->request->first_window),
                    TIME(":from_time", range.from_ms), TIME(":to_time", range.to_ms));
}

/* Moves to the next window that the request selects, and reads it. Returns false at the end. */
static bool next_window(struct segment_scan *scan, sqlite3_stmt *row, struct window *window)
{
    while (!scan->profile->arena->failure && db_step(scan->db, row)) {
        uint32_t series = find_series(scan, sqlite3_column_int64(row, 1));
        if (series == NO_ID)
            continue;
        *window = window_row_read(row);
        window->series = series;
        if (request_takes_window(scan->request, window))
            return true;
    }
    return false;
}

/* Loading the tree is most of the work, so it is skipped if the request selects no window of this segment. */
static bool load_tree_if_needed(struct segment_scan *scan, struct error *err)
{
    struct profile *profile = scan->profile;
    enum read_depth depth = scan->request->depth;
    struct window window;

    if (depth == READ_TOTALS || (depth != READ_FRAMES && !next_window(scan, query_windows(scan), &window)))
        return true;
    /* The tree must be the first to add strings, so that its ids are those of the rows. Those of some series have been
     * added by now, so the profile starts again. */
    *scan = (struct segment_scan){scan->db, scan->segment, scan->request, profile};
    if (!profile_init(profile, profile->arena, NULL, err))
        return false;
    tree_rows_load(scan->db, scan->segment->id, &profile->tree, depth == READ_FRAMES ? TREE_FRAMES : TREE_TO_READ);
    scan->tree_size = tree_size_of(&profile->tree);
    scan->is_format_1 = format_1_has_segment(scan->db, scan->segment->id);
    return arena_check(profile->arena, err);
}

static bool read_plain_part(struct segment_scan *scan, struct error *err)
{
    struct profile *profile = scan->profile;
    struct window window;

    scan->has_more = false;
    profile->depth = scan->request->depth == READ_TOTALS ? READ_TOTALS : READ_SAMPLES;
    profile->windows.count = profile->samples.count = 0;
    for (sqlite3_stmt *row = query_windows(scan); next_window(scan, row, &window);) {
        scan->has_more = request_part_is_full(scan->request, profile, &window);
        uint32_t index = scan->has_more ? NO_ID : profile_add_window(profile, &window);
        if (index == NO_ID)
            break;
        load_samples(scan, row, index);
        scan->last_window_id = sqlite3_column_int64(row, 0);
    }
    return arena_check(profile->arena, err);
}

bool segment_read_few(struct database *db, const struct segment_entry *segment, const struct segment_request *request,
                      struct arena *arena, struct profile *profile, struct error *err)
{
    /* Any id passes at first. tree_rows_translate() then finds out whether it has a row. */
    struct segment_scan scan = {db, segment, request, profile,
                                .tree_size = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX}};

    if (!profile_init(profile, arena, NULL, err) || !read_plain_part(&scan, err))
        return false;
    tree_rows_translate(db, segment->id, profile);
    return db_check(db, err) && arena_check(arena, err);
}

/* Blocks */

/* The result is valid until `sql` is next started, or until db_check(). It is empty if the row is missing. */
static struct bytes fetch_part(struct database *db, const char *sql, int64_t id)
{
    sqlite3_stmt *row = DB_QUERY(db, sql, INTEGER(":id", id));
    const uint8_t *data = db_step(db, row) ? sqlite3_column_blob(row, 0) : NULL;

    return (struct bytes){data, data ? (size_t)sqlite3_column_bytes(row, 0) : 0};
}

static struct bytes fetch_head(struct database *db, int64_t id)
{
    return fetch_part(db, "SELECT head FROM _block WHERE segment_id = :id", id);
}

static struct bytes fetch_body(struct database *db, int64_t id)
{
    return fetch_part(db, "SELECT body FROM _block WHERE segment_id = :id", id);
}

static struct bytes fetch_body_for_scan(void *context)
{
    const struct segment_scan *scan = context;

    return fetch_body(scan->db, scan->segment->id);
}

bool segment_name_if_damaged(const struct segment_entry *segment, bool ok, struct error *err)
{
    if (!ok && err->kind == ERROR_DAMAGE)
        error_wrap(err, "segment %lld of service %s, %s, is damaged", (long long)segment->id, segment->service,
                   time_range_label(segment_span(segment)).text);
    return ok;
}

/* A failure of the database replaces `err`, because a part that could not be fetched also looks damaged. */
static bool conclude(struct database *db, const struct segment_entry *segment, bool ok, struct error *err)
{
    return segment_name_if_damaged(segment, db_check(db, err) && ok, err);
}

bool segment_check(struct database *db, const struct segment_entry *segment, struct error *err)
{
    struct block block = {.head = fetch_head(db, segment->id)};

    block.body = fetch_body(db, segment->id);
    return conclude(db, segment, block_check(&block, err), err);
}

bool segment_fetch(struct database *db, const struct segment_entry *segment, struct arena *arena, struct block *block,
                   struct error *err)
{
    assert(segment->is_sealed);
    block->head = fetch_head(db, segment->id);
    block->head.data = (const uint8_t *)arena_copy(arena, block->head);
    block->body = fetch_body(db, segment->id);
    block->body.data = (const uint8_t *)arena_copy(arena, block->body);
    return conclude(db, segment, arena_check(arena, err), err);
}

/* Scans */

static bool start_block(struct segment_scan *scan, struct block_source source, struct error *err)
{
    bool ok = block_read(&scan->block, source, scan->request, scan->profile, err);

    scan->has_more = scan->block.decoder;
    return ok;
}

bool segment_scan_start(struct segment_scan *scan, struct arena *arena, struct error *err)
{
    bool ok = profile_init(scan->profile, arena, NULL, err);

    if (ok && scan->segment->is_sealed)
        ok = start_block(
            scan, (struct block_source){{fetch_head(scan->db, scan->segment->id)}, fetch_body_for_scan, scan}, err);
    else if (ok)
        ok = load_tree_if_needed(scan, err) && (scan->request->depth == READ_FRAMES || read_plain_part(scan, err));
    return conclude(scan->db, scan->segment, ok, err);
}

bool segment_scan_decode(struct segment_scan *scan, const struct block *block, struct arena *arena, struct error *err)
{
    return profile_init(scan->profile, arena, NULL, err) &&
           segment_name_if_damaged(scan->segment, start_block(scan, (struct block_source){*block}, err), err);
}

bool segment_scan_next(struct segment_scan *scan, struct error *err)
{
    assert(scan->has_more);
    if (!scan->block.decoder)
        return conclude(scan->db, scan->segment, read_plain_part(scan, err), err);

    bool ok = block_read_more(&scan->block, err);
    scan->has_more = scan->block.decoder;
    return segment_name_if_damaged(scan->segment, ok, err);
}

void segment_scan_end(struct segment_scan *scan)
{
    block_reader_close(&scan->block);
    scan->has_more = false;
}

bool segment_read(struct database *db, const struct segment_entry *segment, const struct segment_request *request,
                  struct arena *arena, struct profile *profile, struct error *err)
{
    struct segment_scan scan = {db, segment, request, profile};
    bool ok = segment_scan_start(&scan, arena, err);

    segment_scan_end(&scan);
    return ok;
}

bool segment_consume(struct database *db, const struct segment_entry *segment, const struct block *block,
                     struct consumer *consumer, struct error *err)
{
    struct arena arena = {0};
    struct profile part;
    struct segment_scan scan = {db, segment, SEGMENT_IN_PARTS, &part};
    bool ok = (block ? segment_scan_decode(&scan, block, &arena, err) : segment_scan_start(&scan, &arena, err)) &&
              consumer->consume(consumer, &part, err);

    while (ok && scan.has_more)
        ok = segment_scan_next(&scan, err) && consumer->consume(consumer, &part, err);
    segment_scan_end(&scan);
    arena_release(&arena);
    return ok;
}
