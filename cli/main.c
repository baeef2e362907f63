/* cli/main.c: the table of commands, the help, and the program's entry point.
 *
 * The first word chooses a command, and the command's option groups say how the other words are parsed. A command
 * returns its exit status, and its error is logged here. The report commands come from the table in
 * report/reports.c. */
#include <errno.h>
#include <time.h>

#include "cli/commands.h"
#include "core/log.h"
#include "host/client.h"
#include "host/helper/requests.h"
#include "remote/symbols/elf_lookup.h"
#include "report/reports.h"
#include "storage/store.h"

struct command {
    const char *name;
    command_function *run;
    unsigned option_groups;
    const char *operands, *help;
    const struct report *report; /* It is NULL unless the command is a report. */
};

static const struct command commands[] = {
    {"run", run_main, OPTIONS_RUN, "", "Collect from JVMs and pprof endpoints until stopped"},
    {"discover", discover_main, OPTIONS_DISCOVER, "",
     "List the JVMs and Go services of this host, and what each needs"},
    {"attach", attach_main, OPTIONS_ATTACH, " PID...", "Start a recording in running JVMs"},
    {"import", import_main, OPTIONS_IMPORT | OPTIONS_DECODING, " FILE...",
     "Add profile files to a database, each once"},
    /* The row without a name stands for all reports that have a command. */
    {NULL, report_main, OPTIONS_DATABASE | OPTIONS_FILES | OPTIONS_DECODING, " [FILE...]"},
    {"inspect", inspect_main, 0, " FILE...", "Say what a file holds"},
    {"targets", targets_main, OPTIONS_DATABASE, "", "Show the state of each target, and the latest gaps"},
    {"status", status_main, OPTIONS_DATABASE, "", "Show what takes the space in a database, and how long it will last"},
    {"compact", compact_main, OPTIONS_DATABASE | OPTIONS_COMPACT, "",
     "Seal, thin and delete old data now, with no daemon running"},
    {"delete", delete_main, OPTIONS_DATABASE | OPTIONS_DELETE, "", "Delete the data of a service, or a range of it"},
    {"salvage", salvage_main, OPTIONS_DATABASE, "", "Rebuild a damaged database from what can still be read"},
    {"confirm-clock", confirm_clock_main, OPTIONS_DATABASE, "", "Let retention trust a clock that has jumped ahead"},
    {"check", check_main, OPTIONS_CHECK, " PID|URL|PATH|SERVICE",
     "Try a target once, and say what it has or what to change"},
    {"check-config", check_config_main, 0, " FILE", "Find the mistakes in a configuration file"},
};

static struct command command_of_report(const struct command *row, const struct report *report)
{
    struct command command = *row;

    command.name = report->name;
    command.help = report->help;
    command.option_groups |= report_option_groups(report);
    command.report = report;
    return command;
}

/* Returns false if there is no command of that name. */
static bool find_command(const char *name, struct command *found)
{
    const struct report *report = report_find(name);

    for (const struct command *row = commands; row < commands + COUNT_OF(commands); row++) {
        if (row->name && strcmp(row->name, name) == 0) {
            *found = *row;
            return true;
        }
        if (!row->name && report && report->help) {
            *found = command_of_report(row, report);
            return true;
        }
    }
    return false;
}

static void write_command_list(FILE *out)
{
    for (const struct command *row = commands; row < commands + COUNT_OF(commands); row++) {
        if (row->name) {
            fprintf(out, "  %-15s%s\n", row->name, row->help);
            continue;
        }
        for (size_t i = 0; report_table[i]; i++)
            if (report_table[i]->help)
                fprintf(out, "  %-15s%s\n", report_table[i]->name, report_table[i]->help);
    }
}

static void write_overview(FILE *out)
{
    fputs("Stackwell collects profiles from JVMs, Go and native services into one SQLite file.\n\n"
          "usage: stackwell COMMAND [OPTION]...\n\n",
          out);
    write_command_list(out);
    fputs("\n  stackwell run --discover --attach\n"
          "  stackwell explain --from 03:10 --to 03:15\n"
          "  stackwell top --service api --from 03:10 --to 03:15\n\n"
          "`stackwell COMMAND --help` lists a command's options. `stackwell --version` gives the version.\n",
          out);
}

static struct option_set options_of(const struct command *command)
{
    return (struct option_set){command->option_groups, command->report ? command->report->options : NULL};
}

static void write_help(const struct command *command)
{
    const struct report *report = command->report;

    printf("usage: stackwell %s%s%s\n\n%s.\n", command->name, command->option_groups ? " [OPTION]..." : "",
           command->operands, command->help);
    if (report) {
        fputs("It reads the files named, else the database. Formats:", stdout);
        for (size_t i = 0; report->formats[i] != END_OF_FORMATS; i++)
            printf(i == 0 ? " %s (the default)" : ", %s", output_formats[report->formats[i]].name);
        puts(".");
    }
    if (command->option_groups)
        putchar('\n');
    arguments_write_help(options_of(command), stdout);
    if (command->option_groups & (OPTIONS_FILES | OPTIONS_IMPORT))
        printf("\nA TIME is 03:10, \"2026-12-25 03:10\", RFC 3339, Unix seconds or -15m. With no zone of its own it is "
               "in\n"
               "the local one, now %s; TZ changes that.\n",
               time_zone_label(time_now_ms()).text);
}

static enum exit_status run_command(const struct command *command, int count, char **words)
{
    struct arguments arguments;
    struct error err = {0};
    enum exit_status status = EXIT_DONE;
    bool is_parsed = arguments_parse(&arguments, options_of(command), count, words, &err);

    arguments.command = command->name;
    if (!is_parsed)
        status = exit_status_of(false, &err);
    else if (arguments.help)
        write_help(command);
    else
        status = command->run(&arguments, &err);
    arena_release(&arguments.arena);

    if (status != EXIT_DONE && err.kind)
        log_error("%s", err.message);
    if (status != EXIT_DONE && err.kind == ERROR_DAMAGE && command->run != salvage_main)
        log_info("`stackwell salvage` rebuilds a damaged database from what can still be read.");
    if (status == EXIT_USAGE)
        log_info("`stackwell %s --help` lists the options.", command->name);
    return status;
}

static enum exit_status dispatch(int count, char **words)
{
    static char *help_word[] = {"--help"};
    struct command command;

    if (count == 0) {
        write_overview(stderr);
        return EXIT_USAGE;
    }
    bool wants_help = strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0 || strcmp(words[0], "help") == 0;
    if (wants_help && count == 1) {
        write_overview(stdout);
        return EXIT_DONE;
    }
    if (strcmp(words[0], "--version") == 0) {
        puts("stackwell " STACKWELL_VERSION);
        return EXIT_DONE;
    }
    const char *name = wants_help ? words[1] : words[0];
    if (!find_command(name, &command)) {
        log_error("unknown command \"%s\"; `stackwell --help` lists the commands", name);
        return EXIT_USAGE;
    }
    return wants_help ? run_command(&command, 1, help_word) : run_command(&command, count - 1, words + 1);
}

int main(int argc, char **argv)
{
    /* The program starts itself with this argument, to read ELF files in a process of their own. */
    if (argc == 2 && strcmp(argv[1], ELF_HELPER_ARGUMENT) == 0)
        return elf_helper_main();
    /* It does the same to look at other processes. */
    if (argc == 2 && strcmp(argv[1], HOST_HELPER_ARGUMENT) == 0)
        return helper_main_as_child();
    tzset();
    store_configure_sqlite();
    log_detect_journal();
    enum exit_status status = dispatch(argc - 1, argv + 1);

    host_disconnect();
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_error("write to standard output: %s", strerror(errno));
        return EXIT_FAILED;
    }
    return (int)status;
}
