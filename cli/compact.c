/* cli/compact.c: the `compact` command, which seals, thins and deletes old data without a daemon.
 *
 * It opens the store exclusively, and runs the daemon's own maintenance steps until none has work left. Each step is
 * a transaction, so the command may be interrupted at any point. */
#include "cli/commands.h"
#include "core/log.h"
#include "core/sqlite.h"
#include "ingest/expired_watermarks.h"
#include "storage/maintenance.h"
#include "storage/reader.h"

/* Retention counts from the trusted time, so that a clock that jumps ahead cannot delete data. With no daemon to
 * advance it, that time is as old as the last run. So the clock is taken to have jumped only if it is ahead by more
 * than the retention divided by this. */
#define TRUSTED_LAG_DIVISOR 10

static bool parse_retention(const char *text, int64_t *retention_ms, struct error *err)
{
    if (!duration_parse(text, retention_ms, err))
        return false;
    if (*retention_ms <= 0)
        return error_set(err, ERROR_USAGE, "it must be more than 0");
    return true;
}

static bool parse_max_size(const char *text, int64_t *max_size_bytes, struct error *err)
{
    if (!unit_parse_size(text, max_size_bytes, err))
        return false;
    if (*max_size_bytes < (int64_t)MIB)
        return error_set(err, ERROR_USAGE, "it must be at least 1MiB");
    return true;
}

/* Reads the policy that a daemon stored in the database, and overrides it with the flags. */
static bool read_policy(const struct arguments *arguments, const char *path, struct storage_policy *policy,
                        struct error *err)
{
    struct reader *reader = reader_open(path, &(struct reader_limits){0}, err);
    bool has_policy;
    bool ok = reader && reader_policy(reader, policy, &has_policy, err);

    reader_close(reader);
    if (!ok)
        return false;
    /* Nobody chose the default limits for this database, so they must not delete anything. 0 means no limit. */
    if (!has_policy)
        policy->retention_ms = policy->max_size_bytes = 0;
    policy->thins &= !arguments->no_thin;
    if (arguments->seal_after && !duration_parse(arguments->seal_after, &policy->seal_after_ms, err))
        return option_error("--seal-after", err);
    if (arguments->retention && !parse_retention(arguments->retention, &policy->retention_ms, err))
        return option_error("--retention", err);
    if (arguments->max_size && !parse_max_size(arguments->max_size, &policy->max_size_bytes, err))
        return option_error("--max-size", err);
    return true;
}

/* The time that ages are counted from. */
struct reference {
    int64_t now_ms;
    struct held_back held_back;
};

/* Moves the trusted time on if the clock is near it. Otherwise ages are counted from the trusted time. */
static bool check_clock(struct store *store, void *context, struct error *err)
{
    struct reference *reference = context;
    struct held_back held_back = store_find_held_back(store), released;
    int64_t lag_ms = reference->now_ms - held_back.trusted_ms;

    if (!held_back.trusted_ms || lag_ms <= 0)
        return true;
    if (lag_ms <= store_policy(store).retention_ms / TRUSTED_LAG_DIVISOR)
        return trusted_clock_confirm(store, &released, err);
    if (held_back.hour_count)
        *reference = (struct reference){held_back.trusted_ms, held_back};
    return true;
}

/* A retention that the user has typed always counts from now. */
static int64_t choose_time_ms(struct arguments *arguments, struct maintenance *maintenance)
{
    struct reference reference = {time_now_ms()};
    struct error ignored; /* Maintenance will either report the same failure, or cure it by freeing space. */

    if (!arguments->retention)
        writer_run(maintenance->writer, check_clock, &reference, &ignored);
    if (reference.held_back.hour_count)
        log_warning("%s", held_back_describe(&reference.held_back, maintenance->database, &arguments->arena));
    return reference.now_ms;
}

static bool compact(struct arguments *arguments, struct maintenance *maintenance, const struct storage_policy *policy,
                    struct error *err)
{
    bool ok = writer_init(maintenance->writer, store_open_exclusive(maintenance->database, 0, policy, NULL, err));

    if (!ok)
        return false;
    int64_t now_ms = choose_time_ms(arguments, maintenance);
    for (bool has_more = true; ok && has_more;) {
        ok = maintenance_run_once(maintenance, now_ms, &has_more, err);
        log_progress("sealed %zu, thinned %zu, deleted %zu", maintenance->sealed_count, maintenance->thinned_count,
                     maintenance->dropped_count);
    }
    log_progress_end();
    writer_close(maintenance->writer);
    maintenance_release(maintenance);
    return ok;
}

enum exit_status compact_main(struct arguments *arguments, struct error *err)
{
    struct writer writer;
    struct storage_policy policy;

    const char *path = find_database_without_files(arguments, err);
    if (!path)
        return exit_status_of(false, err);

    struct maintenance maintenance = {
        .writer = &writer,
        .database = path,
        .source_exists = watermark_source_exists,
        .is_thorough = true,
    };
    int64_t before_bytes = database_file_bytes(path);
    if (!read_policy(arguments, path, &policy, err) || !compact(arguments, &maintenance, &policy, err))
        return exit_status_of(false, err);
    log_info("%s: sealed %zu segment%s, thinned %zu and deleted %zu; it went from %s to %s", path,
             maintenance.sealed_count, maintenance.sealed_count == 1 ? "" : "s", maintenance.thinned_count,
             maintenance.dropped_count, size_label(before_bytes).text, size_label(database_file_bytes(path)).text);
    return EXIT_DONE;
}
