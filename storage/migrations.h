/* storage/migrations.h: tells Stackwell's databases from other files, and brings an older format up to date. Calls
 * block. It is private to this folder. */
#pragma once

#include "core/sqlite.h"

#define STORE_APPLICATION_ID 0x53746b77 /* These bytes spell "Stkw". */

#define DATABASE_HEADER_BYTES 100

/* What the first DATABASE_HEADER_BYTES of a file say. The write-ahead log may hold a later header. */
struct database_header {
    bool is_sqlite, uses_wal;
    uint32_t schema_version; /* SQLite counts the changes of the schema here. */
    int32_t application_id, format_version;
};

struct database_header database_header_of(const uint8_t *bytes);

/* Script n takes a file from version n to n + 1, so `count` is the current version. */
struct migrations {
    const char *const *scripts;
    int count;
    void (*finish)(struct database *db); /* Unless this is NULL, it runs after the scripts, in their transaction. */
};

extern const struct migrations store_migrations;

/* Refuses a foreign or newer file by its first bytes, before SQLite can recover or checkpoint it. A missing file
 * passes. Closing a descriptor drops the process's locks on the file, so call this only while the process has no
 * connection to it. */
bool migrations_check_file(const char *path, const struct migrations *migrations, struct error *err);
/* Makes the same check on an open database, and gives its version. An empty database has version 0. */
bool migrations_version(struct database *db, const struct migrations *migrations, int *version, struct error *err);
/* Runs the scripts that the file lacks, in one transaction. Another process may safely do the same at once. */
bool migrations_run(struct database *db, const struct migrations *migrations, struct error *err);
