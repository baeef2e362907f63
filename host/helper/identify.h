/* host/helper/identify.h: finds out what a process runs, and what its service is called. */
#pragma once

#include "host/helper/procfs.h"

/* Fills in all of `process` but what its descriptors show. It takes a millisecond or more, and at most a few seconds.
 * Returns false if the process has ended, or is a thread. */
bool identify_process(struct proc *proc, struct process *process, struct error *err);
