/* cli/commands.h: the subcommands, and the helpers that several of them share. */
#pragma once

#include "cli/arguments.h"
#include "daemon/config.h"
#include "decoders/options.h"
#include "storage/writer.h"

/* EXIT_GREW means that --fail-above has found a growth. */
enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_GREW };

/* If a command fails, main() shows the message in `err`. A command that has explained itself leaves `err` all zeros. */
typedef enum exit_status command_function(struct arguments *arguments, struct error *err);

command_function run_main, import_main, inspect_main, targets_main, status_main, compact_main, delete_main,
    salvage_main, confirm_clock_main, check_main, check_config_main, report_main, discover_main, attach_main;

static inline enum exit_status exit_status_of(bool ok, const struct error *err)
{
    return ok ? EXIT_DONE : err->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
}

/* `events` are the events that the user named. The result borrows from the arguments. */
bool read_decode_options(const struct arguments *arguments, struct string_list events, struct decode_options *options,
                         struct error *err);
/* Returns the path that --db names, or else that of a database at a usual place. Returns NULL if there is none. */
const char *find_database(const struct arguments *arguments, struct error *err);
/* Does the same for a command that takes no files, and fails with a usage error if any are named. */
const char *find_database_without_files(const struct arguments *arguments, struct error *err);
/* Opens a database for writing, even while a daemon is using it. If no daemon is, this first finishes any upgrade from
 * an older format. */
bool open_writer(struct writer *writer, const char *path, size_t cache_bytes, struct error *err);
/* Fails with a usage error if the command line names any file. */
bool refuse_files(const struct arguments *arguments, struct error *err);
/* Returns 0 unless `text` is a pid. */
int64_t pid_of(const char *text);
/* Prints a line if a daemon has the database and cannot write to it. */
void write_storage_failure(const char *path);
