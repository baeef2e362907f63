/* sources/check.h: `stackwell check`. Each half prints what it finds, and returns whether the target works. */
#pragma once

#include "config/config.h"

bool check_url(const struct target_config *target);
bool check_path(const struct target_config *target);

/* A line of findings, or of what to do about them. Any text is safe in it. */
void check_say(const char *format, ...) PRINTF_LIKE(1);
#define check_advise(...) check_say("  -> " __VA_ARGS__)
/* Lists its events with their counts, after `name`. Returns whether one is `cpu` or `wall`. */
bool check_say_events(const char *name, const struct profile *profile);
