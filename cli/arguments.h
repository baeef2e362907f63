/* cli/arguments.h: parses the command line. The parser and --help read the same tables of options. */
#pragma once

#include <stdio.h>

#include "core/arena.h"
#include "report/options.h"

/* The arguments as they were typed. An option that was not given is zero. The strings belong to argv. */
struct arguments {
    struct report_options report; /* It comes first, so that offsets within it are valid here too. */
    struct arena arena;           /* It holds the lists, and a command may allocate from it too. */
    const char *command;
    bool help;
    struct string_list files;

    const char *config, *db, *service, *instance, *interval, *listen, *token_file, *time;
    struct string_list pprof, jfr, profiles, labels, events, sample_labels, attributes;
    bool allow_anonymous, snapshots, no_thin, discover, attach, stop;
    const char *from, *to;
    const char *seal_after, *retention, *max_size, *cpu_duration;

    bool raw, strict, threads;
    const char *max_stack_depth, *sample_rate, *symbols;
    struct string_list binaries, debuginfod;

    const char *output, *fail_above;
    struct string_list base;
};

/* The options that one command takes. */
struct option_set {
    unsigned groups;
    const struct option *own; /* It is the table of a report's own options, or NULL. */
};

/* The caller releases the arena, also on failure. A mistake on the command line is an ERROR_USAGE. */
bool arguments_parse(struct arguments *arguments, struct option_set accepted, int count, char **words,
                     struct error *err);
/* Spells the given options of these groups for a shell, each after a space. It covers only the options that the command
 * line alone has, and leaves out any credentials in a URL. The result lives in the arguments' arena. */
const char *arguments_spell(struct arguments *arguments, unsigned groups);
void arguments_write_help(struct option_set accepted, FILE *out);
