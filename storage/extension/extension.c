/* storage/extension/extension.c: the entry point of stackwell.so, the extension for sqlite3.
 *
 * The views `profiles`, `samples` and `metrics` can show only a summary of sealed hours. The extension adds temporary
 * virtual tables of the same names, which hide the views and show every window and stack of all tiers. It also adds
 * `functions`, `calls` and `frames`. This file has SQLite's callbacks, and turns a query's constraints into the bounds
 * of a scan (storage/extension/cursor.h). */
#include <math.h>

#include "core/text.h"
#include "storage/extension/cursor.h"
#include "storage/migrations.h"

SQLITE_EXTENSION_INIT1

/* A list of columns ends with one that has no declaration. */
struct column_type {
    const char *declaration;
    enum table_column column;
};

static const struct column_type origin_columns[] = {{"start_time REAL", COLUMN_START_TIME},
                                                    {"end_time REAL", COLUMN_END_TIME},
                                                    {"at", COLUMN_AT},
                                                    {"service TEXT", COLUMN_SERVICE},
                                                    {"instance TEXT", COLUMN_INSTANCE},
                                                    {"labels TEXT", COLUMN_LABELS},
                                                    {0}};
static const struct column_type profile_columns[] = {
    {"event TEXT", COLUMN_EVENT},  {"kind TEXT", COLUMN_KIND}, {"samples", COLUMN_SAMPLES},
    {"value", COLUMN_VALUE},       {"unit TEXT", COLUMN_UNIT}, {"period_ns INTEGER", COLUMN_PERIOD_NS},
    {"value_ns", COLUMN_VALUE_NS}, {"sealed", COLUMN_SEALED},  {0}};
static const struct column_type sample_columns[] = {{"thread TEXT", COLUMN_THREAD},
                                                    {"frame", COLUMN_FRAME},
                                                    {"stack", COLUMN_STACK},
                                                    {"attributes", COLUMN_ATTRIBUTES},
                                                    {0}};
static const struct column_type metric_columns[] = {
    {"name TEXT", COLUMN_EVENT}, {"value INTEGER", COLUMN_VALUE}, {"unit TEXT", COLUMN_UNIT}, {0}};
static const struct column_type function_columns[] = {{"event TEXT", COLUMN_EVENT},
                                                      {"kind TEXT", COLUMN_KIND},
                                                      {"unit TEXT", COLUMN_UNIT},
                                                      {"period_ns INTEGER", COLUMN_PERIOD_NS},
                                                      {"sealed", COLUMN_SEALED},
                                                      {"function TEXT", COLUMN_FUNCTION},
                                                      {"self", COLUMN_SELF},
                                                      {"cum", COLUMN_VALUE},
                                                      {"self_ns", COLUMN_SELF_NS},
                                                      {"cum_ns", COLUMN_VALUE_NS},
                                                      {"self_samples", COLUMN_SELF_SAMPLES},
                                                      {"cum_samples", COLUMN_SAMPLES},
                                                      {0}};
static const struct column_type call_columns[] = {
    {"caller TEXT", COLUMN_CALLER}, {"callee TEXT", COLUMN_FUNCTION}, {0}};
static const struct column_type frame_columns[] = {{"depth INTEGER", COLUMN_DEPTH},
                                                   {"function TEXT", COLUMN_FUNCTION},
                                                   {"file TEXT", COLUMN_FILE},
                                                   {"line INTEGER", COLUMN_LINE},
                                                   {"is_leaf INTEGER", COLUMN_IS_LEAF},
                                                   {"is_repeat INTEGER", COLUMN_IS_REPEAT},
                                                   {0}};

#define TABLE_MAX_LISTS 4
#define TABLE_MAX_COLUMNS 32

static const struct table_type {
    const char *name;
    const struct column_type *lists[TABLE_MAX_LISTS];
} tables[TABLE_KIND_COUNT] = {
    [TABLE_PROFILES] = {"profiles", {origin_columns, profile_columns}},
    [TABLE_SAMPLES] = {"samples", {origin_columns, profile_columns, sample_columns}},
    [TABLE_METRICS] = {"metrics", {origin_columns, metric_columns}},
    [TABLE_FUNCTIONS] = {"functions", {origin_columns, function_columns, sample_columns}},
    [TABLE_CALLS] = {"calls", {origin_columns, profile_columns, call_columns, sample_columns}},
    [TABLE_FRAMES] = {"frames", {origin_columns, profile_columns, frame_columns, sample_columns}},
};

/* A plan is a string with one of these letters for each constraint value that SQLite will pass to start_scan().
 * BOUND_END is an exact end time, and so bounds the range on both sides. */
enum {
    BOUND_FROM = 'f',
    BOUND_TO = 't',
    BOUND_END = 'e',
    BOUND_SERVICE = 's',
    BOUND_EVENT = 'v',
    BOUND_FUNCTION = 'n',
    BOUND_CALLER = 'c'
};
#define PLAN_MAX_BOUNDS 16

struct table {
    sqlite3_vtab base;
    sqlite3 *connection;
    enum table_kind kind;
    enum table_column columns[TABLE_MAX_COLUMNS];
    int column_count;
};

/* Fills in the table's columns, and tells SQLite of them. */
static int declare_table(struct table *table)
{
    const struct table_type *type = &tables[table->kind];
    char list[768] = "", statement[sizeof list + 32];

    for (size_t i = 0; i < TABLE_MAX_LISTS && type->lists[i]; i++) {
        for (const struct column_type *column = type->lists[i]; column->declaration; column++) {
            /* A stack would make each row of these very long, so `SELECT *` leaves it out. */
            bool is_hidden =
                table->kind >= TABLE_FUNCTIONS && (column->column == COLUMN_STACK || column->column == COLUMN_FRAME);
            text_join(list, sizeof list, ", ", column->declaration);
            text_join(list, sizeof list, "", is_hidden ? " HIDDEN" : "");
            table->columns[table->column_count++] = column->column;
        }
    }
    snprintf(statement, sizeof statement, "CREATE TABLE x (%s)", list);
    return sqlite3_declare_vtab(table->connection, statement);
}

static int connect_table(sqlite3 *connection, void *unused, int count, const char *const *arguments, sqlite3_vtab **out,
                         char **message)
{
    enum table_kind kind = TABLE_PROFILES;

    /* SQLite's own three arguments come before the one in "USING stackwell(samples)". */
    for (enum table_kind other = 0; count > 3 && other < TABLE_KIND_COUNT; other++)
        if (strcmp(arguments[3], tables[other].name) == 0)
            kind = other;
    struct table declared = {.connection = connection, .kind = kind};
    int code = declare_table(&declared);
    struct table *table = code == SQLITE_OK ? sqlite3_malloc(sizeof *table) : NULL;

    if (!table)
        return code == SQLITE_OK ? SQLITE_NOMEM : code;
    *table = declared;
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
static char bound_of(const struct table *table, sqlite3_index_info *info, int index)
{
    int op = info->aConstraint[index].op;
    bool is_equal = op == SQLITE_INDEX_CONSTRAINT_EQ;

    if (info->aConstraint[index].iColumn < 0) /* It is the row's id. */
        return 0;

    enum table_column column = table->columns[info->aConstraint[index].iColumn];
    if (column == COLUMN_END_TIME && (is_equal || op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE))
        return is_equal ? BOUND_END : BOUND_TO;
    if (column == COLUMN_END_TIME || column == COLUMN_START_TIME)
        return is_equal || op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE ? BOUND_FROM : 0;
    if (!is_equal || sqlite3_stricmp(sqlite3_vtab_collation(info, index), "BINARY") != 0)
        return 0;
    if (column == COLUMN_SERVICE)
        return BOUND_SERVICE;
    if (column == COLUMN_FUNCTION || column == COLUMN_CALLER)
        return column == COLUMN_CALLER ? BOUND_CALLER : BOUND_FUNCTION;
    return column == COLUMN_EVENT ? BOUND_EVENT : 0;
}

/* SQLite still checks each row against the constraints, so a bound may be loose. The costs are arbitrary: they only
 * make SQLite prefer a plan with more bounds. The plan's number says whether the query looks at whole stacks. */
static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const struct table *table = (struct table *)base;
    char plan[PLAN_MAX_BOUNDS + 1] = "";
    int count = 0;

    info->estimatedCost = 1e12;
    for (int i = 0; i < info->nConstraint && count < PLAN_MAX_BOUNDS; i++) {
        plan[count] = (char)(info->aConstraint[i].usable ? bound_of(table, info, i) : 0);
        if (plan[count]) {
            info->aConstraintUsage[i].argvIndex = ++count;
            info->estimatedCost /= 4;
        }
    }
    for (int i = 0; i < table->column_count; i++)
        if (info->colUsed >> i & 1 && (table->columns[i] == COLUMN_STACK || table->columns[i] == COLUMN_FRAME))
            info->idxNum = true;
    info->idxStr = sqlite3_mprintf("%s", plan);
    info->needToFreeIdxStr = true;
    return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

/* A value of an unexpected type narrows nothing. */
static void apply_bound(struct cursor_bounds *bounds, char bound, sqlite3_value *value)
{
    const char **text = bound == BOUND_SERVICE    ? &bounds->service
                        : bound == BOUND_EVENT    ? &bounds->event
                        : bound == BOUND_FUNCTION ? &bounds->function
                        : bound == BOUND_CALLER   ? &bounds->caller
                                                  : NULL;

    if (text) {
        if (sqlite3_value_type(value) == SQLITE_TEXT)
            *text = (const char *)sqlite3_value_text(value);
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

static int start_scan(sqlite3_vtab_cursor *cursor, int splits_stacks, const char *plan, int count,
                      sqlite3_value **values)
{
    struct cursor_bounds bounds = {TIME_RANGE_ALL, .splits_stacks = splits_stacks};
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
    cursor_column((struct cursor *)cursor, ((struct table *)cursor->pVtab)->columns[column], context);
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
    for (size_t i = 0; ok && i < TABLE_KIND_COUNT; i++) {
        char statement[128];
        snprintf(statement, sizeof statement, "CREATE VIRTUAL TABLE IF NOT EXISTS temp.%s USING stackwell(%s)",
                 tables[i].name, tables[i].name);
        db_execute(&db, statement);
    }
    ok = ok && db_check(&db, &err);
    db_release_statements(&db);
    if (ok)
        return SQLITE_OK;
    /* Unregister the module, as its code is about to be unloaded. */
    sqlite3_create_module(connection, "stackwell", NULL, NULL);
    *message = sqlite3_mprintf("stackwell: %s", err.message);
    return SQLITE_ERROR;
}
