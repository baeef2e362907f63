/* cli/arguments.c: the options that only the command line has, and the parser for all options.
 *
 * A row gives the offset of the member of `struct arguments` that its value goes to. The parser stores text as it is,
 * and each command checks the values that it uses. One name may have several rows, with help that suits each
 * command. */
#include "cli/arguments.h"

#include "core/text.h"
#include "remote/url.h"

#define HELP_COLUMN 26 /* The help of an option starts in this column. */

#define AT(member) offsetof(struct arguments, member)
static const struct option options[] = {
    {OPTIONS_RUN, "--config", "FILE", OPTION_TEXT, AT(config), "YAML file with the targets and settings"},
    {OPTIONS_RUN, "--db", "FILE", OPTION_TEXT, AT(db), "database to write (default: the config's, else profiles.db)"},
    {OPTIONS_RUN, "--discover", NULL, OPTION_FLAG, AT(discover), "collect from the JVMs and Go services of this host"},
    {OPTIONS_RUN, "--attach", NULL, OPTION_FLAG, AT(attach), "start a recording in each such JVM that has none"},
    {OPTIONS_RUN, "--pprof", "URL", OPTION_LIST, AT(pprof), "scrape this Go or native service; may be repeated"},
    {OPTIONS_RUN, "--jfr", "PATH", OPTION_LIST, AT(jfr),
     "tail this JVM repository, directory, file, glob or URL; may be repeated"},
    {OPTIONS_RUN, "--service", "NAME", OPTION_TEXT, AT(service),
     "service of the --pprof and --jfr targets (default: default)"},
    {OPTIONS_RUN, "--interval", "DURATION", OPTION_TEXT, AT(interval),
     "time between collections from the targets given by flag (default: 15s)"},
    {OPTIONS_RUN, "--profile", "NAME", OPTION_LIST, AT(profiles),
     "what to scrape from them, such as mutex; may be repeated (default: cpu, heap and goroutine)"},
    {OPTIONS_RUN, "--threads", NULL, OPTION_FLAG, AT(threads), "keep the threads of their recordings apart"},
    {OPTIONS_RUN, "--listen", "ADDR|off", OPTION_TEXT, AT(listen),
     "where to serve the web UI and the API (default: 127.0.0.1:4044)"},
    {OPTIONS_RUN, "--token-file", "FILE", OPTION_TEXT, AT(token_file), "file with the token that clients must present"},
    {OPTIONS_RUN, "--allow-anonymous", NULL, OPTION_FLAG, AT(allow_anonymous),
     "serve an address beyond loopback with no token"},

    {OPTIONS_IMPORT, "--db", "FILE", OPTION_TEXT, AT(db), "database to write; made if there is none"},
    {OPTIONS_IMPORT, "--service", "NAME", OPTION_TEXT, AT(service),
     "service that the files belong to (default: default)"},
    {OPTIONS_IMPORT, "--instance", "NAME", OPTION_TEXT, AT(instance),
     "instance that they belong to (default: the host name)"},
    {OPTIONS_IMPORT, "--label", "KEY=VALUE", OPTION_LIST, AT(labels), "label to give them; may be repeated"},
    {OPTIONS_IMPORT, "--time", "TIME", OPTION_TEXT, AT(time),
     "when each file ends (default: its own time, else its mtime)"},
    {OPTIONS_IMPORT, "--snapshots", NULL, OPTION_FLAG, AT(snapshots),
     "the files are scrapes of one process: store their differences"},
    {OPTIONS_IMPORT, "--event", "NAME", OPTION_LIST, AT(events),
     "a JFR type to collect too, \"block\" for a block profile, or the event of folded text"},

    {OPTIONS_DATABASE, "--db", "FILE", OPTION_TEXT, AT(db),
     "database to use (default: profiles.db, else /var/lib/stackwell/profiles.db)"},
    {OPTIONS_DISCOVER, "--format", "FORMAT", OPTION_TEXT, AT(report.format),
     "text (the default), json, or yaml for a configuration that collects from them"},
    {OPTIONS_DISCOVER, "--config", "FILE", OPTION_TEXT, AT(config), "apply the rules and the targets of this file"},
    {OPTIONS_ATTACH, "--stop", NULL, OPTION_FLAG, AT(stop), "end the recording that Stackwell has started"},
    {OPTIONS_CHECK, "--config", "FILE", OPTION_TEXT, AT(config),
     "try the targets of this service, with their settings"},
    {OPTIONS_CHECK, "--cpu-duration", "DURATION", OPTION_TEXT, AT(cpu_duration),
     "length of the CPU profile to ask for (default: 10s)"},
    {OPTIONS_COMPACT, "--seal-after", "DURATION", OPTION_TEXT, AT(seal_after),
     "seal the hours older than this; 0s for all (default: the daemon's, else 24h)"},
    {OPTIONS_COMPACT, "--retention", "DURATION", OPTION_TEXT, AT(retention),
     "delete the hours older than this (default: the daemon's, else none)"},
    {OPTIONS_COMPACT, "--max-size", "SIZE", OPTION_TEXT, AT(max_size),
     "seal, thin and then delete the oldest until it fits (default: the daemon's, else none)"},
    {OPTIONS_COMPACT, "--no-thin", NULL, OPTION_FLAG, AT(no_thin), "delete what does not fit, and thin nothing"},
    {OPTIONS_DELETE, "--service", "NAME", OPTION_TEXT, AT(service), "service to delete data of"},
    {OPTIONS_DELETE, "--from", "TIME", OPTION_TEXT, AT(from), "delete only what ended after this time"},
    {OPTIONS_DELETE, "--to", "TIME", OPTION_TEXT, AT(to), "delete only what ended by this time"},
    {OPTIONS_BASE, "--base", "FILE", OPTION_LIST, AT(base), "compare with this file; may be repeated"},
    {OPTIONS_FAIL_ABOVE, "--fail-above", "PERCENT", OPTION_TEXT, AT(fail_above),
     "exit with 3 if anything has grown by more than this, and with 1 if the data cannot tell"},
    {OPTIONS_FILES, "-o", "FILE", OPTION_TEXT, AT(output), "write to this file; its extension may choose the format"},

    {OPTIONS_DECODING, "--raw", NULL, OPTION_FLAG, AT(raw), "correct nothing that the producer of a file got wrong"},
    {OPTIONS_DECODING, "--strict", NULL, OPTION_FLAG, AT(strict),
     "refuse a recording that refers to something it does not define"},
    {OPTIONS_DECODING, "--threads", NULL, OPTION_FLAG, AT(threads), "keep the threads of a recording apart"},
    {OPTIONS_DECODING, "--max-stack-depth", "N", OPTION_TEXT, AT(max_stack_depth),
     "keep this many frames at the leaf end (default: 4096)"},
    {OPTIONS_DECODING, "--sample-rate", "HZ", OPTION_TEXT, AT(sample_rate),
     "the samples a second of folded text, so that they can be given as time"},
    {OPTIONS_DECODING, "--sample-label", "KEY", OPTION_LIST, AT(sample_labels),
     "make this label of pprof samples a label of their series; may be repeated"},
    {OPTIONS_DECODING, "--attribute", "KEY", OPTION_LIST, AT(attributes),
     "keep this label of samples, or field of JFR events, as an attribute; may be repeated"},
    {OPTIONS_DECODING | OPTIONS_RUN, "--binary", "PATH", OPTION_LIST, AT(binaries),
     "symbolize native addresses from this ELF file, or a folder of them; may be repeated"},
    {OPTIONS_DECODING | OPTIONS_RUN, "--debuginfod", "URL", OPTION_LIST, AT(debuginfod),
     "fetch debug files from this server; may be repeated (default: DEBUGINFOD_URLS)"},
    {OPTIONS_DECODING | OPTIONS_RUN, "--symbols", "URL", OPTION_TEXT, AT(symbols),
     "ask the profiled process's symbol endpoint"},
    {0},
};

_Static_assert(offsetof(struct arguments, report) == 0, "the tables of reports give offsets in struct report_options");

static const struct option *find_option(struct option_set accepted, const char *word, size_t length)
{
    const struct option *const tables[] = {report_option_table, accepted.own, options};
    const struct option *option = NULL;

    for (size_t i = 0; !option && i < COUNT_OF(tables); i++)
        option = option_find(tables[i], accepted.groups, (struct bytes){(const uint8_t *)word, length});
    return option;
}

/* `capacity` is the number of words on the command line, which no list can exceed. */
static bool append(struct arguments *arguments, struct string_list *list, const char *item, size_t capacity,
                   struct error *err)
{
    if (!list->items)
        list->items = arena_array(&arguments->arena, capacity, sizeof *list->items);
    if (!list->items)
        return arena_error(&arguments->arena, err);
    list->items[list->count++] = item;
    return true;
}

static bool set_option(struct arguments *arguments, const struct option *option, const char *value, size_t capacity,
                       struct error *err)
{
    void *field = (char *)arguments + option->offset;

    if (option->type == OPTION_FLAG) {
        *(bool *)field = true;
        return !value || error_set(err, ERROR_USAGE, "%s takes no value", option->name);
    }
    if (!value || !*value)
        return error_set(err, ERROR_USAGE, "%s needs a value: %s %s", option->name, option->name, option->value_name);
    if (option->type == OPTION_LIST)
        return append(arguments, field, value, capacity, err);
    if (*(const char **)field)
        return error_set(err, ERROR_USAGE, "%s is given twice", option->name);
    *(const char **)field = value;
    return true;
}

bool arguments_parse(struct arguments *arguments, struct option_set accepted, int count, char **words,
                     struct error *err)
{
    bool options_have_ended = false, ok = true;

    *arguments = (struct arguments){0};
    for (int i = 0; ok && i < count; i++) {
        const char *word = words[i];
        size_t name_length = strcspn(word, "=");
        const struct option *option = find_option(accepted, word, name_length);

        if (options_have_ended || word[0] != '-' || !word[1]) {
            ok = append(arguments, &arguments->files, word, (size_t)count, err);
        } else if (strcmp(word, "--") == 0) {
            options_have_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            arguments->help = true;
        } else if (!option) {
            ok = error_set(err, ERROR_USAGE, "unknown option %.*s", (int)name_length, word);
        } else {
            /* The value follows "=", or is the next word. That may start with one dash, as -15m does. */
            const char *value = word[name_length] ? word + name_length + 1 : NULL;
            if (!value && option->type != OPTION_FLAG && i + 1 < count && strncmp(words[i + 1], "--", 2) != 0)
                value = words[++i];
            ok = set_option(arguments, option, value, (size_t)count, err);
        }
    }
    return ok;
}

static const char *spell_value(const struct option *option, const char *value, struct arena *arena)
{
    struct error ignored;
    struct url url;

    if (strcmp(option->value_name, "URL") == 0 && url_parse(value, arena, &url, &ignored))
        value = url.shown;
    return arena_printf(arena, " %s %s", option->name, text_shell_word(arena, value));
}

const char *arguments_spell(struct arguments *arguments, unsigned groups)
{
    struct arena *arena = &arguments->arena;
    const char *text = "";

    for (const struct option *option = options; option->name; option++) {
        void *field = (char *)arguments + option->offset;
        struct string_list values = {0};
        if (!(option->groups & groups))
            continue;
        if (option->type == OPTION_FLAG && *(bool *)field)
            text = arena_printf(arena, "%s %s", text, option->name);
        if (option->type == OPTION_TEXT && *(const char **)field)
            values = (struct string_list){field, 1};
        if (option->type == OPTION_LIST)
            values = *(struct string_list *)field;
        for (size_t i = 0; i < values.count; i++)
            text = arena_printf(arena, "%s%s", text, spell_value(option, values.items[i], arena));
    }
    return text;
}

static void write_table_help(const struct option *table, unsigned groups, FILE *out)
{
    for (const struct option *option = table; option && option->name; option++) {
        if (!(option->groups & groups))
            continue;
        int width = fprintf(out, "  %s %s", option->name, option->value_name ? option->value_name : "");
        fprintf(out, "%*s%s\n", MAX(HELP_COLUMN - width, 2), "", option->help);
    }
}

void arguments_write_help(struct option_set accepted, FILE *out)
{
    write_table_help(report_option_table, accepted.groups, out);
    write_table_help(accepted.own, accepted.groups, out);
    write_table_help(options, accepted.groups, out);
}
