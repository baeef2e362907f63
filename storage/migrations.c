/* storage/migrations.c: SQLite's application_id marks a file as ours, and its user_version is the format's version.
 * Both are in the file's header, so they can be read without SQLite. A new format is one more entry in `scripts`. */
#include "storage/migrations.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/format_1.h"
#include "storage/sql.h"

/* These offsets are from https://www.sqlite.org/fileformat.html. */
#define AT_WRITE_VERSION 18
#define AT_SCHEMA_VERSION 40
#define AT_USER_VERSION 60
#define AT_APPLICATION_ID 68
#define AT_PAGES_BEFORE 16 /* A rollback journal has the database's earlier number of pages here. */
#define EMPTY_DATABASE_BYTES 4096
#define WRITE_VERSION_WAL 2

static const char *const scripts[] = {sql_schema_1, sql_schema_2};
const struct migrations store_migrations = {scripts, COUNT_OF(scripts), format_1_replace_view};

static bool check_identity(int64_t application_id, int64_t version, bool is_empty, const struct migrations *migrations,
                           struct error *err)
{
    if (application_id == 0 && version == 0 && is_empty)
        return true;
    if (application_id != STORE_APPLICATION_ID || version < 1)
        return error_set(err, ERROR_INPUT, "it is an SQLite database, but not Stackwell's; name another file");
    if (version > migrations->count)
        return error_set(err, ERROR_INPUT,
                         "a newer Stackwell wrote it (format %d; this one knows up to %d); upgrade Stackwell",
                         (int)version, migrations->count);
    return true;
}

/* SQLite's headers are big-endian. */
static int32_t int32_at(const uint8_t *header, size_t at)
{
    uint32_t value;

    memcpy(&value, header + at, sizeof value);
    return (int32_t)be32toh(value);
}

struct database_header database_header_of(const uint8_t *bytes)
{
    return (struct database_header){
        .is_sqlite = memcmp(bytes, "SQLite format 3", sizeof "SQLite format 3") == 0,
        .uses_wal = bytes[AT_WRITE_VERSION] == WRITE_VERSION_WAL,
        .schema_version = (uint32_t)int32_at(bytes, AT_SCHEMA_VERSION),
        .application_id = int32_at(bytes, AT_APPLICATION_ID),
        .format_version = int32_at(bytes, AT_USER_VERSION),
    };
}

/* Returns whether a crash has cut the file's creation short, which leaves a valid rollback journal of a database that
 * had at most one page. SQLite will then empty the file again, whatever it looks like now. */
static bool is_partly_created(const char *path)
{
    uint8_t header[AT_PAGES_BEFORE + sizeof(int32_t)];
    char journal_path[PATH_MAX];

    snprintf(journal_path, sizeof journal_path, "%s-journal", path);
    int fd = open(journal_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool is_hot = pread(fd, header, sizeof header, 0) == sizeof header && header[0];
    close(fd);
    return is_hot && (uint32_t)int32_at(header, AT_PAGES_BEFORE) <= 1;
}

bool migrations_check_file(const char *path, const struct migrations *migrations, struct error *err)
{
    uint8_t bytes[DATABASE_HEADER_BYTES] = {0};
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return errno == ENOENT || error_errno(err, "open");
    bool ok = (fstat(fd, &status) == 0 && pread(fd, bytes, sizeof bytes, 0) >= 0) || error_errno(err, "read");
    close(fd);
    if (!ok || status.st_size == 0 || is_partly_created(path))
        return ok;

    struct database_header header = database_header_of(bytes);
    if (!header.is_sqlite)
        return error_set(err, ERROR_INPUT, "it is not an SQLite database; name another file");
    return check_identity(header.application_id, header.format_version, status.st_size <= EMPTY_DATABASE_BYTES,
                          migrations, err);
}

bool migrations_version(struct database *db, const struct migrations *migrations, int *version, struct error *err)
{
    sqlite3_stmt *row = db_start(db,
                                 "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) "
                                 "FROM pragma_application_id, pragma_user_version",
                                 NULL);
    int64_t application_id = 0;
    bool is_empty = false;

    *version = 0;
    if (db_step(db, row)) {
        application_id = sqlite3_column_int(row, 0);
        *version = sqlite3_column_int(row, 1);
        is_empty = sqlite3_column_int(row, 2) == 0;
    }
    return db_check(db, err) && check_identity(application_id, *version, is_empty, migrations, err);
}

bool migrations_run(struct database *db, const struct migrations *migrations, struct error *err)
{
    char stamp[96];
    int version;

    if (!migrations_version(db, migrations, &version, err))
        return false;
    if (version == migrations->count)
        return true;
    /* These pragmas have no effect once there is a table, or a write-ahead log. A profile changes a row or two in each
     * of some twenty pages, and the log gets those pages whole. With 1 KiB pages that is half as much as with 4 KiB. */
    if (version == 0)
        db_execute(db, "PRAGMA page_size = 1024; PRAGMA auto_vacuum = INCREMENTAL");
    db_execute(db, "BEGIN IMMEDIATE");

    /* Another process may have migrated the file before this one got the write lock. */
    bool ok = migrations_version(db, migrations, &version, err);
    if (ok) {
        bool is_behind = version < migrations->count;
        for (; version < migrations->count; version++)
            db_execute(db, migrations->scripts[version]);
        if (is_behind && migrations->finish)
            migrations->finish(db);
        snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                 STORE_APPLICATION_ID, version);
        db_execute(db, stamp);
        ok = db_check(db, err) || error_wrap(err, "set up format %d", version);
    }
    if (!ok)
        sqlite3_exec(db->connection, "ROLLBACK", NULL, NULL, NULL);
    return ok;
}
