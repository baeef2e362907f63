#include "cli/commands.h"
#include "core/log.h"
#include "core/sqlite.h"
#include "ingest/expired_watermarks.h"
#include "storage/maintenance.h"
#include "storage/reader.h"

/* Only what a daemon has been told, or the flags say, is deleted. */
static bool read_policy(const struct arguments *arguments, const char *path, struct storage_policy *policy,
                        struct error *err)
{
    struct reader *reader = reader_open(path, &(struct reader_limits){0}, err);
    bool has_policy, ok = reader && reader_policy(reader, policy, &has_policy, err);

    reader_close(reader);
    if (ok && !has_policy)
        policy->retention_ms = policy->max_size_bytes = 0;
    if (ok && arguments->seal_after && !duration_parse(arguments->seal_after, &policy->seal_after_ms, err))
        return option_error("--seal-after", err);
    if (ok && arguments->retention &&
        !(duration_parse(arguments->retention, &policy->retention_ms, err) &&
          (policy->retention_ms > 0 || error_set(err, ERROR_USAGE, "it must be more than 0"))))
        return option_error("--retention", err);
    if (ok && arguments->max_size &&
        !(unit_parse_size(arguments->max_size, &policy->max_size_bytes, err) &&
          (policy->max_size_bytes >= (int64_t)MIB || error_set(err, ERROR_USAGE, "it must be at least 1MiB"))))
        return option_error("--max-size", err);
    return ok;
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
    const char *path = refuse_files(arguments, err) ? find_database(arguments, err) : NULL;
    struct writer writer;
    struct maintenance maintenance = {&writer, path, watermark_source_exists, true};
    struct storage_policy policy;
    int64_t before_bytes = path ? database_file_bytes(path) : 0;

    if (!path || !read_policy(arguments, path, &policy, err) || !compact(&maintenance, &policy, err))
        return exit_status_of(false, err);
    log_info("%s: sealed %zu segment%s and deleted %zu; it went from %s to %s", path, maintenance.sealed_count,
             maintenance.sealed_count == 1 ? "" : "s", maintenance.dropped_count, size_label(before_bytes).text,
             size_label(database_file_bytes(path)).text);
    return EXIT_DONE;
}
