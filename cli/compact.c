/* cli/compact.c: the `compact` command, which seals and deletes old data without a daemon.
 *
 * It opens the store exclusively, and runs the daemon's own maintenance steps until none has work left. Each step is
 * a transaction, so the command may be interrupted at any point. */
#include "cli/commands.h"
#include "core/log.h"
#include "core/sqlite.h"
#include "ingest/expired_watermarks.h"
#include "storage/maintenance.h"
#include "storage/reader.h"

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
    if (arguments->seal_after && !duration_parse(arguments->seal_after, &policy->seal_after_ms, err))
        return option_error("--seal-after", err);
    if (arguments->retention && !parse_retention(arguments->retention, &policy->retention_ms, err))
        return option_error("--retention", err);
    if (arguments->max_size && !parse_max_size(arguments->max_size, &policy->max_size_bytes, err))
        return option_error("--max-size", err);
    return true;
}

static bool compact(struct maintenance *maintenance, const struct storage_policy *policy, struct error *err)
{
    int64_t now_ms = time_now_ms();
    bool ok = writer_init(maintenance->writer, store_open_exclusive(maintenance->database, 0, policy, NULL, err));

    if (!ok)
        return false;
    for (bool has_more = true; ok && has_more;) {
        ok = maintenance_run_once(maintenance, now_ms, &has_more, err);
        log_progress("sealed %zu, deleted %zu", maintenance->sealed_count, maintenance->dropped_count);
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

    if (!refuse_files(arguments, err))
        return exit_status_of(false, err);
    const char *path = find_database(arguments, err);
    if (!path)
        return exit_status_of(false, err);

    struct maintenance maintenance = {
        .writer = &writer,
        .database = path,
        .source_exists = watermark_source_exists,
        .is_thorough = true,
    };
    int64_t before_bytes = database_file_bytes(path);
    if (!read_policy(arguments, path, &policy, err) || !compact(&maintenance, &policy, err))
        return exit_status_of(false, err);
    log_info("%s: sealed %zu segment%s and deleted %zu; it went from %s to %s", path, maintenance.sealed_count,
             maintenance.sealed_count == 1 ? "" : "s", maintenance.dropped_count, size_label(before_bytes).text,
             size_label(database_file_bytes(path)).text);
    return EXIT_DONE;
}
