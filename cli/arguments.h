/* cli/arguments.h: the command line. One table of options serves the parser and --help. */
#pragma once

#include <stdio.h>

#include "core/arena.h"

/* A command takes the options of the groups that it names. */
enum option_group {
    OPTIONS_RUN = 1 << 0,
    OPTIONS_IMPORT = 1 << 1,
    OPTIONS_DATABASE = 1 << 2,
    OPTIONS_SELECTION = 1 << 3,
    OPTIONS_DECODING = 1 << 4,
    OPTIONS_OUTPUT = 1 << 5,
    OPTIONS_TOP = 1 << 6,
};

/* As they were typed. What was not given is zero. */
struct arguments {
    struct arena arena; /* Also for whatever the command makes of them. */
    bool help;
    struct string_list files;

    const char *config, *db, *service, *instance, *interval, *listen, *time;
    struct string_list pprof, jfr, labels, events, sample_labels;
    bool snapshots;

    const char *event, *select, *from, *to, *last, *sample_index;
    bool raw, strict, threads;
    const char *max_stack_depth;

    const char *output, *unit, *limit;
};

/* The caller releases the arena, also on failure. Every error is an ERROR_USAGE. */
bool arguments_parse(struct arguments *arguments, unsigned groups, int count, char **words, struct error *err);
void arguments_write_help(unsigned groups, FILE *out);
/* Makes `err` a usage error about that option. Returns false. */
bool arguments_blame(const char *option, struct error *err);
