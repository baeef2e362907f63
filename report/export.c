#include "report/export.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/sqlite.h"
#include "storage/lock.h"

#define TREE_CACHE_BYTES (64 * MIB)

struct exporter {
    struct consumer consumer;
    struct store *store;
    const struct profile *part;
    gap_array gaps;
    size_t window_count;
};

static bool run_task(struct exporter *exporter, bool (*run)(struct store *, void *, struct error *), struct error *err)
{
    struct store_task task = {run, exporter, .err = err};

    store_run(exporter->store, &task);
    return task.ok;
}

static bool copy_windows(struct store *store, void *context, struct error *err)
{
    const struct profile *part = ((struct exporter *)context)->part;

    return store_copy_windows(store, part, profile_string(part, profile_window_series(part, 0)->service), err);
}

static bool take_part(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct exporter *exporter = (struct exporter *)consumer;

    exporter->part = part;
    exporter->window_count += part->windows.count;
    return run_task(exporter, copy_windows, err);
}

static bool copy_gaps(struct store *store, void *context, struct error *err)
{
    gap_array gaps = ((struct exporter *)context)->gaps;

    for (size_t i = 0; i < gaps.count; i++) {
        struct gap gap = gaps.items[gaps.count - 1 - i];
        char subject[32]; /* So that it is merged with no other. */
        snprintf(subject, sizeof subject, "row %zu", i);
        gap.subject = subject;
        store_add_gap(store, &gap);
    }
    return true;
}

/* A log that is left beside the old file would be played into the new one. */
static bool check_replaceable(const char *path, struct error *err)
{
    char log_path[PATH_MAX];
    struct stat status;

    snprintf(log_path, sizeof log_path, "%s-wal", path);
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, ERROR_INPUT, "%s: a database must go to a regular file", path);
    return (!lock_is_held(path) && access(log_path, F_OK) != 0) ||
           error_set(err, ERROR_INPUT, "%s: it is a database in use, or one that was not closed; name another file",
                     path);
}

bool export_database(struct dataset *from, const struct selection *selection, const char *path, size_t *window_count,
                     struct error *err)
{
    struct exporter exporter = {{take_part}};
    struct scope scope = scope_of_everything(selection);
    char partial_path[PATH_MAX];

    if (!check_replaceable(path, err))
        return false;
    snprintf(partial_path, sizeof partial_path, "%s.partial-%d", path, (int)getpid());
    unlink(partial_path);
    exporter.store = store_open(partial_path, TREE_CACHE_BYTES, err);
    bool ok = exporter.store && dataset_read(from, &scope, &exporter.consumer, err) &&
              dataset_gaps(from, &scope, INT32_MAX, &exporter.gaps, err) && run_task(&exporter, copy_gaps, err);
    ok = (store_close(exporter.store) || !ok || error_set(err, ERROR_SYSTEM, "%s: it could not be written", path)) &&
         ok && (rename(partial_path, path) == 0 || error_errno(err, path));
    if (!ok)
        database_delete_files(partial_path);
    *window_count = exporter.window_count;
    return ok;
}
