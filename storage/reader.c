#include "storage/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "storage/internal.h"
#include "storage/migrations.h"
#include "storage/window_rows.h"

#define LOCK_WAIT_MS 5000
#define STEPS_BETWEEN_CLOCK_READS 10000
#define PART_MAX_SAMPLES 262144

struct reader {
    struct database db;
    struct reader_limits limits;
    char path[];
};

static bool check(struct reader *reader, struct error *err)
{
    return db_check(&reader->db, err) || error_wrap(err, "database %s", reader->path);
}

static int is_overdue(void *context)
{
    struct error ignored;

    return !deadline_check(((struct reader *)context)->limits.deadline, &ignored);
}

static bool connect_reader(struct reader *reader, struct error *err)
{
    struct database *db = &reader->db;
    int version;

    if (sqlite3_open_v2(reader->path, &db->connection, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        db_fail(db);
    else
        sqlite3_busy_timeout(db->connection, LOCK_WAIT_MS);
    if (db->connection && reader->limits.deadline)
        sqlite3_progress_handler(db->connection, STEPS_BETWEEN_CLOCK_READS, is_overdue, reader);
    db_execute(db, "BEGIN");
    if (!migrations_version(db, &store_migrations, &version, err))
        return false;
    if (version == 0)
        return error_set(err, ERROR_INPUT, "it is empty; fill it with `stackwell run` or `stackwell import`");
    return version == store_migrations.count ||
           error_set(err, ERROR_INPUT, "it has the older format %d; `stackwell run` brings it up to date", version);
}

bool reader_check_file(const char *path, struct error *err)
{
    return migrations_check_file(path, &store_migrations, err) || error_wrap(err, "database %s", path);
}

struct reader *reader_open(const char *path, const struct reader_limits *limits, struct error *err)
{
    struct reader *reader = calloc(1, sizeof *reader + strlen(path) + 1);

    if (!reader) {
        error_set(err, ERROR_SYSTEM, "out of memory");
        return NULL;
    }
    memcpy(reader->path, path, strlen(path) + 1);
    reader->limits = *limits;
    if (connect_reader(reader, err))
        return reader;
    error_wrap(err, "database %s", path);
    reader_close(reader);
    return NULL;
}

void reader_close(struct reader *reader)
{
    if (!reader)
        return;
    db_close(&reader->db);
    free(reader);
}

bool reader_catalog(struct reader *reader, struct time_range range, struct profile *catalog, struct error *err)
{
    sqlite3_stmt *row =
        DB_QUERY(&reader->db, sql_read_catalog, TIME(":from_time", range.from_ms), TIME(":to_time", range.to_ms));

    while (db_step(&reader->db, row)) {
        struct series series = series_row_read(row, catalog);
        bool needs_no_period = sqlite3_column_type(row, 11) == SQLITE_NULL;
        profile_add_window(catalog, &(struct window){.series = profile_intern_series(catalog, &series),
                                                     .start_ms = db_time_ms(row, 8),
                                                     .end_ms = db_time_ms(row, 9),
                                                     .idle = sqlite3_column_int(row, 10),
                                                     .period_ns = needs_no_period ? 1 : sqlite3_column_int64(row, 11)});
    }
    return check(reader, err) && arena_check(catalog->arena, err);
}

struct chosen_series {
    int64_t id;
    struct series series;
};

struct scan {
    struct database *db;
    struct arena arena;
    struct profile chosen; /* Only its series are used. */
    TABLE(struct chosen_series) by_id;

    int64_t segment_id;
    struct arena part_arena;
    struct profile part;
    struct tree_size stored;
};

/* Returns their ids as a JSON array. */
static const char *choose_series(struct scan *scan, const struct series_filter *filter)
{
    byte_array ids = {0};

    byte_array_append(&scan->arena, &ids, "[0", 2);
    for (sqlite3_stmt *row = DB_QUERY(scan->db, sql_read_series, TEXT(":event", filter->event));
         db_step(scan->db, row);) {
        struct chosen_series found = {sqlite3_column_int64(row, 0), series_row_read(row, &scan->chosen)};
        if (!filter->includes(filter, &scan->chosen, &found.series))
            continue;
        uint32_t index = table_intern(&scan->arena, &scan->by_id, &found.id);
        if (index != NO_ID)
            scan->by_id.items[index] = found;
        char id[32];
        byte_array_append(&scan->arena, &ids, id, (size_t)snprintf(id, sizeof id, ",%" PRId64, found.id));
    }
    byte_array_append(&scan->arena, &ids, "]", 2);
    return scan->arena.failure ? "[]" : (const char *)ids.items;
}

static bool begin_segment(struct scan *scan, int64_t segment_id, struct error *err)
{
    arena_release(&scan->part_arena);
    if (!profile_init(&scan->part, &scan->part_arena, NULL, err))
        return false;
    scan->segment_id = segment_id;
    tree_rows_load(scan->db, segment_id, &scan->part.tree);
    scan->stored = tree_size_of(&scan->part.tree);
    return arena_check(&scan->part_arena, err);
}

static void read_window(struct scan *scan, sqlite3_stmt *row)
{
    struct profile *part = &scan->part;
    int64_t series_id = sqlite3_column_int64(row, 2);
    uint32_t chosen = table_find(&scan->by_id, &series_id);

    if (chosen != NO_ID)
        window_rows_load(scan->db, row, profile_copy_series(part, &scan->chosen, scan->by_id.items[chosen].series),
                         scan->stored, part);
}

static bool hand_over(struct scan *scan, struct consumer *consumer, struct error *err)
{
    if (!scan->part.windows.count || scan->db->failed)
        return true;
    bool ok = arena_check(&scan->part_arena, err) && consumer->take(consumer, &scan->part, err);
    scan->part.windows.count = scan->part.samples.count = 0;
    return ok;
}

static bool read_windows(struct scan *scan, struct time_range range, const char *series_ids, struct consumer *consumer,
                         struct error *err)
{
    sqlite3_stmt *row = DB_QUERY(scan->db, sql_read_windows, TIME(":from_time", range.from_ms),
                                 TIME(":to_time", range.to_ms), TEXT(":series_ids", series_ids));

    while (db_step(scan->db, row)) {
        int64_t segment_id = sqlite3_column_int64(row, 1);
        bool is_new_segment = segment_id != scan->segment_id || !scan->part.arena;
        if ((is_new_segment || scan->part.samples.count >= PART_MAX_SAMPLES) && !hand_over(scan, consumer, err))
            return false;
        if (is_new_segment && !begin_segment(scan, segment_id, err))
            return false;
        read_window(scan, row);
    }
    return hand_over(scan, consumer, err) && arena_check(&scan->part_arena, err);
}

bool reader_read(struct reader *reader, struct time_range range, const struct series_filter *filter,
                 struct consumer *consumer, struct error *err)
{
    struct scan scan = {.db = &reader->db, .part_arena.limit_bytes = reader->limits.memory_bytes};
    bool ok = profile_init(&scan.chosen, &scan.arena, NULL, err) &&
              read_windows(&scan, range, choose_series(&scan, filter), consumer, err) && arena_check(&scan.arena, err);

    ok &= check(reader, err);
    arena_release(&scan.part_arena);
    arena_release(&scan.arena);
    return ok;
}

bool reader_targets(struct reader *reader, struct arena *arena, target_status_array *targets, struct error *err)
{
    *targets = health_read_targets(&reader->db, arena);
    return check(reader, err) && arena_check(arena, err);
}

bool reader_gaps(struct reader *reader, struct time_range range, size_t limit, struct arena *arena, gap_array *gaps,
                 struct error *err)
{
    sqlite3_stmt *row = DB_QUERY(&reader->db, sql_read_gaps, TIME(":from_time", range.from_ms),
                                 TIME(":to_time", range.to_ms), INTEGER(":limit", limit));

    *gaps = (gap_array){0};
    while (db_step(&reader->db, row))
        array_add(arena, gaps,
                  (struct gap){.start_ms = db_time_ms(row, 0),
                               .end_ms = db_time_ms(row, 1),
                               .service = db_copy_text(row, 2, arena),
                               .instance = db_copy_text(row, 3, arena),
                               .event = db_copy_text(row, 4, arena),
                               .reason = db_copy_text(row, 5, arena),
                               .count = sqlite3_column_int64(row, 6),
                               .detail = db_copy_text(row, 7, arena)});
    return check(reader, err) && arena_check(arena, err);
}
