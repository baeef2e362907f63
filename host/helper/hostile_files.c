/* host/helper/hostile_files.c: openat2() confines each lookup, so the helper needs Linux 5.6. An entry is first found
 * with O_PATH, which opens nothing, and is opened only once its type is known. */
#include "host/helper/hostile_files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_confined(int folder, const char *path, uint64_t flags, uint64_t resolve)
{
    struct open_how how = {.flags = flags | O_PATH | O_CLOEXEC, .resolve = resolve | RESOLVE_NO_MAGICLINKS};

    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

int hostile_open_folder(int root, const char *path, bool follows_links)
{
    return open_confined(root, path, O_DIRECTORY, RESOLVE_IN_ROOT | (follows_links ? 0 : RESOLVE_NO_SYMLINKS));
}

bool hostile_check_support(struct error *err)
{
    int fd = open_confined(AT_FDCWD, "/", O_DIRECTORY, 0);

    if (fd < 0)
        return error_set(err, ERROR_SYSTEM, "openat2: %s; discovery needs that call, which came in Linux 5.6",
                         strerror(errno));
    close(fd);
    return true;
}

int hostile_find(int folder, const char *path, mode_t type)
{
    int fd = open_confined(folder, path, O_NOFOLLOW, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    struct stat status;

    if (fd < 0 || (fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type))
        return fd;
    close(fd);
    errno = ENXIO;
    return -1;
}

struct fd_path fd_path_of(int fd)
{
    struct fd_path path;

    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

/* Without O_NONBLOCK, a lease on the file would hold up the open. */
int hostile_open_file(int folder, const char *path, int flags)
{
    int found = hostile_find(folder, path, S_IFREG);

    if (found < 0)
        return -1;
    int fd = open(fd_path_of(found).text, flags | O_CLOEXEC | O_NONBLOCK), code = errno;
    close(found);
    errno = code;
    return fd;
}
