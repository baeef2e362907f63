/* storage/lock.c: the lock is an open file description lock on PATH.lock, so the kernel releases it if its holder dies.
 * It needs a file of its own, because closing any descriptor of the database would drop SQLite's locks on that. */
#include "storage/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/files.h"

struct lock_path {
    char text[PATH_MAX + sizeof ".lock"];
};

/* Symbolic links are resolved, so that a link to a database leads to the same lock. */
static struct lock_path lock_path_of(const char *database_path)
{
    char resolved[PATH_MAX];
    struct lock_path path;

    snprintf(path.text, sizeof path.text, "%s.lock", realpath(database_path, resolved) ? resolved : database_path);
    return path;
}

static int open_lock_file(const char *database_path, int flags)
{
    return open(lock_path_of(database_path).text, flags | O_CLOEXEC, 0644);
}

int lock_take(const char *database_path, struct error *err)
{
    struct flock whole_file = {.l_type = F_WRLCK};
    int fd = open_lock_file(database_path, O_RDWR | O_CREAT);

    if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &whole_file) == 0) {
        lock_write_failure(fd, ""); /* This allocates the file's block while the disk still has space. */
        return fd;
    }
    if (fd >= 0 && (errno == EAGAIN || errno == EACCES))
        error_set(err, ERROR_INPUT,
                  "another `stackwell run` or `stackwell compact` is using it; one daemon takes many targets from "
                  "--config FILE");
    else
        error_errno(err, "create its lock file");
    if (fd >= 0)
        close(fd);
    return -1;
}

bool lock_is_in_place(int lock, const char *database_path)
{
    struct stat held, found;

    return fstat(lock, &held) == 0 && stat(lock_path_of(database_path).text, &found) == 0 &&
           file_is_same(&held, &found);
}

bool lock_is_held(const char *database_path)
{
    struct flock whole_file = {.l_type = F_RDLCK};
    int fd = open_lock_file(database_path, O_RDONLY);

    if (fd < 0)
        return false;
    bool is_held = fcntl(fd, F_OFD_GETLK, &whole_file) == 0 && whole_file.l_type != F_UNLCK;
    close(fd);
    return is_held;
}

/* The note always has the same size, so that it overwrites the previous one and needs no new space. */
void lock_write_failure(int lock, const char *note)
{
    char padded[sizeof((struct error *)0)->message] = "";

    snprintf(padded, sizeof padded, "%s", note);
    (void)!pwrite(lock, padded, sizeof padded, 0);
}

bool lock_read_failure(const char *database_path, struct error *note)
{
    int fd = lock_is_held(database_path) ? open_lock_file(database_path, O_RDONLY) : -1;

    *note = (struct error){ERROR_SYSTEM};
    if (fd < 0)
        return false;
    bool has_note = read(fd, note->message, sizeof note->message - 1) > 0 && *note->message;
    close(fd);
    return has_note;
}
