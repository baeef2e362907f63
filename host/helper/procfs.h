/* host/helper/procfs.h: reads what /proc says of a process.
 *
 * A process is held by a descriptor of its folder in /proc. That stays with the one process, so whatever is read or
 * signalled through it cannot be a later process with the same pid. */
#pragma once

#include <dirent.h>
#include <stdio.h>

#include "host/process.h"

/* The parts of /proc/PID/stat that matter here. */
struct proc_stat {
    char name[16];
    char state;
    int64_t parent, thread_count, start_ticks;
    bool is_kernel_thread, catches_sigquit, catches_sigprof;
};

#define PROC_MAX_GROUPS 1024

struct proc {
    int folder;
    struct process_id id;
    struct proc_stat stat;
    /* proc_read_status() fills in the rest. */
    int64_t inner_pid;
    int64_t anonymous_kib; /* This is the part of its resident memory that no file backs. */
    uid_t uid;
    gid_t gid, groups[PROC_MAX_GROUPS];
    size_t group_count;
};

/* Opens the process that has this pid now. A zombie counts as ended. If it succeeds, call proc_close(). */
bool proc_open(struct proc *proc, int64_t pid, struct error *err);
/* Does the same, but only if that is still the process `id`. It also reads the status. */
bool proc_reopen(struct proc *proc, struct process_id id, struct error *err);
void proc_close(struct proc *proc);
bool proc_read_status(struct proc *proc, struct error *err);
/* Sets the error that says that a process has ended. Returns false. */
bool proc_has_ended(struct error *err);
int64_t proc_age_ms(const struct proc *proc);

/* Returns up to `max_bytes` of the file `name` in `folder`, or no bytes if it cannot be read. */
struct bytes proc_read(int folder, const char *name, size_t max_bytes, struct arena *arena);
/* Does the same for an open file, which it closes. It accepts -1. */
struct bytes proc_read_fd(int fd, size_t max_bytes, struct arena *arena);
/* Opens a file of the process to read it by lines. Returns NULL on failure. */
FILE *proc_open_lines(const struct proc *proc, const char *name);
/* Opens a folder of the process, such as "fd", to list it. Returns NULL on failure. */
DIR *proc_open_entries(const struct proc *proc, const char *name);
/* Returns false, with an empty `target`, if the link cannot be read or is too long. */
bool proc_read_link(int folder, const char *name, char *target, size_t target_size);
/* The name of the process's executable, without its folder. On failure errno says why. */
bool proc_executable_name(const struct proc *proc, char name[PROCESS_NAME_BYTES]);
/* The value of a variable in the text of /proc/PID/environ, or no bytes. */
struct bytes proc_variable(struct bytes environment, const char *name);

/* Gives up every capability for good, and takes the user and the groups of the process. After that, the caller can open
 * and signal no more than the process itself can. Only a child of the helper may call this. */
bool proc_become_owner(const struct proc *proc, struct error *err);
