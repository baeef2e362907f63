/* host/helper/recording.h: starts and stops Stackwell's recording in a running JVM. Only a child of the helper may call
 * these, because they make it the JVM's owner. */
#pragma once

#include "host/helper/procfs.h"

bool recording_start(const struct proc *proc, enum recording_change *change, struct error *err);
bool recording_stop(const struct proc *proc, enum recording_change *change, struct error *err);
