/* sources/processes/survey.h: one look at this host's processes, for a command. It changes nothing, and it blocks. */
#pragma once

#include "sources/processes/candidate.h"

struct survey {
    struct candidate *candidates; /* They are in the order of their pids. */
    size_t count;
    size_t unreadable_count; /* This is as in struct scan. */
};

/* Looks at the JVMs and the Go programs, or if `pid` is not 0 at that one process, whatever it runs. The result lives
 * in `arena`. */
bool survey_make(struct survey *survey, int64_t pid, const struct discover_settings *settings,
                 const struct target_list *configured, struct arena *arena, struct error *err);
/* For `stackwell check`: prints what the process is, and tries it once or says what it needs. Returns whether it can be
 * collected as it is. It is in check.c. */
bool survey_check(const struct candidate *candidate, const struct discover_settings *settings);
