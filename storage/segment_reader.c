#include "storage/segment_reader.h"

#include "storage/packed_rows.h"
#include "storage/sql.h"
#include "storage/window_rows.h"

struct known_series {
    int64_t row_id;
    uint32_t id; /* In the profile; NO_ID if it is not wanted. */
};

struct plain_read {
    struct database *db;
    const struct segment_request *request;
    struct profile *profile;
    TABLE(struct known_series) series;
};

struct sealed_read {
    struct database *db;
    int64_t id;
};

struct segment_entry segment_entry_of(sqlite3_stmt *row, struct arena *arena)
{
    return (struct segment_entry){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                                  strcmp(db_text(row, 2), "sealed") == 0, arena_printf(arena, "%s", db_text(row, 3))};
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

static uint32_t find_series(struct plain_read *read, int64_t row_id)
{
    size_t known = read->series.count;
    uint32_t index = table_intern(read->profile->arena, &read->series, &row_id);

    if (index != known)
        return index == NO_ID ? NO_ID : read->series.items[index].id;

    sqlite3_stmt *row = DB_QUERY(read->db, sql_read_series, INTEGER(":id", row_id));
    uint32_t id = NO_ID;
    if (db_step(read->db, row)) {
        struct series series = series_row_read(row, read->profile);
        if (request_takes_series(read->request, read->profile, &series))
            id = profile_intern_series(read->profile, &series);
    } else {
        db_fail_damaged(read->db, "a window refers to a series that is missing");
    }
    return read->series.items[index].id = id;
}

/* The tree must be the first to add strings, so that its ids are those of the rows. */
static bool load_tree_if_needed(struct plain_read *read, int64_t id, struct error *err)
{
    struct profile *profile = read->profile;
    bool is_needed = read->request->depth == READ_FRAMES;
    sqlite3_stmt *row =
        read->request->depth >= READ_TOTALS
            ? NULL
            : DB_QUERY(read->db, sql_read_windows, INTEGER(":segment_id", id),
                       TIME(":from_time", read->request->range.from_ms), TIME(":to_time", read->request->range.to_ms));

    while (!is_needed && db_step(read->db, row))
        is_needed = find_series(read, sqlite3_column_int64(row, 1)) != NO_ID;
    if (!is_needed)
        return true;
    *read = (struct plain_read){read->db, read->request, profile};
    if (!profile_init(profile, profile->arena, NULL, err))
        return false;
    tree_rows_load(read->db, id, &profile->tree, TREE_TEXTS_ONLY);
    packed_tree_load(read->db, id, &profile->tree, read->request->depth != READ_FRAMES);
    return arena_check(profile->arena, err);
}

static bool read_plain(struct plain_read *read, int64_t id, struct error *err)
{
    const struct segment_request *request = read->request;

    if (!load_tree_if_needed(read, id, err) || request->depth == READ_FRAMES)
        return arena_check(read->profile->arena, err);

    struct tree_size stored = tree_size_of(&read->profile->tree);
    sqlite3_stmt *row = DB_QUERY(read->db, sql_read_windows, INTEGER(":segment_id", id),
                                 TIME(":from_time", request->range.from_ms), TIME(":to_time", request->range.to_ms));
    while (!read->profile->arena->failure && db_step(read->db, row))
        window_rows_load(read->db, row, find_series(read, sqlite3_column_int64(row, 1)),
                         request->depth != READ_TOTALS ? &stored : NULL, read->profile);
    return arena_check(read->profile->arena, err);
}

static struct bytes fetch_part(struct database *db, const char *sql, int64_t id)
{
    sqlite3_stmt *row = DB_QUERY(db, sql, INTEGER(":id", id));
    const uint8_t *data = db_step(db, row) ? sqlite3_column_blob(row, 0) : NULL;

    return (struct bytes){data, data ? (size_t)sqlite3_column_bytes(row, 0) : 0};
}

static struct bytes fetch_body(void *context)
{
    const struct sealed_read *read = context;

    return fetch_part(read->db, sql_read_block_body, read->id);
}

static bool name_if_damaged(const struct segment_entry *segment, bool ok, struct error *err)
{
    if (!ok && err->kind == ERROR_DAMAGE)
        error_wrap(err, "segment %lld of service %s, %s, is damaged", (long long)segment->id, segment->service,
                   time_range_label(
                       (struct time_range){segment->hour_end * SECOND_MS - HOUR_MS, segment->hour_end * SECOND_MS})
                       .text);
    return ok;
}

/* What the database says comes first: a part that could not be fetched also looks damaged. */
static bool conclude(struct database *db, const struct segment_entry *segment, bool ok, struct error *err)
{
    return name_if_damaged(segment, db_check(db, err) && ok, err);
}

bool segment_read(struct database *db, const struct segment_entry *segment, const struct segment_request *request,
                  struct arena *arena, struct profile *profile, struct error *err)
{
    if (!profile_init(profile, arena, NULL, err))
        return false;

    bool ok = segment->is_sealed ? block_decode(fetch_part(db, sql_read_block_head, segment->id), fetch_body,
                                                &(struct sealed_read){db, segment->id}, request, profile, err)
                                 : read_plain(&(struct plain_read){db, request, profile}, segment->id, err);
    return conclude(db, segment, ok, err);
}

bool segment_check(struct database *db, const struct segment_entry *segment, struct error *err)
{
    struct block block = {.head = fetch_part(db, sql_read_block_head, segment->id)};

    block.body = fetch_part(db, sql_read_block_body, segment->id);
    return conclude(db, segment, block_check(&block, err), err);
}

bool segment_fetch(struct database *db, const struct segment_entry *segment, struct arena *arena, struct block *block,
                   struct error *err)
{
    struct bytes *parts[] = {&block->head, &block->body};

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        *parts[i] = fetch_part(db, i ? sql_read_block_body : sql_read_block_head, segment->id);
        parts[i]->data = (const uint8_t *)arena_copy(arena, *parts[i]);
    }
    return conclude(db, segment, arena_check(arena, err), err);
}

static struct bytes body_of(void *block)
{
    return ((struct block *)block)->body;
}

bool segment_decode(const struct segment_entry *segment, struct block *block, const struct segment_request *request,
                    struct arena *arena, struct profile *profile, struct error *err)
{
    return profile_init(profile, arena, NULL, err) &&
           name_if_damaged(segment, block_decode(block->head, body_of, block, request, profile, err), err);
}
