/* storage/extension/extension.c: the entry point of stackwell.so, the extension for sqlite3.
 *
 * The views `profiles`, `samples` and `metrics` can show only a summary of sealed hours. The extension adds temporary
 * virtual tables of the same names, which hide the views and show every window and stack of all tiers. This file has
 * SQLite's callbacks, and turns a query's constraints into the bounds of a scan (storage/extension/cursor.h). */
#include <math.h>

#include "storage/extension/cursor.h"
#include "storage/migrations.h"

SQLITE_EXTENSION_INIT1

#define ORIGIN_COLUMNS "start_time REAL, end_time REAL, at, service TEXT, instance TEXT, labels TEXT"
#define PROFILE_COLUMNS \
    ORIGIN_COLUMNS ", event TEXT, kind TEXT, samples, value, unit TEXT, period_ns INTEGER, value_ns, sealed"

static const struct {
    const char *name, *declaration;
} tables[TABLE_KIND_COUNT] = {
    [TABLE_PROFILES] = {"profiles", "CREATE TABLE x (" PROFILE_COLUMNS ")"},
    [TABLE_SAMPLES] = {"samples", "CREATE TABLE x (" PROFILE_COLUMNS ", thread TEXT, frame, stack, attributes)"},
    [TABLE_METRICS] = {"metrics", "CREATE TABLE x (" ORIGIN_COLUMNS ", name TEXT, value INTEGER, unit TEXT)"},
};

/* A metric's name is its event. `metrics` lacks the two columns after that, and the other tables lack none but the
 * last. */
static enum table_column column_of(enum table_kind table, int index)
{
    return (enum table_column)(table == TABLE_METRICS && index > COLUMN_EVENT ? index + COLUMN_VALUE - COLUMN_KIND
                                                                              : index);
}

/* A plan is a string with one of these letters for each constraint value that SQLite will pass to start_scan().
 * BOUND_END is an exact end time, and so bounds the range on both sides. */
enum { BOUND_FROM = 'f', BOUND_TO = 't', BOUND_END = 'e', BOUND_SERVICE = 's', BOUND_EVENT = 'v' };
#define PLAN_MAX_BOUNDS 16

struct table {
    sqlite3_vtab base;
    sqlite3 *connection;
    enum table_kind kind;
};

static int connect_table(sqlite3 *connection, void *unused, int count, const char *const *arguments, sqlite3_vtab **out,
                         char **message)
{
    enum table_kind kind = TABLE_PROFILES;

    /* SQLite's own three arguments come before the one in "USING stackwell(samples)". */
    for (enum table_kind other = 0; count > 3 && other < TABLE_KIND_COUNT; other++)
        if (strcmp(arguments[3], tables[other].name) == 0)
            kind = other;
    int code = sqlite3_declare_vtab(connection, tables[kind].declaration);
    struct table *table = code == SQLITE_OK ? sqlite3_malloc(sizeof *table) : NULL;

    if (!table)
        return code == SQLITE_OK ? SQLITE_NOMEM : code;
    *table = (struct table){.connection = connection, .kind = kind};
    *out = &table->base;
    return SQLITE_OK;
}

/* If xCreate and xConnect were the same function, SQLite would also offer the module as a table of its own name. */
static int create_table(sqlite3 *connection, void *unused, int count, const char *const *arguments, sqlite3_vtab **out,
                        char **message)
{
    return connect_table(connection, unused, count, arguments, out, message);
}

static int disconnect_table(sqlite3_vtab *table)
{
    sqlite3_free(table);
    return SQLITE_OK;
}

/* Returns the bound that a constraint gives, or 0 if it gives none. A window ends no earlier than it starts, so a lower
 * bound on its start is one on its end too. */
static char bound_of(sqlite3_index_info *info, int index)
{
    int column = info->aConstraint[index].iColumn, op = info->aConstraint[index].op;
    bool is_equal = op == SQLITE_INDEX_CONSTRAINT_EQ;

    if (column == COLUMN_END_TIME && (is_equal || op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE))
        return is_equal ? BOUND_END : BOUND_TO;
    if (column == COLUMN_END_TIME || column == COLUMN_START_TIME)
        return is_equal || op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE ? BOUND_FROM : 0;
    if (!is_equal || sqlite3_stricmp(sqlite3_vtab_collation(info, index), "BINARY") != 0)
        return 0;
    if (column == COLUMN_SERVICE)
        return BOUND_SERVICE;
    return column == COLUMN_EVENT ? BOUND_EVENT : 0;
}

/* SQLite still checks each row against the constraints, so a bound may be loose. The costs are arbitrary: they only
 * make SQLite prefer a plan with more bounds. */
static int choose_plan(sqlite3_vtab *table, sqlite3_index_info *info)
{
    char plan[PLAN_MAX_BOUNDS + 1] = "";
    int count = 0;

    info->estimatedCost = 1e12;
    for (int i = 0; i < info->nConstraint && count < PLAN_MAX_BOUNDS; i++) {
        plan[count] = (char)(info->aConstraint[i].usable ? bound_of(info, i) : 0);
        if (plan[count]) {
            info->aConstraintUsage[i].argvIndex = ++count;
            info->estimatedCost /= 4;
        }
    }
    info->idxStr = sqlite3_mprintf("%s", plan);
    info->needToFreeIdxStr = true;
    return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

/* A value of an unexpected type narrows nothing. */
static void apply_bound(struct cursor_bounds *bounds, char bound, sqlite3_value *value)
{
    if (bound == BOUND_SERVICE || bound == BOUND_EVENT) {
        if (sqlite3_value_type(value) == SQLITE_TEXT)
            *(bound == BOUND_SERVICE ? &bounds->service : &bounds->event) = (const char *)sqlite3_value_text(value);
        return;
    }
    int type = sqlite3_value_numeric_type(value);
    if (type != SQLITE_INTEGER && type != SQLITE_FLOAT)
        return;
    int64_t time_ms = llround(fmax(fmin(sqlite3_value_double(value) * 1000, TIME_MAX_MS), TIME_MIN_MS));
    if (bound != BOUND_TO)
        bounds->range.from_ms = MAX(bounds->range.from_ms, time_ms - 1); /* A range excludes its start. */
    if (bound != BOUND_FROM)
        bounds->range.to_ms = MIN(bounds->range.to_ms, time_ms);
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **out)
{
    const struct table *table = (struct table *)base;
    struct cursor *cursor = sqlite3_malloc(sizeof *cursor);

    if (!cursor)
        return SQLITE_NOMEM;
    *cursor = (struct cursor){.db.connection = table->connection, .table = table->kind};
    *out = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *cursor)
{
    cursor_release((struct cursor *)cursor);
    sqlite3_free(cursor);
    return SQLITE_OK;
}

static int result_of(sqlite3_vtab_cursor *cursor, bool ok, const struct error *err)
{
    if (ok)
        return SQLITE_OK;
    sqlite3_free(cursor->pVtab->zErrMsg);
    cursor->pVtab->zErrMsg = sqlite3_mprintf("stackwell: %s", err->message);
    return SQLITE_ERROR;
}

static int start_scan(sqlite3_vtab_cursor *cursor, int unused, const char *plan, int count, sqlite3_value **values)
{
    struct cursor_bounds bounds = {TIME_RANGE_ALL};
    struct error err;

    for (int i = 0; i < count; i++)
        apply_bound(&bounds, plan[i], values[i]);
    return result_of(cursor, cursor_start((struct cursor *)cursor, &bounds, &err), &err);
}

static int next_row(sqlite3_vtab_cursor *cursor)
{
    struct error err;

    return result_of(cursor, cursor_next((struct cursor *)cursor, &err), &err);
}

static int is_at_end(sqlite3_vtab_cursor *cursor)
{
    return !((struct cursor *)cursor)->segment_id;
}

static int read_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column)
{
    cursor_column((struct cursor *)cursor, column_of(((struct cursor *)cursor)->table, column), context);
    return SQLITE_OK;
}

static int read_row_id(sqlite3_vtab_cursor *cursor, sqlite3_int64 *id)
{
    *id = cursor_row_id((struct cursor *)cursor);
    return SQLITE_OK;
}

static const sqlite3_module module = {
    .xCreate = create_table,
    .xConnect = connect_table,
    .xBestIndex = choose_plan,
    .xDisconnect = disconnect_table,
    .xDestroy = disconnect_table,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = start_scan,
    .xNext = next_row,
    .xEof = is_at_end,
    .xColumn = read_column,
    .xRowid = read_row_id,
};

static bool check_format(struct database *db, struct error *err)
{
    int version;

    return migrations_version(db, &store_migrations, &version, err) &&
           (version > 0 || error_set(err, ERROR_INPUT, "open a database of this version of Stackwell first"));
}

__attribute__((visibility("default"))) int sqlite3_stackwell_init(sqlite3 *connection, char **message,
                                                                  const sqlite3_api_routines *routines);

/* SQLite derives this function's name from that of the file, stackwell.so. */
int sqlite3_stackwell_init(sqlite3 *connection, char **message, const sqlite3_api_routines *routines)
{
    struct database db = {.connection = connection};
    struct error err;

    SQLITE_EXTENSION_INIT2(routines)
    bool ok = check_format(&db, &err);
    if (ok && sqlite3_create_module(connection, "stackwell", &module, NULL) != SQLITE_OK)
        db_fail(&db);
    if (ok)
        db_execute(&db, "CREATE VIRTUAL TABLE IF NOT EXISTS temp.profiles USING stackwell(profiles); "
                        "CREATE VIRTUAL TABLE IF NOT EXISTS temp.samples USING stackwell(samples); "
                        "CREATE VIRTUAL TABLE IF NOT EXISTS temp.metrics USING stackwell(metrics)");
    ok = ok && db_check(&db, &err);
    db_release_statements(&db);
    if (ok)
        return SQLITE_OK;
    sqlite3_create_module(connection, "stackwell", NULL,
                          NULL); /* Unregister the module, as its code is about to be unloaded. */
    *message = sqlite3_mprintf("stackwell: %s", err.message);
    return SQLITE_ERROR;
}
