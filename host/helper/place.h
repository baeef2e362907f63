/* host/helper/place.h: finds the systemd service, the container and the pod that a process runs in. */
#pragma once

#include "host/helper/procfs.h"

/* Fills in `place`, which must be all zeros. Returns whether its unit is there to run this process, and has not
 * merely started it, as cron or a build agent would. */
bool place_find(const struct proc *proc, struct arena *arena, struct process_place *place);
