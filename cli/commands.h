/* cli/commands.h: the subcommands, and what several of them make of their arguments. */
#pragma once

#include "cli/arguments.h"
#include "daemon/config.h"
#include "decoders/options.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_GREW };

/* Unless `err` is left all zeros, its message is shown. */
typedef enum exit_status command_function(struct arguments *arguments, struct error *err);

command_function run_main, import_main, inspect_main, targets_main, status_main, compact_main, check_main,
    check_config_main, report_main;

static inline enum exit_status exit_status_of(bool ok, const struct error *err)
{
    return ok ? EXIT_DONE : err->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
}

/* `events` are those asked for by name. The result borrows from the arguments. */
bool read_decode_options(const struct arguments *arguments, struct string_list events, struct decode_options *options,
                         struct error *err);
/* The database to read: the one named, else one at a usual place. NULL if there is none. */
const char *find_database(const struct arguments *arguments, struct error *err);
bool refuse_files(const struct arguments *arguments, struct error *err);
/* Prints a line if a daemon has the database and cannot write to it. */
void write_storage_failure(const char *path);
