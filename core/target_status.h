/* core/target_status.h: how collection from one target is going. docs/sql.md explains each state. */
#pragma once

#include "core/arena.h"

#define TARGET_STARTING "starting"
#define TARGET_WAITING "waiting"
#define TARGET_UP "up"
#define TARGET_DEGRADED "degraded"
#define TARGET_DOWN "down"

static inline bool target_state_is_failing(const char *state)
{
    return strcmp(state, TARGET_DOWN) == 0 || strcmp(state, TARGET_DEGRADED) == 0;
}

struct target_status {
    const char *service, *instance, *source, *state;
    int64_t last_success_ms; /* 0 for none; when written, that keeps the stored one. */
    const char *last_error;  /* NULL for none. */
};

typedef ARRAY(struct target_status) target_status_array;
