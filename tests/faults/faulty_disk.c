/* tests/faults/faulty_disk.c: every write goes to the real file at once, and the bytes that it replaced are kept in an
 * undo log for that file. A sync only empties the log. A power cut undoes a random part of what is in the logs, from
 * the newest change back. */
#include "tests/faults/faulty_disk.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/support.h"

#define SECTOR_BYTES 512
#define MAX_FILES 16
#define CHECKPOINT_LOCK 1 /* This is its place among the locks of the write-ahead log's index. */

/* A write or a truncation that has not been synced, with the bytes that it replaced. */
struct change {
    struct change *earlier;
    bool is_truncation;
    int64_t offset, size_before;
    size_t size;
    uint8_t replaced[];
};

/* The undo log of one path. It outlives the open file, as unsynced data does. */
struct history {
    char path[128]; /* It is empty if this slot is free. */
    struct change *latest;
};

/* The real VFS's file follows this struct in memory. */
struct faulty_file {
    sqlite3_file base;
    struct history *history; /* It is NULL for a temporary file. */
};

static sqlite3_vfs vfs, *real_vfs;
static struct history histories[MAX_FILES];
static enum disk_fault armed;
static size_t countdown;
static bool has_struck;
static void (*intruder)(void);

static sqlite3_file *real(sqlite3_file *file)
{
    return (sqlite3_file *)((struct faulty_file *)file + 1);
}

static bool is_frozen(void)
{
    return has_struck && armed == DISK_FREEZES;
}

/* Counts one operation, and says whether it is to fail. */
static bool operation_fails(void)
{
    bool strikes = countdown && --countdown == 0;

    has_struck |= strikes;
    return strikes || (has_struck && armed != DISK_FAILS_ONCE);
}

static struct history *history_of(const char *path)
{
    struct history *history = histories;

    for (; *history->path && strcmp(history->path, path) != 0; history++)
        assert_true(history + 1 < histories + MAX_FILES);
    snprintf(history->path, sizeof history->path, "%s", path);
    return history;
}

static void forget(struct history *history)
{
    for (struct change *change; history && (change = history->latest); free(change))
        history->latest = change->earlier;
}

/* Adds a change to the undo log before it is made. The tests never make reallocarray() fail. */
static void remember(sqlite3_file *file, int64_t offset, size_t size, bool is_truncation)
{
    struct history *history = ((struct faulty_file *)file)->history;
    sqlite3_int64 size_before;

    if (!history)
        return;
    real(file)->pMethods->xFileSize(real(file), &size_before);
    size = is_truncation ? (size_t)MAX(size_before - offset, 0) : size;

    struct change *change = reallocarray(NULL, 1, sizeof *change + size);
    assert_non_null(change);
    *change = (struct change){history->latest, is_truncation, offset, size_before, size};
    real(file)->pMethods->xRead(real(file), change->replaced, (int)size,
                                offset); /* SQLite fills in zeros past the end. */
    history->latest = change;
}

static int file_read(sqlite3_file *file, void *out, int size, sqlite3_int64 offset)
{
    return is_frozen() ? SQLITE_IOERR_READ : real(file)->pMethods->xRead(real(file), out, size, offset);
}

static int file_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    if (operation_fails())
        return armed == DISK_FILLS ? SQLITE_FULL : SQLITE_IOERR_WRITE;
    remember(file, offset, (size_t)size, false);
    return real(file)->pMethods->xWrite(real(file), data, size, offset);
}

static int file_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    if (operation_fails())
        return SQLITE_IOERR_TRUNCATE;
    remember(file, size, 0, true);
    return real(file)->pMethods->xTruncate(real(file), size);
}

static int file_sync(sqlite3_file *file, int flags)
{
    if (operation_fails())
        return SQLITE_IOERR_FSYNC;
    forget(((struct faulty_file *)file)->history);
    return SQLITE_OK;
}

/* The other methods never fail, and go straight to the real file. */
#define PASS_ON(method, parameters, ...)                              \
    static int pass_##method parameters                               \
    {                                                                 \
        return real(file)->pMethods->method(real(file), __VA_ARGS__); \
    }
PASS_ON(xFileSize, (sqlite3_file * file, sqlite3_int64 *size), size)
PASS_ON(xLock, (sqlite3_file * file, int level), level)
PASS_ON(xUnlock, (sqlite3_file * file, int level), level)
PASS_ON(xCheckReservedLock, (sqlite3_file * file, int *out), out)
PASS_ON(xFileControl, (sqlite3_file * file, int operation, void *argument), operation, argument)
PASS_ON(xShmMap, (sqlite3_file * file, int page, int size, int extend, void volatile **out), page, size, extend, out)
PASS_ON(xShmUnmap, (sqlite3_file * file, int deletes), deletes && !is_frozen())

static int file_lock_index(sqlite3_file *file, int offset, int count, int flags)
{
    int code = real(file)->pMethods->xShmLock(real(file), offset, count, flags);
    bool is_checkpoint = offset == CHECKPOINT_LOCK && count == 1 && flags == (SQLITE_SHM_LOCK | SQLITE_SHM_EXCLUSIVE);
    void (*intrude)(void) = intruder;

    if (code == SQLITE_OK && is_checkpoint && intrude) {
        intruder = NULL;
        intrude();
        intruder = intrude;
    }
    return code;
}

static int file_close(sqlite3_file *file)
{
    return real(file)->pMethods->xClose(real(file));
}

static int file_sector_size(sqlite3_file *file)
{
    return SECTOR_BYTES;
}

static int file_characteristics(sqlite3_file *file)
{
    return real(file)->pMethods->xDeviceCharacteristics(real(file));
}

static void file_barrier(sqlite3_file *file)
{
    real(file)->pMethods->xShmBarrier(real(file));
}

static const sqlite3_io_methods methods = {
    .iVersion = 2,
    .xClose = file_close,
    .xRead = file_read,
    .xWrite = file_write,
    .xTruncate = file_truncate,
    .xSync = file_sync,
    .xFileSize = pass_xFileSize,
    .xLock = pass_xLock,
    .xUnlock = pass_xUnlock,
    .xCheckReservedLock = pass_xCheckReservedLock,
    .xFileControl = pass_xFileControl,
    .xSectorSize = file_sector_size,
    .xDeviceCharacteristics = file_characteristics,
    .xShmMap = pass_xShmMap,
    .xShmLock = file_lock_index,
    .xShmBarrier = file_barrier,
    .xShmUnmap = pass_xShmUnmap,
};

static int vfs_open(sqlite3_vfs *unused, const char *path, sqlite3_file *file, int flags, int *out_flags)
{
    int code = is_frozen() ? SQLITE_IOERR : real_vfs->xOpen(real_vfs, path, real(file), flags, out_flags);

    *(struct faulty_file *)file = (struct faulty_file){{code ? NULL : &methods}, path ? history_of(path) : NULL};
    return code;
}

static int vfs_delete(sqlite3_vfs *unused, const char *path, int syncs_folder)
{
    if (operation_fails())
        return SQLITE_IOERR_DELETE;
    forget(history_of(path));
    return real_vfs->xDelete(real_vfs, path, false);
}

static int vfs_sleep(sqlite3_vfs *unused, int microseconds)
{
    return microseconds;
}

void faulty_disk_intrude_on_checkpoints(void (*intrude)(void))
{
    intruder = intrude;
}

void faulty_disk_install(void)
{
    real_vfs = sqlite3_vfs_find(NULL);
    vfs = *real_vfs;
    vfs.zName = "faulty";
    vfs.szOsFile += (int)sizeof(struct faulty_file);
    vfs.xOpen = vfs_open;
    vfs.xDelete = vfs_delete;
    vfs.xSleep = vfs_sleep;
    sqlite3_vfs_register(&vfs, true);
}

void faulty_disk_arm(enum disk_fault fault, size_t nth)
{
    armed = fault;
    countdown = nth;
    has_struck = false;
}

void faulty_disk_freeze(void)
{
    faulty_disk_arm(DISK_FREEZES, 0);
    has_struck = true;
}

bool faulty_disk_has_struck(void)
{
    return has_struck;
}

void faulty_disk_repair(void)
{
    faulty_disk_arm(DISK_FAILS_ONCE, 0);
}

/* Puts back the bytes that a change replaced. For a torn write, each sector is put back or not at random. */
static void undo(int fd, const struct change *change, bool is_torn, uint64_t *random)
{
    for (size_t at = 0, size; at < change->size; at += size) {
        size = MIN(SECTOR_BYTES - ((size_t)change->offset + at) % SECTOR_BYTES, change->size - at);
        if (!is_torn || test_random(random) % 2)
            assert_int_equal(pwrite(fd, change->replaced + at, size, change->offset + (off_t)at), size);
    }
    /* Under a later write that was kept, the file stays long, with a hole. */
    if (!is_torn && !change->is_truncation && lseek(fd, 0, SEEK_END) == change->offset + (off_t)change->size)
        assert_int_equal(ftruncate(fd, MAX(change->size_before, change->offset)), 0);
}

void faulty_disk_cut_power(uint64_t *random)
{
    for (struct history *history = histories; history < histories + MAX_FILES && *history->path; history++) {
        /* Each file loses its changes at its own rate, from all of them down to one in 128. */
        uint64_t lost_one_in = UINT64_C(1) << test_random(random) % 8;
        int fd = open(history->path, O_WRONLY | O_CLOEXEC);
        for (const struct change *change = history->latest; change && fd >= 0; change = change->earlier)
            if (test_random(random) % lost_one_in == 0)
                undo(fd, change, !change->is_truncation && lost_one_in > 1 && test_random(random) % 2, random);
        if (fd >= 0)
            close(fd);
    }
    faulty_disk_forget();
}

void faulty_disk_sync(void)
{
    for (size_t i = 0; i < MAX_FILES; i++)
        forget(&histories[i]);
}

void faulty_disk_forget(void)
{
    faulty_disk_sync();
    memset(histories, 0, sizeof histories);
    faulty_disk_repair();
}
