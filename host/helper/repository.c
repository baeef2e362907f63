/* host/helper/repository.c: a JVM that is recording holds its newest chunk open for writing, in a folder that is named
 * after its start. So its descriptors show the folder, wherever that is, and no attach is needed. */
#include "host/helper/repository.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "core/recording_names.h"
#include "core/text.h"
#include "host/helper/hostile_files.h"

#define MAX_LISTED_ENTRIES 100000

static bool is_chunk_name(const char *name)
{
    return !strchr(name, '/') && (text_ends_with(name, ".jfr") || text_ends_with(name, ".part"));
}

/* Finding the folder */

/* The kernel gives the paths of a process in a chroot from outside of that. */
static const char *path_from_root(const struct proc *proc, const char *path)
{
    char root[PROCESS_PATH_BYTES];
    size_t length = proc_read_link(proc->folder, "root", root, sizeof root) ? strlen(root) : 0;

    return length > 1 && strncmp(path, root, length) == 0 && path[length] == '/' ? path + length : path;
}

/* Records the descriptor `name` in `fds` if it is a recording. Returns whether it is a repository's chunk. */
static bool take_descriptor(const struct proc *proc, int fds, const char *name, struct process *process)
{
    char target[PROCESS_PATH_BYTES];
    struct stat link;
    struct statx file;

    /* The mode of the link says how the file is open. A JVM may well be reading the recording of another. */
    if (!proc_read_link(fds, name, target, sizeof target) || *target != '/' || !is_chunk_name(text_base_name(target)) ||
        fstatat(fds, name, &link, AT_SYMLINK_NOFOLLOW) != 0 || !(link.st_mode & S_IWUSR))
        return false;
    const char *path = path_from_root(proc, target);
    char folder[PROCESS_PATH_BYTES];
    snprintf(folder, sizeof folder, "%.*s", (int)(text_base_name(path) - path - 1), path);
    if (is_jvm_folder_name(text_base_name(folder))) {
        strncpy(process->repository, folder, sizeof process->repository);
        return true;
    }
    /* With that flag, the file system is not asked, so it cannot block. */
    if (text_ends_with(path, ".jfr") && statx(fds, name, AT_STATX_DONT_SYNC, STATX_INO, &file) == 0) {
        text_printable(process->profiler_file, sizeof process->profiler_file, bytes_of(path));
        process->profiler_file_id = (struct file_id){makedev(file.stx_dev_major, file.stx_dev_minor), file.stx_ino};
    }
    return false;
}

static void search_descriptors(const struct proc *proc, DIR *fds, struct process *process, int *chunk_fd)
{
    memset(process->repository, 0, sizeof process->repository);
    memset(process->profiler_file, 0, sizeof process->profiler_file);
    process->profiler_file_id = (struct file_id){0};
    *chunk_fd = -1;
    rewinddir(fds);
    for (const struct dirent *entry; (entry = readdir(fds));)
        if (take_descriptor(proc, dirfd(fds), entry->d_name, process))
            *chunk_fd = (int)strtol(entry->d_name, NULL, 10);
}

void repository_find(const struct proc *proc, struct process *process, int *chunk_fd)
{
    DIR *fds = proc_open_entries(proc, "fd");
    bool was_recording = *chunk_fd >= 0;
    char name[16];

    if (!fds)
        return;
    snprintf(name, sizeof name, "%d", *chunk_fd);
    if (!was_recording || !take_descriptor(proc, dirfd(fds), name, process))
        search_descriptors(proc, fds, process, chunk_fd);
    /* A new chunk may have got a descriptor that the search had passed. */
    if (was_recording && *chunk_fd < 0)
        search_descriptors(proc, fds, process, chunk_fd);
    closedir(fds);
}

/* Its files */

/* The path came from the kernel, so it had no link in it. If it has one now, someone has put it there. */
int repository_open(const struct proc *proc, const char *path, struct error *err)
{
    int root = openat(proc->folder, "root", O_PATH | O_CLOEXEC);

    if (root < 0 && errno == ENOENT) {
        proc_has_ended(err);
        return -1;
    }
    int folder = root < 0 ? -1 : hostile_open_folder(root, path, false);
    if (folder < 0)
        error_errno(err, "open the JVM's folder");
    if (root >= 0)
        close(root);
    if (folder < 0 || proc_become_owner(proc, err))
        return folder;
    close(folder);
    return -1;
}

bool repository_list(int folder, void (*on_file)(const struct chunk_file *file, void *context), void *context,
                     struct error *err)
{
    DIR *entries = opendir(fd_path_of(folder).text);
    size_t count = 0;

    if (!entries)
        return error_errno(err, "list the JVM's folder");
    for (const struct dirent *entry; count <= MAX_LISTED_ENTRIES && (entry = readdir(entries)); count++) {
        struct stat status;
        if (!is_chunk_name(entry->d_name) || fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        struct chunk_file file = {.id = {status.st_dev, status.st_ino}, status.st_size, status.st_mtim};
        snprintf(file.name, sizeof file.name, "%s", entry->d_name);
        on_file(&file, context);
    }
    closedir(entries);
    return count <= MAX_LISTED_ENTRIES ||
           error_set(err, ERROR_LIMIT, "the JVM's folder has more than %d entries", MAX_LISTED_ENTRIES);
}

int repository_open_chunk(int folder, const char *name, struct error *err)
{
    errno = EINVAL;

    int fd = is_chunk_name(name) ? hostile_open_file(folder, name, O_RDONLY) : -1;
    if (fd < 0)
        error_errno(err, "open it");
    return fd;
}
