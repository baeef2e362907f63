#include "cli/arguments.h"

enum option_type { FLAG, TEXT, LIST };

struct option {
    enum option_group group;
    const char *name;
    const char *value_name;
    enum option_type type;
    size_t offset;
    const char *help;
};

#define AT(member) offsetof(struct arguments, member)
static const struct option options[] = {
    {OPTIONS_RUN, "--config", "FILE", TEXT, AT(config), "YAML file with the targets and settings"},
    {OPTIONS_RUN, "--db", "FILE", TEXT, AT(db), "database to write (default: the config's, else profiles.db)"},
    {OPTIONS_RUN, "--pprof", "URL", LIST, AT(pprof), "scrape this Go service; may be repeated"},
    {OPTIONS_RUN, "--jfr", "PATH", LIST, AT(jfr),
     "tail this JVM repository, directory, file, glob or URL; may be repeated"},
    {OPTIONS_RUN, "--service", "NAME", TEXT, AT(service), "service of the targets given by flag (default: default)"},
    {OPTIONS_RUN, "--interval", "DURATION", TEXT, AT(interval), "time between collections from them (default: 15s)"},
    {OPTIONS_RUN, "--listen", "ADDR|off", TEXT, AT(listen), "reserved for the web page; only \"off\" has an effect"},

    {OPTIONS_IMPORT, "--db", "FILE", TEXT, AT(db), "database to write; made if there is none"},
    {OPTIONS_IMPORT, "--service", "NAME", TEXT, AT(service), "service that the files belong to (default: default)"},
    {OPTIONS_IMPORT, "--instance", "NAME", TEXT, AT(instance), "instance that they belong to (default: the host name)"},
    {OPTIONS_IMPORT, "--label", "KEY=VALUE", LIST, AT(labels), "label to give them; may be repeated"},
    {OPTIONS_IMPORT, "--time", "TIME", TEXT, AT(time), "when each file ends (default: its own time, else its mtime)"},
    {OPTIONS_IMPORT, "--snapshots", NULL, FLAG, AT(snapshots),
     "the files are scrapes of one process: store their differences"},
    {OPTIONS_IMPORT, "--event", "NAME", LIST, AT(events),
     "a JFR type to collect too, or \"block\" for a block profile; may be repeated"},

    {OPTIONS_DATABASE, "--db", "FILE", TEXT, AT(db),
     "database to read (default: profiles.db, else /var/lib/stackwell/profiles.db)"},
    {OPTIONS_SELECTION, "--event", "NAME", TEXT, AT(event),
     "cpu, wall, alloc, heap, lock, park, block, goroutine or a JFR type"},
    {OPTIONS_SELECTION, "--service", "NAME", TEXT, AT(service), "only this service"},
    {OPTIONS_SELECTION, "--select", "SELECTOR", TEXT, AT(select),
     "only series with these labels: '{env=\"prod\",instance=~\"a.*\"}'"},
    {OPTIONS_SELECTION, "--from", "TIME", TEXT, AT(from), "only data that ends after this time"},
    {OPTIONS_SELECTION, "--to", "TIME", TEXT, AT(to), "only data that ends at or before this time"},
    {OPTIONS_SELECTION, "--last", "DURATION", TEXT, AT(last), "only this long before now, such as 15m"},
    {OPTIONS_SELECTION, "--sample-index", "NAME|N", TEXT, AT(sample_index),
     "a pprof sample type, such as alloc_objects"},

    {OPTIONS_DECODING, "--raw", NULL, FLAG, AT(raw), "correct nothing that the producer of a file got wrong"},
    {OPTIONS_DECODING, "--strict", NULL, FLAG, AT(strict),
     "refuse a recording that refers to something it does not define"},
    {OPTIONS_DECODING, "--threads", NULL, FLAG, AT(threads), "keep the threads of a recording apart"},
    {OPTIONS_DECODING, "--max-stack-depth", "N", TEXT, AT(max_stack_depth),
     "keep this many frames at the leaf end (default: 4096)"},
    {OPTIONS_DECODING, "--sample-label", "KEY", LIST, AT(sample_labels),
     "keep this label of pprof samples; may be repeated"},

    {OPTIONS_TOP, "--unit", "UNIT", TEXT, AT(unit), "show values in ms, s, kB, MB and so on (default: auto)"},
    {OPTIONS_TOP, "--limit", "N", TEXT, AT(limit), "show this many rows; 0 for all (default: 30)"},
    {OPTIONS_OUTPUT, "-o", "FILE", TEXT, AT(output), "write to this file, not to standard output"},
};

static const struct option *find_option(unsigned groups, const char *word, size_t length)
{
    for (const struct option *option = options; option < options + COUNT_OF(options); option++)
        if (option->group & groups && strlen(option->name) == length && strncmp(option->name, word, length) == 0)
            return option;
    return NULL;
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

    if (option->type == FLAG) {
        *(bool *)field = true;
        return !value || error_set(err, ERROR_USAGE, "%s takes no value", option->name);
    }
    if (!value || !*value)
        return error_set(err, ERROR_USAGE, "%s needs a value: %s %s", option->name, option->name, option->value_name);
    if (option->type == LIST)
        return append(arguments, field, value, capacity, err);
    if (*(const char **)field)
        return error_set(err, ERROR_USAGE, "%s is given twice", option->name);
    *(const char **)field = value;
    return true;
}

bool arguments_parse(struct arguments *arguments, unsigned groups, int count, char **words, struct error *err)
{
    bool options_have_ended = false, ok = true;

    *arguments = (struct arguments){0};
    for (int i = 0; ok && i < count; i++) {
        const char *word = words[i];
        size_t name_length = strcspn(word, "=");
        const struct option *option = find_option(groups, word, name_length);

        if (options_have_ended || word[0] != '-' || !word[1]) {
            ok = append(arguments, &arguments->files, word, (size_t)count, err);
        } else if (strcmp(word, "--") == 0) {
            options_have_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            arguments->help = true;
        } else if (!option) {
            ok = error_set(err, ERROR_USAGE, "unknown option %.*s", (int)name_length, word);
        } else {
            const char *value = word[name_length] ? word + name_length + 1 : NULL;
            if (!value && option->type != FLAG && i + 1 < count && strncmp(words[i + 1], "--", 2) != 0)
                value = words[++i];
            ok = set_option(arguments, option, value, (size_t)count, err);
        }
    }
    return ok;
}

void arguments_write_help(unsigned groups, FILE *out)
{
    for (const struct option *option = options; option < options + COUNT_OF(options); option++) {
        if (!(option->group & groups))
            continue;
        int width = fprintf(out, "  %s %s", option->name, option->value_name ? option->value_name : "");
        fprintf(out, "%*s%s\n", MAX(26 - width, 2), "", option->help);
    }
}

bool arguments_blame(const char *option, struct error *err)
{
    err->kind = ERROR_USAGE;
    return error_wrap(err, "%s", option);
}
