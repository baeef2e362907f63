/* cli/import.c: `stackwell import`, which stores files in a database. All options are checked before the database is
 * opened, so a mistake in them creates no file. The files then go through one feed, one after another. */
#include "ingest/import.h"

#include "cli/commands.h"
#include "cli/symbol_options.h"
#include "core/labels.h"
#include "core/log.h"
#include "sources/target.h"

/* The store may keep this much of its call trees in memory between two commits. */
#define TREE_CACHE_BYTES (64 * MIB)

/* Turns the --label options into the text in which labels are stored. */
static bool read_labels(struct arguments *arguments, const char **text, struct error *err)
{
    json_t *labels = json_object();
    bool ok = true;

    for (size_t i = 0; ok && i < arguments->labels.count; i++) {
        const char *pair = arguments->labels.items[i], *equals = strchr(pair, '=');
        ok = equals ? labels_add(labels, arena_printf(&arguments->arena, "%.*s", (int)(equals - pair), pair),
                                 equals + 1, err)
                    : error_set(err, ERROR_USAGE, "\"%s\" is not KEY=VALUE", pair);
    }
    *text = labels_format(&arguments->arena, labels);
    json_decref(labels);
    return ok ? arena_check(&arguments->arena, err) : option_error("--label", err);
}

static bool read_origin(struct arguments *arguments, struct origin *origin, struct error *err)
{
    origin->service = arguments->service ? arguments->service : DEFAULT_SERVICE;
    origin->instance = arguments->instance ? arguments->instance : target_host_name(&arguments->arena);
    if (!labels_check_name(origin->service, err))
        return option_error("--service", err);
    if (!labels_check_name(origin->instance, err))
        return option_error("--instance", err);
    return read_labels(arguments, &origin->labels, err);
}

/* Leaves `time_ms` as it is if there is no --time. */
static bool read_time(const struct arguments *arguments, int64_t *time_ms, struct error *err)
{
    if (!arguments->time)
        return true;
    if (arguments->snapshots && arguments->files.count > 1)
        return error_set(err, ERROR_USAGE, "--time would give all --snapshots the same time; leave it out");
    if (!time_parse(arguments->time, time_now_ms(), time_ms, NULL, err))
        return option_error("--time", err);
    return time_is_plausible(*time_ms, time_now_ms()) ||
           error_set(err, ERROR_USAGE, "--time: %s is before the year 2000, or more than a day ahead",
                     time_label(*time_ms).text);
}

/* Says what was stored, and warns of what the user may not expect. */
static void log_outcome(const struct import *import, size_t good_files, const char *database)
{
    const struct feed *feed = &import->feed;
    const char *plural = good_files == 1 ? "" : "s";
    bool has_stored = feed->first_ms <= feed->last_ms;

    if (has_stored)
        log_info("imported %zu file%s into %s as service %s%s, %s", good_files, plural, database, feed->stored_service,
                 feed->has_several_services ? " and others" : "",
                 time_range_label((struct time_range){feed->first_ms, feed->last_ms}).text);
    else if (good_files)
        log_info("read %zu file%s and found nothing new for service %s; `stackwell inspect` says what a file holds",
                 good_files, plural, feed->origin.service);
    int64_t retention_ms = store_policy(feed->pipeline->writer.store).retention_ms;
    if (has_stored && feed->first_ms < time_now_ms() - retention_ms)
        log_warning("some of it is older than the retention of %s, so a daemon that collects into %s will delete it",
                    duration_label(retention_ms).text, database);
    if (feed->has_stored_cumulative && good_files > 1)
        log_info("lifetime counters were stored as cumulative; for scrapes of one process, --snapshots stores their "
                 "differences");
}

/* Returns whether every file was imported. One bad file does not stop the others. */
static bool import_all(struct import *import, const struct arguments *arguments)
{
    size_t good_files = 0;
    struct error err;

    if (import->snapshots)
        import_sort_by_time(arguments->files);
    for (size_t i = 0; i < arguments->files.count; i++) {
        log_progress("file %zu of %zu: %s", i + 1, arguments->files.count, arguments->files.items[i]);
        if (import_file(import, arguments->files.items[i], &err))
            good_files++;
        else
            log_error("%s", err.message);
    }
    log_progress_end();
    log_outcome(import, good_files, arguments->db);
    return good_files == arguments->files.count;
}

enum exit_status import_main(struct arguments *arguments, struct error *err)
{
    struct pipeline pipeline = {.job_bytes = INTERACTIVE_JOB_BYTES};
    struct symbol_options symbols = {0};
    struct import import = {.symbolizer = &symbols.symbolizer, .snapshots = arguments->snapshots};
    struct decode_options options;
    struct origin origin;

    if (!arguments->db)
        return exit_status_of(error_set(err, ERROR_USAGE, "name the database with --db FILE"), err);
    if (!arguments->files.count)
        return exit_status_of(error_set(err, ERROR_USAGE, "name at least one file to import"), err);
    bool ok = read_origin(arguments, &origin, err) && read_time(arguments, &import.time_ms, err) &&
              read_decode_options(arguments, arguments->events, &options, err) &&
              symbol_options_open(&symbols, arguments, err) &&
              open_writer(&pipeline.writer, arguments->db, TREE_CACHE_BYTES, err);
    if (!ok)
        return exit_status_of(false, err);
    feed_init(&import.feed, &pipeline, &origin, &options, NULL);
    ok = import_all(&import, arguments);
    import_release(&import);
    command_symbolizer_close(&symbols.symbolizer);
    writer_close(&pipeline.writer);
    return ok ? EXIT_DONE : EXIT_FAILED;
}
