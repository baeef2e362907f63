/* core/sqlite.c: statements are prepared on first use and kept in a hash table, keyed by the address of their text.
 * Every way to run one goes through prepare(), which returns NULL while a failure is recorded. That is what makes a
 * failure stick. */
#include "core/sqlite.h"

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/times.h"

#define READER_LOCK_WAIT_MS 5000

void db_fail(struct database *db)
{
    int code = sqlite3_errcode(db->connection), system_code = sqlite3_system_errno(db->connection);

    if (db->failed)
        return;
    db->failed = true;
    db->code = code;
    db->is_corrupt |= code == SQLITE_CORRUPT;
    if (system_code && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)) {
        errno = system_code;
        error_errno(&db->failure, sqlite3_errmsg(db->connection));
    } else {
        error_set(&db->failure, code == SQLITE_CORRUPT ? ERROR_DAMAGE : ERROR_SYSTEM, "%s",
                  sqlite3_errmsg(db->connection));
    }
}

void db_fail_damaged(struct database *db, const char *what)
{
    if (!db->failed)
        error_set(&db->failure, ERROR_DAMAGE, "%s", what);
    db->failed = true;
}

bool db_check_arena(struct database *db, const struct arena *arena)
{
    db->failed = db->failed || !arena_check(arena, &db->failure);
    return !db->failed;
}

void db_connect_reader(struct database *db, const char *path)
{
    if (sqlite3_open_v2(path, &db->connection, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        db_fail(db);
    else
        sqlite3_busy_timeout(db->connection, READER_LOCK_WAIT_MS);
    db_execute(db, "PRAGMA cache_size = -512; BEGIN"); /* Rows are read once, so 512 KiB of cache is enough. */
}

/* Returns the cached statement for `sql`, reset and ready for binding, or NULL after a failure. */
static sqlite3_stmt *prepare(struct database *db, const char *sql)
{
    uint32_t id = db->failed ? NO_ID : table_intern(&db->arena, &db->statements, &sql);

    if (id == NO_ID) {
        db_check_arena(db, &db->arena);
        return NULL;
    }
    sqlite3_stmt **statement = &db->statements.items[id].statement;
    if (*statement)
        sqlite3_reset(*statement);
    else if (sqlite3_prepare_v3(db->connection, sql, -1, SQLITE_PREPARE_PERSISTENT, statement, NULL) != SQLITE_OK)
        db_fail(db);
    return *statement;
}

static int bind(sqlite3_stmt *statement, const struct parameter *parameter)
{
    int index = sqlite3_bind_parameter_index(statement, parameter->name);

    assert(index > 0 && "the statement has no parameter of this name");
    if (parameter->type == SQLITE_BLOB)
        return sqlite3_bind_blob64(statement, index, parameter->blob.data, parameter->blob.size, SQLITE_STATIC);
    if (parameter->type == SQLITE_TEXT)
        return sqlite3_bind_text(statement, index, parameter->text, -1, SQLITE_STATIC);
    return parameter->type == SQLITE_FLOAT ? sqlite3_bind_double(statement, index, parameter->real)
                                           : sqlite3_bind_int64(statement, index, parameter->integer);
}

sqlite3_stmt *db_start(struct database *db, const char *sql, const struct parameter *parameters)
{
    sqlite3_stmt *statement = prepare(db, sql);

    for (; statement && parameters && parameters->name; parameters++)
        if (bind(statement, parameters) != SQLITE_OK)
            db_fail(db);
    return db->failed ? NULL : statement;
}

bool db_step(struct database *db, sqlite3_stmt *statement)
{
    if (!statement || db->failed)
        return false;

    int result = sqlite3_step(statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE) {
        db_fail(db);
        /* If SQLite ran out of memory while it prepared the statement again, it fails the next call too, which may be
         * a ROLLBACK. A reset clears that. */
        sqlite3_reset(statement);
    }
    return result == SQLITE_ROW;
}

int64_t db_run(struct database *db, const char *sql, const struct parameter *parameters)
{
    db_step(db, db_start(db, sql, parameters));
    return db->failed ? 0 : sqlite3_changes(db->connection);
}

int64_t db_integer(struct database *db, const char *sql, const struct parameter *parameters)
{
    sqlite3_stmt *row = db_start(db, sql, parameters);
    int64_t number = db_step(db, row) ? sqlite3_column_int64(row, 0) : 0;

    sqlite3_reset(row);
    return number;
}

void db_insert_integers(struct database *db, const char *sql, const int64_t *values, size_t count)
{
    sqlite3_stmt *statement = prepare(db, sql);

    if (!statement)
        return;
    assert(count == (size_t)sqlite3_bind_parameter_count(statement));
    for (size_t i = 0; i < count; i++)
        sqlite3_bind_int64(statement, (int)i + 1, values[i]);
    db_step(db, statement);
}

void db_execute(struct database *db, const char *sql)
{
    if (!db->failed && sqlite3_exec(db->connection, sql, NULL, NULL, NULL) != SQLITE_OK)
        db_fail(db);
}

const char *db_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);

    return text ? text : "";
}

const char *db_copy_text(sqlite3_stmt *row, int column, struct arena *arena)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL ? NULL : arena_printf(arena, "%s", db_text(row, column));
}

int128_t db_wide_integer(sqlite3_stmt *row, int column)
{
    if (sqlite3_column_type(row, column) != SQLITE_FLOAT)
        return sqlite3_column_int64(row, column);
    return (int128_t)fmax(fmin(sqlite3_column_double(row, column), 0x1p100), -0x1p100);
}

int64_t db_time_ms(sqlite3_stmt *row, int column)
{
    return llround(fmax(fmin(sqlite3_column_double(row, column) * 1000, TIME_MAX_MS), TIME_MIN_MS));
}

void db_end_queries(struct database *db)
{
    for (size_t i = 0; i < db->statements.count; i++)
        if (sqlite3_stmt_busy(db->statements.items[i].statement))
            sqlite3_reset(db->statements.items[i].statement);
}

bool db_check(struct database *db, struct error *err)
{
    bool failed = db->failed;

    db_end_queries(db);
    if (failed)
        *err = db->failure;
    db->failed = false;
    db->arena.failure = ARENA_OK; /* A statement that found no memory is prepared anew when it is next used. */
    return !failed;
}

void db_release_statements(struct database *db)
{
    for (size_t i = 0; i < db->statements.count; i++)
        sqlite3_finalize(db->statements.items[i].statement);
    arena_release(&db->arena);
    *db = (struct database){0};
}

void db_close(struct database *db)
{
    sqlite3 *connection = db->connection;

    db_release_statements(db);
    sqlite3_close(connection);
}

/* These are the suffixes of a database's files. The main file is last, so that no side file outlives it. */
static const char *const endings[] = {"-wal", "-shm", "-journal", ""};

int64_t database_file_bytes(const char *path)
{
    char file_path[PATH_MAX];
    struct stat status;
    int64_t bytes = 0;

    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        snprintf(file_path, sizeof file_path, "%s%s", path, endings[i]);
        bytes += stat(file_path, &status) == 0 ? status.st_size : 0;
    }
    return bytes;
}

void database_delete_files(const char *path)
{
    char file_path[PATH_MAX];

    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        snprintf(file_path, sizeof file_path, "%s%s", path, endings[i]);
        unlink(file_path);
    }
}
