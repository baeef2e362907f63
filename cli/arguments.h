/* cli/arguments.h: the command line. One table of options serves the parser and --help. */
#pragma once

#include <stdio.h>

#include "core/arena.h"
#include "report/options.h"

/* As they were typed. What was not given is zero. */
struct arguments {
    struct report_options report; /* First, so that the offsets of its table hold here too. */
    struct arena arena;           /* Also for whatever the command makes of them. */
    const char *command;
    bool help;
    struct string_list files;

    const char *config, *db, *service, *instance, *interval, *listen, *token_file, *time;
    struct string_list pprof, jfr, profiles, labels, events, sample_labels;
    bool allow_anonymous, snapshots;
    const char *seal_after, *retention, *max_size, *cpu_duration;

    bool raw, strict, threads;
    const char *max_stack_depth, *sample_rate, *symbols;
    struct string_list binaries, debuginfod;

    const char *output, *fail_above;
    struct string_list base;
};

/* The caller releases the arena, also on failure. Every error is an ERROR_USAGE. */
bool arguments_parse(struct arguments *arguments, unsigned groups, int count, char **words, struct error *err);
void arguments_write_help(unsigned groups, FILE *out);
