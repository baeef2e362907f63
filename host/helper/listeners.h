/* host/helper/listeners.h: finds the TCP sockets on which a process listens, and connects to them. */
#pragma once

#include "host/helper/procfs.h"

/* What one search leaves for the next search of the same process. Start with all zeros. */
struct listener_search {
    int64_t searched_ms, read_ms; /* Its descriptors, and the tables of sockets, were last read at these times. */
    uint64_t socket_sum;          /* This changes when its sockets do. */
};

/* Sets the `network`, the `listeners` and the `addresses` of the process, unless they are recent enough. */
void listeners_find(const struct proc *proc, struct listener_search *search, struct process *process);
/* Returns a connection, or -1. It fails if the process no longer has that socket. Only a child of the helper may call
 * this, because it enters the process's network namespace and becomes its owner. */
int listener_connect(const struct proc *proc, const struct listener *listener, struct error *err);
