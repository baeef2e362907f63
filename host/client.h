/* host/client.h: how Stackwell looks at other processes. Any thread but the loop's may call these, and they block.
 *
 * All that touches another process is done by a helper process, which the first call starts or connects to. If the
 * variable STACKWELL_HELPER names a socket, the helper is the privileged service that listens there. Otherwise it is a
 * copy of this program, with the same permissions. An error with the `system_code` ESRCH means that the process in
 * question has ended. */
#pragma once

#include <stdatomic.h>

#include "host/process.h"

/* The program is run again with this as its only argument, and must then return helper_main_as_child(). */
#define HOST_HELPER_ARGUMENT "--host-helper"

struct scan {
    process_array processes; /* These are the JVMs and the Go programs, in the order of their pids. */
    size_t unreadable_count; /* This many other processes could not be examined. */
};

/* The commands and the daemon say these in the same words. The first takes the `unreadable_count`. */
#define UNREADABLE_FORMAT "%zu more processes could not be examined; to see those of other users, run Stackwell as root"
#define RECORDING_NOT_ON_DISK "it has a recording already, but one that is delayed, or is kept in memory (disk=false)"

/* The folder of one JVM, by the `id` and the `repository` of its struct process. */
struct repository {
    struct process_id process;
    const char *path;
};

struct repository_listing {
    ARRAY(struct chunk_file) files;
    struct file_id folder;
    int watch; /* This is the inotify watch on the folder, or -1. */
};

/* Once another thread sets `*cancelled`, a call soon fails. That argument may be NULL. */
bool host_scan(struct arena *arena, struct scan *scan, const atomic_bool *cancelled, struct error *err);
/* Looks at one process afresh, whatever it runs. The next scan does so too. */
bool host_examine(int64_t pid, struct process *process, struct error *err);

/* Lists the folder. Unless `inotify_fd` is negative, it also adds a watch for files that come and go. */
bool host_list_chunks(const struct repository *repository, int inotify_fd, struct arena *arena,
                      struct repository_listing *listing, struct error *err);
/* These two return a descriptor that the caller closes, or -1. */
int host_open_chunk(const struct repository *repository, const char *name, struct error *err);
int host_connect(const struct process_socket *socket, struct error *err);

/* Starts Stackwell's recording in a JVM, unless that has any recording. It can take seconds. */
bool host_start_recording(struct process_id jvm, const atomic_bool *cancelled, enum recording_change *change,
                          struct error *err);
bool host_stop_recording(struct process_id jvm, enum recording_change *change, struct error *err);

/* Whether the process is in the caller's own network namespace. It does not block. */
bool host_shares_network(const struct process *process);
/* Whether a call has failed because the helper is out of reach, and not because of the process. */
bool host_helper_is_missing(const struct error *err);
/* Ends the connection, and the helper if it is this program's own. No other call may be under way. */
void host_disconnect(void);
