/* host/helper/listeners.h: finds the TCP sockets on which a process listens, and connects to them. */
#pragma once

#include "host/helper/procfs.h"

/* Sets the `network`, the `listeners` and the `addresses` of the process. */
void listeners_find(const struct proc *proc, struct process *process);
/* Returns a connection, or -1, and only if the process still has that socket. Only a child of the helper may call this,
 * because it enters the process's network namespace and becomes its owner. */
int listener_connect(const struct proc *proc, const struct listener *listener, struct error *err);
