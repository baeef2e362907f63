/* host/helper/repository.h: finds the folder that a JVM records to, and hands over the files in it. */
#pragma once

#include "host/helper/procfs.h"

/* Sets the `repository` and the `profiler_file` of a JVM from the files that it has open. It touches none of them.
 * `*chunk_fd` is the JVM's descriptor that showed the repository last time, or -1, and is tried first. */
void repository_find(const struct proc *proc, struct process *process, int *chunk_fd);

/* Only a child of the helper may call the rest, because the first makes it the JVM's owner. Each int is a descriptor,
 * or -1. */

int repository_open(const struct proc *proc, const char *path, struct error *err);
/* Passes each chunk file to `on_file`. */
bool repository_list(int folder, void (*on_file)(const struct chunk_file *file, void *context), void *context,
                     struct error *err);
int repository_open_chunk(int folder, const char *name, struct error *err);
