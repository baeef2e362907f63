/* sources/processes/configured.h: tells whether a process is a target already, so that it is not collected twice. */
#pragma once

#include "sources/target.h"

/* The targets of the configuration file, and those that file_sd_configs and http_sd_configs have listed. */
struct configured_targets {
    const struct target_list *lists[1 + CONFIG_MAX_DISCOVERIES];
    size_t count;
};

/* Returns the target that collects from the process, or NULL. It blocks. */
const struct target_config *configured_find(const struct configured_targets *targets, const struct process *process);
