/* cli/commands.c: the helpers that several commands share. They check arguments, and find and open the database.
 * Each command itself has a file of its own. */
#include "cli/commands.h"

#include <errno.h>
#include <unistd.h>

#include "core/attributes.h"
#include "core/text.h"
#include "storage/lock.h"
#include "storage/reader.h"
#include "storage/upgrade.h"

static bool check_sample_labels(struct string_list keys, struct error *err)
{
    if (keys.count > SAMPLE_LABELS_MAX_COUNT)
        return error_set(err, ERROR_USAGE, "--sample-label: there can be at most %d", SAMPLE_LABELS_MAX_COUNT);
    return labels_check_keys(keys, err) || option_error("--sample-label", err);
}

bool read_decode_options(const struct arguments *arguments, struct string_list events, struct decode_options *options,
                         struct error *err)
{
    int64_t depth = 0, rate = 0;

    if (arguments->max_stack_depth && !text_parse_integer(arguments->max_stack_depth, 1, STACK_MAX_DEPTH, &depth, err))
        return option_error("--max-stack-depth", err);
    if (arguments->sample_rate && !text_parse_integer(arguments->sample_rate, 1, NS_PER_MS * SECOND_MS, &rate, err))
        return option_error("--sample-rate", err);
    *options = (struct decode_options){
        .raw = arguments->raw,
        .max_stack_depth = (size_t)depth,
        .keeps_service = arguments->service,
        .keeps_instance = arguments->instance,
        .strict = arguments->strict,
        .split_threads = arguments->threads,
        .extra_events = events,
        .sample_labels = arguments->sample_labels,
        .attributes = arguments->attributes,
        .contention_is_block = string_list_has(events, EVENT_BLOCK),
        .folded_event = events.count ? events.items[0] : NULL,
        .folded_period_ns = rate ? NS_PER_MS * SECOND_MS / rate : 0,
    };
    return check_sample_labels(arguments->sample_labels, err) &&
           (attributes_check_keys(arguments->attributes, err) || option_error("--attribute", err));
}

static bool is_missing(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

const char *find_database(const struct arguments *arguments, struct error *err)
{
    const char *path = arguments->db                  ? arguments->db
                       : is_missing(DEFAULT_DATABASE) ? SYSTEM_DATABASE
                                                      : DEFAULT_DATABASE;

    if (!is_missing(path))
        return reader_check_file(path, err) ? path : NULL;
    if (arguments->db)
        error_set(err, ERROR_INPUT, "database %s: there is no such file", path);
    else
        error_set(err, ERROR_USAGE, "there is no %s here and no %s; name a database with --db", DEFAULT_DATABASE,
                  SYSTEM_DATABASE);
    return NULL;
}

const char *find_database_without_files(const struct arguments *arguments, struct error *err)
{
    return refuse_files(arguments, err) ? find_database(arguments, err) : NULL;
}

bool open_writer(struct writer *writer, const char *path, size_t cache_bytes, struct error *err)
{
    if (!writer_open(writer, path, cache_bytes, err))
        return false;
    if (lock_is_held(path) || upgrade_finish(writer, err))
        return true;
    writer_close(writer);
    return false;
}

bool refuse_files(const struct arguments *arguments, struct error *err)
{
    return !arguments->files.count ||
           error_set(err, ERROR_USAGE, "\"%s\" is not an option, and this command takes no files",
                     arguments->files.items[0]);
}

int64_t pid_of(const char *text)
{
    struct error ignored;
    int64_t pid;

    return text_parse_integer(text, 1, INT32_MAX, &pid, &ignored) ? pid : 0;
}

void write_storage_failure(const char *path)
{
    struct error storage_failure;

    if (!lock_read_failure(path, &storage_failure))
        return;
    fputs("The daemon is not storing: ", stdout);
    text_print(stdout, storage_failure.message, 0);
    putchar('\n');
}
