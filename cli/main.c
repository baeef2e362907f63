#include <errno.h>
#include <time.h>

#include "cli/commands.h"
#include "core/log.h"
#include "report/reports.h"
#include "remote/symbols/elf_lookup.h"

#define REPORT_OPTIONS (OPTIONS_DATABASE | OPTIONS_FILES | OPTIONS_DECODING)

/* A report also takes the options that report_find() gives for its name. */
static const struct command {
    const char *name;
    command_function *run;
    unsigned option_groups;
    const char *operands, *help;
} commands[] = {
    {"run", run_main, OPTIONS_RUN, "", "Collect from JVMs and pprof endpoints until stopped"},
    {"import", import_main, OPTIONS_IMPORT | OPTIONS_DECODING, " FILE...",
     "Add JFR, pprof and folded files to a database, each once"},
    {"top", report_main, REPORT_OPTIONS, " [FILE...]", "List the functions that cost most"},
    {"flame", report_main, REPORT_OPTIONS, " [FILE...]", "Make a flame graph, as one HTML file or as JSON"},
    {"graph", report_main, REPORT_OPTIONS, " [FILE...]", "Make a call graph"},
    {"timeline", report_main, REPORT_OPTIONS, " [FILE...]", "Show a selection over time"},
    {"diff", report_main, REPORT_OPTIONS | OPTIONS_DIFF_FILES, " [FILE...]", "Compare two ranges, selections or files"},
    {"folded", report_main, REPORT_OPTIONS, " [FILE...]", "Print collapsed stacks with their values"},
    {"export", report_main, REPORT_OPTIONS, " [FILE...]",
     "Write a pprof file, for go tool pprof or go build -pgo, or a database"},
    {"inspect", inspect_main, 0, " FILE...", "Say what a file holds"},
    {"targets", targets_main, OPTIONS_DATABASE, "", "Show the state of each target, and the latest gaps"},
    {"status", status_main, OPTIONS_DATABASE, "", "Show what takes the room in a database, and how long it will last"},
    {"compact", compact_main, OPTIONS_DATABASE | OPTIONS_COMPACT, "",
     "Seal and delete old data now, with no daemon running"},
    {"check", check_main, OPTIONS_CHECK, " URL|PATH|SERVICE",
     "Try a target once, and say what it has or what to change"},
    {"check-config", check_config_main, 0, " FILE", "Find the mistakes in a configuration file"},
};

static void write_overview(FILE *out)
{
    fputs("Stackwell collects profiles from JVMs, Go and native services into one SQLite file.\n\n"
          "usage: stackwell COMMAND [OPTION]...\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-14s%s\n", commands[i].name, commands[i].help);
    fputs("\n  stackwell run --service api --pprof http://127.0.0.1:6060\n"
          "  stackwell top --service api --from 03:10 --to 03:15\n\n"
          "`stackwell COMMAND --help` lists a command's options. `stackwell --version` gives the version.\n",
          out);
}

static unsigned option_groups_of(const struct command *command)
{
    const struct report *report = report_find(command->name);

    return command->option_groups | (report ? report->option_groups : 0);
}

static void write_help(const struct command *command)
{
    const struct report *report = report_find(command->name);

    printf("usage: stackwell %s%s%s\n\n%s.\n", command->name, command->option_groups ? " [OPTION]..." : "",
           command->operands, command->help);
    if (report) {
        fputs("It reads the files named, else the database. Formats:", stdout);
        for (size_t i = 0; report->formats[i] != OUTPUT_FORMAT_COUNT; i++)
            printf("%s %s%s", comma(i), output_format_names[report->formats[i]], i ? "" : " (the default)");
        puts(".");
    }
    if (command->option_groups)
        putchar('\n');
    arguments_write_help(option_groups_of(command), stdout);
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
    bool is_parsed = arguments_parse(&arguments, option_groups_of(command), count, words, &err);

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
    if (status == EXIT_USAGE)
        log_info("`stackwell %s --help` lists the options.", command->name);
    return status;
}

static enum exit_status dispatch(int count, char **words)
{
    static char *help_word[] = {"--help"};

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
    for (const struct command *command = commands; command < commands + COUNT_OF(commands); command++)
        if (strcmp(command->name, words[wants_help]) == 0)
            return wants_help ? run_command(command, 1, help_word) : run_command(command, count - 1, words + 1);
    log_error("unknown command \"%s\"; `stackwell --help` lists the commands", words[wants_help]);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], ELF_HELPER_ARGUMENT) == 0)
        return elf_helper_main();
    tzset();
    log_detect_journal();
    enum exit_status status = dispatch(argc - 1, argv + 1);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_error("write to standard output: %s", strerror(errno));
        return EXIT_FAILED;
    }
    return (int)status;
}
