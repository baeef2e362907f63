/* core/target_status.h: the state of collection from one target. docs/sql.md explains each state. */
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

/* The strings are borrowed. `state` is one of the TARGET_ strings. */
struct target_status {
    const char *service, *instance, *source, *state;
    int64_t last_success_ms; /* 0 means none. Writing a status with 0 keeps the time that is stored. */
    const char *last_error;  /* NULL if there is no error to show. */
};

typedef ARRAY(struct target_status) target_status_array;
