/* sources/jfr/settings.h: the keys of a JFR target, whether its recordings are files or behind a URL. */
#pragma once

#include "core/schema.h"
#include "decoders/options.h"

/* The source of a discovered JVM is this, its pid, and the path of its folder from its own root. That is no path here,
 * so nothing but the helper ever opens it. */
#define JFR_PROCESS_SCHEME "process://"

struct jfr_settings {
    const char *address; /* This is a path, a glob or a URL. A URL may hold credentials. */
    bool threads;
    struct string_list extra_events;
};

struct target_config;

/* Their offsets are in struct target_config. */
extern const struct key jfr_keys[];
/* Fills in the defaults of the common keys. */
void jfr_set_defaults(struct target_config *target);
struct decode_options jfr_decode_options(const struct jfr_settings *settings);
/* This is the `check` of the source type for files. It is in check.c. */
bool jfr_check_files(const struct target_config *target);
