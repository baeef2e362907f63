/* core/sqlite.h: one SQLite connection, with its prepared statements. Private to this folder.
 *
 * Failure sticks: after one, statements do nothing and give no rows until db_check() has reported it. */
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
    const char *sql; /* By address. */
    sqlite3_stmt *statement;
    const char *batch_sql; /* The same for DB_BATCH_ROWS rows, once that is needed. */
};

struct database {
    sqlite3 *connection;
    struct arena arena;
    TABLE(struct prepared) statements;
    bool failed;
    int code; /* SQLite's, of the latest failure. */
    struct error failure;
};

struct parameter {
    const char *name;
    int type; /* SQLITE_INTEGER and so on. */
    union {
        int64_t integer;
        double real;
        const char *text;  /* Borrowed until the statement's last step. NULL binds NULL. */
        struct bytes blob; /* Likewise borrowed. */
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
#define TIME(name, time_ms) REAL(name, (double)(time_ms) / 1000)

/* Opens `path` read-only, in a transaction. */
void db_connect_reader(struct database *db, const char *path);
/* `sql` lasts as long as the connection. A parameter that it does not name is ignored. Returns NULL after a failure. */
sqlite3_stmt *db_start(struct database *db, const char *sql, const struct parameter *parameters);
/* True if there is a row. Accepts NULL. */
bool db_step(struct database *db, sqlite3_stmt *statement);
/* Returns the number of rows changed. */
int64_t db_run(struct database *db, const char *sql, const struct parameter *parameters);
/* The first column of the first row, or 0. The query is ended. */
int64_t db_integer(struct database *db, const char *sql, const struct parameter *parameters);
/* For the tables that take most rows: binds integers by position. */
void db_insert_integers(struct database *db, const char *sql, const int64_t *values, size_t count);
/* For scripts and pragmas. */
void db_execute(struct database *db, const char *sql);

#define DB_QUERY(db, sql, ...) db_start(db, sql, (const struct parameter[]){__VA_ARGS__, {0}})
#define DB_INTEGER(db, sql, ...) db_integer(db, sql, (const struct parameter[]){__VA_ARGS__, {0}})
#define DB_RUN(db, sql, ...) db_run(db, sql, (const struct parameter[]){__VA_ARGS__, {0}})
#define DB_INSERT_INTEGERS(db, sql, ...) \
    db_insert_integers(db, sql, (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__})))

#define DB_BATCH_ROWS 32
#define DB_BATCH_MAX_COLUMNS 5

/* Rows of integers for one table. To start a statement costs SQLite as much as to insert a row, so they go in together.
 * Start with the first two members set. `sql` inserts one row, and ends in its list of values and ";". */
struct row_batch {
    struct database *db;
    const char *sql;
    size_t rows, columns;
    int64_t values[DB_BATCH_ROWS * DB_BATCH_MAX_COLUMNS];
};

void db_batch_add(struct row_batch *batch, const int64_t *values, size_t count);
/* Inserts the rows that are left. */
void db_batch_end(struct row_batch *batch);
#define DB_BATCH_ADD(batch, ...) \
    db_batch_add(batch, (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__})))

/* NULL reads as "". Valid until the next step. */
const char *db_text(sqlite3_stmt *row, int column);
/* NULL stays NULL. */
const char *db_copy_text(sqlite3_stmt *row, int column, struct arena *arena);
int64_t db_time_ms(sqlite3_stmt *row, int column);

/* Records the connection's current error. */
void db_fail(struct database *db);
/* Records that the rows contradict each other. */
void db_fail_damaged(struct database *db, const char *what);
/* Records the failure of `arena`, if any. Returns whether nothing has failed. */
bool db_check_arena(struct database *db, const struct arena *arena);
/* Reports a failure and forgets it. Also ends queries that were not read to their end, as they hold a lock. */
bool db_check(struct database *db, struct error *err);
/* Frees all but the connection, which is another's. */
void db_release_statements(struct database *db);
void db_close(struct database *db);

/* The size of the SQLite file at `path`, together with its write-ahead log and other side files. */
int64_t database_file_bytes(const char *path);
/* Deletes that file and its side files. */
void database_delete_files(const char *path);
