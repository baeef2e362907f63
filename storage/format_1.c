/* storage/format_1.c: reads the rows that the views of format 1 read. That format also had a packed copy of them, which
 * is ignored. */
#include "storage/format_1.h"

#include "storage/sql.h"

bool format_1_is_whole_file(struct database *db)
{
    return db_integer(db, "SELECT user_version FROM pragma_user_version", NULL) == 1;
}

bool format_1_has_tables(struct database *db)
{
    return db_integer(db, "SELECT 1 FROM sqlite_schema WHERE name = '_packed_samples'", NULL);
}

int64_t format_1_unconverted_count(struct database *db)
{
    return format_1_has_tables(db) ? db_integer(db, "SELECT count(*) FROM _unconverted", NULL) : 0;
}

bool format_1_has_segment(struct database *db, int64_t segment_id)
{
    return format_1_has_tables(db) &&
           (format_1_is_whole_file(db) ||
            DB_INTEGER(db, "SELECT 1 FROM _unconverted WHERE segment_id = :id", INTEGER(":id", segment_id)));
}

sqlite3_stmt *format_1_query_nodes(struct database *db, int64_t segment_id)
{
    return DB_QUERY(db, "SELECT id, parent, frame FROM _node WHERE segment_id = :id ORDER BY id",
                    INTEGER(":id", segment_id));
}

bool format_1_next_node(struct database *db, sqlite3_stmt *query, struct run *run)
{
    if (!db_step(db, query))
        return false;
    run->first = (uint32_t)sqlite3_column_int64(query, 0);
    run->parent = (uint32_t)sqlite3_column_int64(query, 1);
    run->frames[0] = (uint32_t)sqlite3_column_int64(query, 2);
    run->count = 1;
    return true;
}

void format_1_read_samples(struct database *db, sqlite3_stmt *row, stored_sample_array *samples, struct arena *arena)
{
    samples->count = 0;
    while (db_step(db, row))
        array_add(arena, samples,
                  (struct stored_sample){.thread = (uint32_t)sqlite3_column_int64(row, 0),
                                         .node = (uint32_t)sqlite3_column_int64(row, 1),
                                         .count = db_wide_integer(row, 2),
                                         .value = db_wide_integer(row, 3)});
}

void format_1_load_samples(struct database *db, int64_t window_id, stored_sample_array *samples, struct arena *arena)
{
    sqlite3_stmt *row = DB_QUERY(db, "SELECT thread, node, samples, value FROM _sample WHERE window_id = :id",
                                 INTEGER(":id", window_id));

    format_1_read_samples(db, row, samples, arena);
}

void format_1_delete_segment(struct database *db, int64_t segment_id)
{
    static const char *const statements[] = {
        "DELETE FROM _packed_samples WHERE window_id IN (SELECT id FROM _window WHERE segment_id = :segment_id)",
        "DELETE FROM _packed_tree WHERE segment_id = :segment_id",
        "DELETE FROM _sample WHERE window_id IN (SELECT id FROM _window WHERE segment_id = :segment_id)",
        "DELETE FROM _node WHERE segment_id = :segment_id",
        "DELETE FROM _frame WHERE segment_id = :segment_id",
        "DELETE FROM _string WHERE segment_id = :segment_id",
        "DELETE FROM _unconverted WHERE segment_id = :segment_id",
    };

    for (size_t i = 0; i < COUNT_OF(statements); i++)
        DB_RUN(db, statements[i], INTEGER(":segment_id", segment_id));
}

void format_1_drop_tables(struct database *db)
{
    db_execute(db, sql_drop_format_1);
    db_execute(db, sql_samples_view);
}

/* With a UNION in the view, SQLite assembles every stack, even for a query that needs none. So it has one only for as
 * long as it must. */
void format_1_replace_view(struct database *db)
{
    struct arena arena = {0};

    if (!db_integer(db, "SELECT 1 FROM _unconverted", NULL)) {
        format_1_drop_tables(db);
        return;
    }
    sqlite3_stmt *row = db_start(db, sql_find_view_of_format_1, NULL);
    const char *script =
        arena_printf(&arena, "DROP VIEW samples; %s%s", sql_samples_view, db_step(db, row) ? db_text(row, 0) : "");
    sqlite3_reset(row);
    db_check_arena(db, &arena);
    db_execute(db, script);
    arena_release(&arena);
}
