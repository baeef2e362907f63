/* core/sqlite.h: one SQLite connection, with a cache of its prepared statements. Calls block, and one thread at a time
 * may use a connection.
 *
 * A failure sticks: after one, statements do nothing and give no rows until db_check() has reported it. So a caller
 * runs several statements and checks once.
 *
 * Statements are cached by the address of their text, so `sql` must be a constant that outlives the connection.
 * Starting a statement ends an earlier query with the same text. */
#pragma once

/* The extension must call the SQLite of the program that has loaded it. */
#ifdef STACKWELL_EXTENSION
#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT3
#else
#include <sqlite3.h>
#endif

#include "core/table.h"

struct prepared {
    const char *sql; /* This address is the key of the cache. */
    sqlite3_stmt *statement;
};

/* Start with all zeros, and open `connection` with SQLite's own functions or with db_connect_reader(). */
struct database {
    sqlite3 *connection;
    struct arena arena;
    TABLE(struct prepared) statements;
    bool failed;
    bool is_corrupt; /* SQLite has found the file corrupt at some time. db_check() does not clear this. */
    int code;        /* This is SQLite's result code for its latest failure. */
    struct error failure;
};

/* A value for a named parameter, such as ":id". A list of them ends with one whose name is NULL. */
struct parameter {
    const char *name;
    int type; /* This is SQLITE_INTEGER, SQLITE_FLOAT, SQLITE_TEXT or SQLITE_BLOB. */
    /* Text and blobs are borrowed until the statement's last step. A NULL `text` binds NULL. */
    union {
        int64_t integer;
        double real;
        const char *text;
        struct bytes blob;
    };
};

#define INTEGER(name, value)                              \
    {                                                     \
        name, SQLITE_INTEGER, .integer = (int64_t)(value) \
    }
#define REAL(name, value)                   \
    {                                       \
        name, SQLITE_FLOAT, .real = (value) \
    }
#define TEXT(name, value)                  \
    {                                      \
        name, SQLITE_TEXT, .text = (value) \
    }
#define BLOB(name, value)                  \
    {                                      \
        name, SQLITE_BLOB, .blob = (value) \
    }
/* Times are stored as Unix seconds. db_time_ms() reads them back. */
#define TIME(name, time_ms) REAL(name, (double)(time_ms) / 1000)

/* Opens `path` read-only, and begins a transaction that lasts until db_close(). */
void db_connect_reader(struct database *db, const char *path);
/* Binds `parameters`, which may be NULL, and returns the statement for db_step(). It is an assertion failure if the
 * statement lacks one of them. Returns NULL after a failure. */
sqlite3_stmt *db_start(struct database *db, const char *sql, const struct parameter *parameters);
/* Moves to the next row, and returns whether there is one. Accepts NULL. */
bool db_step(struct database *db, sqlite3_stmt *statement);
/* Runs a statement that gives no rows. Returns the number of rows that it changed, or 0 after a failure. */
int64_t db_run(struct database *db, const char *sql, const struct parameter *parameters);
/* Returns the first column of the first row, or 0 if there is no row, and ends the query. */
int64_t db_integer(struct database *db, const char *sql, const struct parameter *parameters);
/* Runs a statement that has exactly `count` parameters. It binds by position, which is faster than by name. */
void db_insert_integers(struct database *db, const char *sql, const int64_t *values, size_t count);
/* Runs a script or a pragma. Its text is not cached, so it need not be a constant. */
void db_execute(struct database *db, const char *sql);

/* These take the parameters as arguments: DB_RUN(db, "DELETE FROM t WHERE id = :id", INTEGER(":id", 7)). */
#define DB_QUERY(db, sql, ...) db_start(db, sql, (const struct parameter[]){__VA_ARGS__, {0}})
#define DB_INTEGER(db, sql, ...) db_integer(db, sql, (const struct parameter[]){__VA_ARGS__, {0}})
#define DB_RUN(db, sql, ...) db_run(db, sql, (const struct parameter[]){__VA_ARGS__, {0}})
#define DB_INSERT_INTEGERS(db, sql, ...) \
    db_insert_integers(db, sql, (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__})))

/* Returns a column's text, or "" for NULL. The text is valid until the next step. */
const char *db_text(sqlite3_stmt *row, int column);
/* Returns a copy of a column's text in `arena`, or NULL for NULL. */
const char *db_copy_text(sqlite3_stmt *row, int column, struct arena *arena);
/* Returns a sum that may have been too large for an integer column, and so is stored as a floating-point number. */
int128_t db_wide_integer(sqlite3_stmt *row, int column);
/* Converts a column of Unix seconds to milliseconds, clamped to the range of valid times. */
int64_t db_time_ms(sqlite3_stmt *row, int column);

/* Records the connection's current error. Like db_fail_damaged() and db_check_arena(), it keeps an earlier failure if
 * there is one. */
void db_fail(struct database *db);
/* Records an ERROR_DAMAGE, for rows that contradict each other. */
void db_fail_damaged(struct database *db, const char *what);
/* Records the failure of `arena`, if any. Returns true if nothing has failed. */
bool db_check_arena(struct database *db, const struct arena *arena);
/* Ends the queries that were not read to their end, as they hold a lock. */
void db_end_queries(struct database *db);
/* Reports the recorded failure and clears it. Also calls db_end_queries(). */
bool db_check(struct database *db, struct error *err);
/* Frees everything except the connection, for a caller that has only borrowed it. */
void db_release_statements(struct database *db);
void db_close(struct database *db);

/* Returns the size of the SQLite file at `path`, together with its write-ahead log and other side files. */
int64_t database_file_bytes(const char *path);
/* Deletes the SQLite file at `path` and its side files. */
void database_delete_files(const char *path);
