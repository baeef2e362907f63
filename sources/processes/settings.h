/* sources/processes/settings.h: the `discover` section of the configuration, which has the daemon follow the JVMs and
 * the Go services of this host. */
#pragma once

#include "sources/target.h"

struct discover_settings {
    bool is_enabled, attaches;
    struct string_list include, exclude; /* These are rules: see rules.h. */
    int64_t refresh_ms;
    struct target_config pattern; /* Each target starts as a copy of this, less the keys of the other runtime. */
};

#define DISCOVER_SETTINGS_DEFAULT ((struct discover_settings){.refresh_ms = 5 * SECOND_MS})

extern const struct key discover_keys[];

/* Finds the mistakes that would otherwise show only when the first process is found. */
bool discover_settings_check(const struct discover_settings *settings, struct error *err);
/* The start of a target for a process of that runtime. */
struct target_config discover_pattern_for(const struct discover_settings *settings, enum runtime runtime);
