/* tests/faults/database_faults.c: each fault first syncs the faulty disk, so that a later power cut does not put the
 * bytes of one file back into another. */
#include "tests/faults/database_faults.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/sqlite.h"
#include "storage/salvage.h"
#include "tests/faults/fake_loop.h"
#include "tests/faults/faulty_disk.h"
#include "tests/faults/stored_work.h"
#include "tests/support/support.h"

static const char *backup_of(const char *path, struct arena *arena)
{
    return arena_printf(arena, "%s.backup", path);
}

void database_destroy(const char *path, struct arena *arena)
{
    faulty_disk_sync();
    if (rename(backup_of(path, arena), path) != 0)
        assert_int_equal(fake_roll(2) ? unlink(path) : truncate(path, 0), 0);
}

void database_back_up(const char *path, struct arena *arena)
{
    sqlite3 *connection;

    unlink(backup_of(path, arena));
    assert_int_equal(sqlite3_open_v2(path, &connection, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    assert_int_equal(
        sqlite3_exec(connection, arena_printf(arena, "VACUUM INTO '%s'", backup_of(path, arena)), NULL, NULL, NULL),
        SQLITE_OK);
    sqlite3_close(connection);
    faulty_disk_sync();
}

void database_damage(const char *path)
{
    struct stat status;

    faulty_disk_forget();
    assert_int_equal(stat(path, &status), 0);
    zero_page(path, 2 + (int64_t)fake_roll((size_t)status.st_size / PAGE_BYTES - 1));
}

void database_salvage(const char *path)
{
    struct writer writer;
    struct error err;

    assert_succeeds(writer_init(&writer, store_open_exclusive(path, 0, &STORAGE_POLICY_DEFAULT, NULL, &err)) &&
                        salvage_database(&writer, false, &err),
                    &err);
    writer_close(&writer);
    faulty_disk_forget();
}

bool database_import(const char *path, struct ledger *ledger)
{
    struct writer writer;
    struct error err;

    if (!writer_open(&writer, path, MIB, &err))
        return false;
    struct entry *entry = ledger_add(ledger, "api");
    store_shorten_lock_wait(writer.store);
    entry->is_published = entry->must_be_stored = entry->is_imported =
        writer_run(&writer, stored_work_add, &(struct stored_work){entry->work, entry->span}, &err);
    writer_close(&writer);
    return entry->is_published;
}
