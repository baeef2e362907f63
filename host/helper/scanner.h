/* host/helper/scanner.h: keeps track of the processes of this host, at little cost for each. */
#pragma once

#include "host/helper/listeners.h"

struct known_process {
    int64_t pid;
    uint64_t folder_inode; /* This is the inode of /proc/PID. A later process with the same pid has another. */
    int64_t first_seen_ms; /* This and the next are by the monotonic clock. */
    int64_t due_ms;        /* It gets its next look at this time. */
    int64_t start_ticks;
    /* It was last identified with this executable, and had at most this many threads until then. */
    uint64_t executable_hash;
    int64_t most_threads;
    bool is_unreadable;
    int chunk_fd; /* See repository_find(). */
    struct listener_search listener_search;
    struct process *process; /* It is NULL unless this is a JVM or a Go program. */
};

/* Start with all zeros. It lasts as long as the helper does. */
struct scanner {
    struct arena arena;
    ARRAY(struct known_process) all; /* They are in the order of their pids. */
};

bool scanner_scan(struct scanner *scanner, struct error *err);
/* Makes the next scan look at the process, however recently one has. */
void scanner_invalidate(struct scanner *scanner, int64_t pid);
/* Copies what is known of the process, and examines it only if nothing is. */
bool scanner_find(const struct scanner *scanner, struct process_id id, struct process *process, struct error *err);
/* Finds out all about a process, afresh. */
bool scanner_examine(int64_t pid, struct process *process, struct error *err);
