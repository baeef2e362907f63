/* storage/salvage.c: builds PATH.salvage from the store's file, and renames it to PATH.
 *
 * The small tables are copied row by row. A scan stops at a damaged page, so the table is then read from its other end
 * too, and the rows in between are rebuilt from an index where that prevents a larger loss. A segment is copied whole
 * or not at all, and keeps its id, so that forwarding goes on where it was. Summaries are made anew from the blocks. */
#include "storage/salvage.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/log.h"
#include "storage/format_1.h"
#include "storage/hour_summary.h"
#include "storage/internal.h"
#include "storage/rewriting.h"
#include "storage/sql.h"
#include "storage/watermarks.h"

/* Most bad pages cost a few segments or none. If more are lost, the old file is worth its space to whoever tries other
 * tools on it. */
#define SMALL_LOSS_SEGMENTS 8

/* Every table is either here, or holds the contents of segments. */
static const struct table {
    const char *name, *columns;
    const char *from_index; /* This statement may stand in for rows that cannot be read. */
    bool has_no_rowid;
    const char *added_columns; /* Format 2 has these too. If the table has no others, format 1 lacks it. */
} tables[] = {
    {"sqlite_sequence", "name, seq"},
    {"_series", "id, service, instance, labels, event, kind, unit, has_counts", sql_series_from_index},
    {"_segment", "id, service, hour_end, state, window_count, unnamed_since_ms, retry_ms", sql_segments_from_index},
    {"_chunk",
     "service, start_ns, start_ticks, end_ns, bytes, hash, finished, from_jdk, carry, source, path, offset, end_time",
     sql_chunks_from_index},
    {"_content", "service, hash, kind, end_time, path, modified_ms", sql_contents_from_index},
    {"_recent_push", "", .added_columns = "id, hash, received_ms"},
    {"_destination", "id, name, is_configured", sql_destinations_from_index},
    {"_unsent", "id, destination_id, segment_id, hour_end, first_window, first_sample",
     .added_columns = ", end_window"},
    {"_gap", "id, start_time, end_time, service, instance, event, reason, count, detail, subject"},
    {"_policy", "retention_ms, max_size_bytes, seal_after_ms, memory_limit_bytes", .added_columns = ", thin"},
    {"_clock", "", .added_columns = "trusted_ms"},
    {"_target", "service, instance, source, state, last_success, last_error", .has_no_rowid = true},
    {"_admitted_value", "hour_end, service, instance, key, value", .has_no_rowid = true},
};
static const struct table *const series_table = &tables[1];

struct salvage {
    struct store *old, *new;
    struct arena arena; /* It holds the text of statements, so it must outlive both connections. */
    const char *path, *new_path;
    bool is_format_1;

    const char *lost_tables; /* This names the tables that have lost rows, each after a space. */
    bool is_list_lost;       /* Not even the list of segments is whole, so the loss is unknown. */
    bool has_lost_gaps, has_lost_chunks;
    int64_t segment_id;            /* The segments up to this one have been dealt with. */
    size_t kept_count, lost_count; /* These count segments. */
};

/* Returns whether `err`, a failure to read the old file, comes from its contents, so that no other try would work. */
static bool is_loss(const struct salvage *salvage, const struct error *err)
{
    int code = salvage->old->db.code; /* A table that the schema has lost gives SQLITE_ERROR. */

    return err->kind == ERROR_DAMAGE || (err->kind == ERROR_SYSTEM && (code == SQLITE_ERROR || code == SQLITE_NOTADB));
}

/* Inserts the rows that `select` gives in `from` into `table` of `to`, except those that are there already. */
static void copy_rows(struct database *from, const char *select, struct database *to, const struct table *table,
                      struct arena *arena)
{
    sqlite3_stmt *row = db_start(from, select, NULL);
    const char *values = "?";

    for (int i = 1; row && i < sqlite3_column_count(row); i++)
        values = arena_printf(arena, "%s, ?", values);
    const char *insert = arena_printf(arena, "INSERT OR IGNORE INTO %s (%s%s) VALUES (%s)", table->name,
                                      table->has_no_rowid ? "" : "rowid, ", table->columns, values);
    while (db_check_arena(to, arena) && db_step(from, row)) {
        sqlite3_stmt *statement = db_start(to, insert, NULL);
        for (int i = 0; statement && i < sqlite3_column_count(row); i++)
            if (sqlite3_bind_value(statement, i + 1, sqlite3_column_value(row, i)) != SQLITE_OK)
                db_fail(to);
        db_step(to, statement);
    }
}

static const char *select_all(const struct table *table, bool backwards, struct arena *arena)
{
    return arena_printf(arena, "SELECT %s%s FROM main.%s NOT INDEXED ORDER BY 1 %s",
                        table->has_no_rowid ? "" : "rowid, ", table->columns, table->name, backwards ? "DESC" : "");
}

static bool copy_table(struct salvage *salvage, const struct table *table, struct error *err)
{
    struct database *from = &salvage->old->db, *to = task_db(salvage->new);
    const char *selects[] = {select_all(table, false, &salvage->arena), select_all(table, true, &salvage->arena),
                             table->from_index};

    for (size_t i = 0; i < COUNT_OF(selects) && selects[i]; i++) {
        copy_rows(from, selects[i], to, table, &salvage->arena);
        if (db_check(from, err))
            return true;
        if (!is_loss(salvage, err))
            return false;
    }
    salvage->lost_tables = arena_printf(&salvage->arena, "%s %s", salvage->lost_tables, table->name);
    salvage->is_list_lost |= strcmp(table->name, "_segment") == 0;
    salvage->has_lost_chunks |= strcmp(table->name, "_chunk") == 0;
    if (strcmp(table->name, "_gap") != 0)
        return true;
    salvage->has_lost_gaps = true;
    salvage->has_lost_chunks |= has_noted_lost_chunks(from); /* The note of an earlier salvage is a gap. */
    return db_check(from, err) || is_loss(salvage, err);
}

/* Every plain segment needs the series, so they are read from the repaired copy from now on. */
static bool shadow_series(struct salvage *salvage, struct error *err)
{
    struct database *old = &salvage->old->db;

    db_execute(old, sql_shadow_series);
    copy_rows(task_db(salvage->new), select_all(series_table, false, &salvage->arena), old, series_table,
              &salvage->arena);
    return db_check(old, err) || is_loss(salvage, err);
}

static bool copy_tables(struct store *store, void *context, struct error *err)
{
    struct salvage *salvage = context;

    for (const struct table *table = tables; table < tables + COUNT_OF(tables); table++) {
        struct table in_file = *table; /* The file may have been too damaged to be migrated. */
        if (table->added_columns && !salvage->is_format_1)
            in_file.columns = arena_printf(&salvage->arena, "%s%s", table->columns, table->added_columns);
        if (*in_file.columns && !copy_table(salvage, &in_file, err))
            return false;
        if (table != series_table)
            continue;
        if (!shadow_series(salvage, err))
            return false;
        /* All the rest is read in one transaction. That could not begin earlier, because a transaction that has met
         * damage can no longer write, not even to a temporary table. */
        sqlite3_exec(salvage->old->db.connection, "BEGIN", NULL, NULL, NULL);
    }
    db_run(task_db(store), "DELETE FROM _segment WHERE state = 'summary'", NULL);
    return true;
}

/* A segment on its way from the old file to the new. */
struct copied_segment {
    struct segment_entry entry;
    struct arena arena;
    struct profile profile; /* A plain segment is read into this, and a block into the next two. */
    struct new_block made;
    struct hour_summary summary;
};

/* Whether a segment is thinned is read from its block, because a _segment row that was rebuilt from an index lacks
 * that. Its weight stays 0, which costs at most a merge that sealing then gives up. */
static bool read_block(struct database *db, struct copied_segment *copied, struct error *err)
{
    struct segment_entry *segment = &copied->entry;

    if (!segment_read(db, segment, &(struct segment_request){READ_TOTALS, TIME_RANGE_ALL}, &copied->arena,
                      &copied->profile, err))
        return false;
    segment->is_thinned = profile_is_thinned(&copied->profile);
    copied->made =
        (struct new_block){.window_count = copied->profile.windows.count, .first_hour_end = segment->hour_end};
    /* The frames come with all the strings of the block, and so with its ids. */
    if (!segment_read(db, segment, &(struct segment_request){READ_FRAMES, TIME_RANGE_ALL}, &copied->arena,
                      &copied->profile, err))
        return false;
    copied->made.ids = id_index_make(&copied->profile.tree.strings, 0, &copied->arena);
    return segment_fetch(db, segment, &copied->arena, &copied->made.block, err) &&
           hour_summary_add_block(&copied->summary, segment, &copied->made.block, 1, err);
}

/* Reads all of a segment from the old file. `window_count` is how many windows it should have, or 0. */
static bool read_segment(struct database *db, struct copied_segment *copied, int64_t window_count, struct error *err)
{
    const struct segment_entry *segment = &copied->entry;

    if (segment->is_sealed)
        return read_block(db, copied, err);
    return segment_read(db, segment, SEGMENT_WHOLE, &copied->arena, &copied->profile, err) &&
           ((int64_t)copied->profile.windows.count >= MAX(window_count, 1) ||
            error_set(err, ERROR_DAMAGE, "segment %lld of service %s has lost windows", (long long)segment->id,
                      segment->service));
}

static bool write_segment(struct store *store, struct copied_segment *copied, struct error *err)
{
    if (copied->entry.is_sealed)
        return store_put_block(store, &copied->entry, &copied->made, &copied->summary, err);
    segment_close(&store->segments, task_db(store), copied->entry.id);
    segment_rows_save(task_db(store), copied->entry.id, &copied->profile);
    return arena_check(&copied->arena, err);
}

/* Copies the contents of the segment after `segment_id`, and sets that to its id, or to 0 if there is none. */
static bool copy_next_segment(struct store *store, void *context, struct error *err)
{
    struct salvage *salvage = context;
    struct database *db = task_db(store);
    struct copied_segment copied = {0};
    sqlite3_stmt *row = DB_QUERY(db,
                                 "SELECT id, hour_end, state, service, window_count FROM _segment "
                                 "WHERE id > :after AND state != 'summary' ORDER BY id LIMIT 1",
                                 INTEGER(":after", salvage->segment_id));
    bool ok = true;

    salvage->segment_id = 0;
    if (!db_step(db, row))
        return true;
    copied.entry = segment_entry_of(row, &copied.arena);
    salvage->segment_id = copied.entry.id;
    if (read_segment(&salvage->old->db, &copied, sqlite3_column_int64(row, 4), err)) {
        ok = write_segment(store, &copied, err);
        salvage->kept_count++;
    } else if ((ok = is_loss(salvage, err))) {
        store_record_damage(store, &copied.entry, err);
        log_warning("database %s: %s", salvage->old->name, err->message);
        DB_RUN(db, "DELETE FROM _segment WHERE id = :id", INTEGER(":id", copied.entry.id));
        salvage->lost_count++;
    }
    hour_summary_release(&copied.summary);
    arena_release(&copied.arena);
    return ok;
}

static const char *describe_outcome(struct salvage *salvage)
{
    return arena_printf(&salvage->arena,
                        "the database was damaged, and has been salvaged: %zu segment%s kept, %zu lost%s%s",
                        salvage->kept_count, salvage->kept_count == 1 ? "" : "s", salvage->lost_count,
                        *salvage->lost_tables ? "; rows are lost from" : "", salvage->lost_tables);
}

/* The outcome's gap ends now, because those of the lost segments go when older hours are deleted. It reaches back over
 * the time in which losses may no longer have a gap of their own. */
static int64_t outcome_gap_start_ms(const struct salvage *salvage, struct database *db)
{
    if (salvage->is_list_lost)
        return 0;
    if (!salvage->has_lost_gaps)
        return time_now_ms();
    return DB_INTEGER(db, "SELECT 1000 * min(coalesce(min(hour_end) - 3600, :now), :now) FROM _segment",
                      TIME(":now", time_now_ms()));
}

static bool record_outcome(struct store *store, void *context, struct error *err)
{
    struct salvage *salvage = context;

    db_run(task_db(store), "DELETE FROM _unsent WHERE segment_id NOT IN (SELECT id FROM _segment)", NULL);
    if (salvage->has_lost_chunks)
        store_note_lost_chunks(store);
    store_add_gap(store, &(struct gap){.start_ms = outcome_gap_start_ms(salvage, task_db(store)),
                                       .end_ms = time_now_ms(),
                                       .service = GAP_ALL_SERVICES,
                                       .instance = "",
                                       .reason = GAP_DATABASE_DAMAGED,
                                       .count = 1,
                                       .detail = describe_outcome(salvage)});
    return arena_check(&salvage->arena, err);
}

static bool run_in_new_file(struct salvage *salvage, bool (*run)(struct store *store, void *context, struct error *err),
                            struct error *err)
{
    struct store_task task = {run, salvage, .err = err};

    if (salvage->old->is_stopping)
        return error_set(err, ERROR_SYSTEM, "the daemon is stopping");
    store_run(salvage->new, &task);
    return task.ok;
}

/* Leaves a complete and closed database at `new_path`, and adds the gaps in it to `gap_counts`. */
static bool build_new_file(struct salvage *salvage, size_t *gap_counts, struct error *err)
{
    salvage->new = store_open(salvage->new_path, 0, err);
    if (!salvage->new)
        return false;

    bool ok = run_in_new_file(salvage, copy_tables, err);
    do
        ok = ok && run_in_new_file(salvage, copy_next_segment, err);
    while (ok && salvage->segment_id);
    ok = ok && run_in_new_file(salvage, record_outcome, err);
    for (size_t i = 0; i < GAP_REASON_COUNT; i++)
        gap_counts[i] = salvage->new->gap_counts[i];

    bool is_whole = store_close(salvage->new);
    return ok && (is_whole || error_set(err, ERROR_SYSTEM, "%s cannot be completed", salvage->new_path));
}

static void sync_folder_of(const char *path, struct arena *arena)
{
    char *copy = (char *)arena_copy(arena, bytes_of(path));
    int folder = copy ? open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

/* Puts the new file in the old one's place. The old log must be gone by then, or SQLite would apply it to the new file.
 * It is written back first, so that a kill between the two steps loses nothing. */
static bool swap_files(struct salvage *salvage, const char *kept_path, struct error *err)
{
    const struct stat *old = &salvage->old->replacement.known.main;
    struct error ignored;

    sqlite3_exec(salvage->old->db.connection, "ROLLBACK", NULL, NULL, NULL);
    wal_checkpoint(salvage->old, &ignored);
    (void)!chown(salvage->new_path, old->st_uid, old->st_gid); /* Only root can give a file away, or needs to. */
    if (chmod(salvage->new_path, old->st_mode & ALLPERMS) != 0)
        return error_errno(err, "set the mode of the new file");
    if (kept_path && link(salvage->path, kept_path) != 0)
        return error_errno(err, "keep the old file");
    replacement_delete_side_files(salvage->old);
    sync_folder_of(salvage->path, &salvage->arena);
    if (rename(salvage->new_path, salvage->path) != 0)
        return error_errno(err, "rename the new file");
    sync_folder_of(salvage->path, &salvage->arena);
    return true;
}

/* Makes the old file readable even if its schema is damaged or it is too short, and keeps other stores from it. */
static bool prepare_old_file(struct store *store, struct error *err)
{
    uint8_t bytes[DATABASE_HEADER_BYTES] = {0};

    if (!store->db.connection && !store_open_file(store, err))
        return false;

    sqlite3_file *file = store_main_file(store);
    file->pMethods->xRead(file, bytes, sizeof bytes, 0);
    struct database_header header = database_header_of(bytes);
    if (header.is_sqlite &&
        (header.application_id != STORE_APPLICATION_ID || header.format_version > store_migrations.count))
        return error_set(err, ERROR_SYSTEM, "it is not a database of this version of Stackwell");
    sqlite3_db_config(store->db.connection, SQLITE_DBCONFIG_WRITABLE_SCHEMA, true, NULL);
    sqlite3_exec(store->db.connection, "PRAGMA schema_version", NULL, NULL, NULL); /* A read opens the log. */
    return wal_take_turn(store, err) && replacement_check(store, err) &&
           (store->db.connection || error_set(err, ERROR_SYSTEM, "it has been replaced"));
}

static bool salvage_file(struct salvage *salvage, bool keeps_original, struct error *err)
{
    struct store *store = salvage->old;
    struct arena *arena = &salvage->arena;
    size_t gap_counts[GAP_REASON_COUNT];

    if (!prepare_old_file(store, err))
        return false;
    salvage->is_format_1 = format_1_is_whole_file(&store->db);
    db_check(&store->db, &(struct error){0}); /* If not even that can be read, the tables will fail too. */
    salvage->path = arena_printf(arena, "%s", sqlite3_db_filename(store->db.connection, "main"));
    salvage->new_path = arena_printf(arena, "%s.salvage", salvage->path);
    const char *kept_path =
        arena_printf(arena, "%s.damaged-%lld", salvage->path, (long long)(time_now_ms() / SECOND_MS));
    if (!arena_check(arena, err))
        return false;

    database_delete_files(salvage->new_path);
    bool ok = build_new_file(salvage, gap_counts, err);
    keeps_original |= salvage->is_list_lost || salvage->lost_count > SMALL_LOSS_SEGMENTS;
    ok = ok && swap_files(salvage, keeps_original ? kept_path : NULL, err);
    database_delete_files(salvage->new_path);
    if (!ok)
        return false;
    for (size_t i = 0; i < GAP_REASON_COUNT; i++)
        store->gap_counts[i] += gap_counts[i];
    store->is_damaged = false;
    store->replacement.known = (struct known_files){0}; /* The new file must not count as a replacement. */
    store->replacement_count += *salvage->lost_tables != '\0';
    log_warning("database %s: %s%s%s", store->name, describe_outcome(salvage),
                keeps_original ? "; the old file is " : "", keeps_original ? kept_path : "");
    return true;
}

static bool check_free_space(const char *path, struct error *err)
{
    int64_t needed_bytes = database_file_bytes(path);
    struct statvfs disk;

    if (statvfs(path, &disk) != 0)
        return error_errno(err, "find the free space");
    int64_t free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
    return free_bytes >= needed_bytes ||
           error_set(err, ERROR_SYSTEM, "that takes %s of free space, and there is only %s",
                     size_label(needed_bytes).text, size_label(free_bytes).text);
}

bool salvage_database(struct writer *writer, bool keeps_original, struct error *err)
{
    struct store *store = writer->store;
    struct salvage salvage = {store, .lost_tables = ""};
    struct error reason;
    bool ok = check_free_space(store->name, err);

    assert(store->is_exclusive);
    if (ok) {
        error_set(&reason, ERROR_SYSTEM, "database %s: it is damaged, and is being salvaged", store->name);
        writer_pause(writer, &reason);
        store_report_state(store, false, false, &reason);
        ok = salvage_file(&salvage, keeps_original, err);
        store_disconnect(store);
        writer_resume(writer);
    }
    arena_release(&salvage.arena);
    return ok || error_wrap(err, "database %s: it cannot be salvaged", store->name);
}
