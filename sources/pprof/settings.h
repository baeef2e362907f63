/* sources/pprof/settings.h: the keys of a pprof target, and the URLs that follow from them. */
#pragma once

#include "remote/symbols/settings.h"

/* The profiles that a target can serve. Each has a URL of its own. */
enum pprof_profile {
    PROFILE_CPU,
    PROFILE_HEAP,
    PROFILE_GOROUTINE,
    PROFILE_MUTEX,
    PROFILE_BLOCK,
    PROFILE_GROWTH,
    PROFILE_CONTENTION,
    PROFILE_COUNT
};

extern const char *const pprof_profile_names[PROFILE_COUNT];

struct pprof_settings {
    /* These are the keys. pprof_validate() rewrites them in a canonical form, so it must not see them twice. */
    const char *address; /* This is the URL under which the profiles are. It may hold credentials. */
    struct string_list profiles, sample_labels;
    struct string_list deltas; /* These profiles count only what has happened since they were last asked for. */
    const char *paths[PROFILE_COUNT];
    const char *symbols; /* This is a URL, or "off". */
    int64_t cpu_duration_ms;

    /* pprof_validate() works these out. */
    const char *urls[PROFILE_COUNT];     /* The URL of a profile that is not scraped is NULL. */
    int64_t durations_ms[PROFILE_COUNT]; /* Each URL asks the target to profile for this long, or 0 for an instant. */
    bool serves_deltas[PROFILE_COUNT];   /* The profile is among `deltas`, or has one of godeltaprof's paths. */
    struct symbol_endpoint symbol_endpoint;
};

struct target_config;

/* Their offsets are in struct target_config. */
extern const struct key pprof_keys[];
/* Fails on a name that is neither among `pprof_profile_names` nor one of godeltaprof's. */
bool pprof_check_profiles(struct string_list names, struct error *err);
/* The same, as the `check` of a key. */
bool pprof_check_profiles_key(const void *field, struct error *err);
/* These are the `validate` and the `check` of the pprof source type. The second is in check.c. */
bool pprof_validate(struct target_config *target, struct arena *arena, struct error *err);
bool pprof_check(const struct target_config *target);
