#include "storage/migrations.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/sql.h"

#define HEADER_BYTES 100
#define AT_USER_VERSION 60
#define AT_APPLICATION_ID 68
#define AT_PAGES_BEFORE 16 /* In a rollback journal. */
#define EMPTY_DATABASE_BYTES 4096

static const char *const scripts[] = {sql_schema_1};
const struct migrations store_migrations = {scripts, COUNT_OF(scripts)};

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

static int32_t int32_at(const uint8_t *header, size_t at)
{
    uint32_t value;

    memcpy(&value, header + at, sizeof value);
    return (int32_t)be32toh(value);
}

/* Whether a crash has cut its creation short. SQLite will then empty it again, whatever it looks like now. */
static bool is_half_made(const char *path)
{
    uint8_t header[AT_PAGES_BEFORE + sizeof(int32_t)];
    char health_buffer[PATH_MAX];

    snprintf(health_buffer, sizeof health_buffer, "%s-journal", path);
    int fd = open(health_buffer, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool is_hot = pread(fd, header, sizeof header, 0) == sizeof header && header[0];
    close(fd);
    return is_hot && (uint32_t)int32_at(header, AT_PAGES_BEFORE) <= 1;
}

bool migrations_check_file(const char *path, const struct migrations *migrations, struct error *err)
{
    uint8_t header[HEADER_BYTES] = {0};
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return errno == ENOENT || error_errno(err, "open");
    bool ok = (fstat(fd, &status) == 0 && pread(fd, header, sizeof header, 0) >= 0) || error_errno(err, "read");
    close(fd);
    if (!ok || status.st_size == 0 || is_half_made(path))
        return ok;
    if (memcmp(header, "SQLite format 3", sizeof "SQLite format 3") != 0)
        return error_set(err, ERROR_INPUT, "it is not an SQLite database; name another file");
    return check_identity(int32_at(header, AT_APPLICATION_ID), int32_at(header, AT_USER_VERSION),
                          status.st_size <= EMPTY_DATABASE_BYTES, migrations, err);
}

bool migrations_version(struct database *db, const struct migrations *migrations, int *version, struct error *err)
{
    sqlite3_stmt *row = db_start(db, sql_identify, NULL);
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
    if (version == 0) /* It has no effect once there is a table, or a write-ahead log. */
        db_execute(db, "PRAGMA auto_vacuum = INCREMENTAL");
    db_execute(db, "BEGIN IMMEDIATE");

    /* Another process may have been first. */
    bool ok = migrations_version(db, migrations, &version, err);
    if (ok) {
        for (; version < migrations->count; version++)
            db_execute(db, migrations->scripts[version]);
        snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                 STORE_APPLICATION_ID, version);
        db_execute(db, stamp);
        ok = db_check(db, err) || error_wrap(err, "set up format %d", version);
    }
    if (!ok)
        sqlite3_exec(db->connection, "ROLLBACK", NULL, NULL, NULL);
    return ok;
}
