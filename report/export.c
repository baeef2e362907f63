/* report/export.c: the `export` report, which writes a selection as pprof, as OTLP or as a database of its own.
 *
 * A pprof file holds the summary of one event. An OTLP file keeps that event's series, times and threads too. A
 * database gets a copy of every selected window and gap, plain unless it is thinned, and of all events and metrics
 * unless an event is named. It is built under a temporary name, and replaces the old file only once it is complete. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/sqlite.h"
#include "decoders/otlp/writer.h"
#include "decoders/pprof/writer.h"
#include "query/windows.h"
#include "report/heading.h"
#include "report/reports.h"
#include "storage/lock.h"

#define TREE_CACHE_BYTES (64 * MIB)

struct exporter {
    struct consumer consumer;
    struct store *store;
    const struct profile *part; /* It is the part that is being copied. */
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

static bool copy_part(struct consumer *consumer, const struct profile *part, struct error *err)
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
        struct gap gap = gaps.items[gaps.count - 1 - i]; /* The oldest goes in first. */
        char subject[32]; /* A unique subject keeps the store from merging this gap with another. */
        snprintf(subject, sizeof subject, "row %zu", i);
        gap.subject = subject;
        store_add_gap(store, &gap);
    }
    return true;
}

/* SQLite would replay a write-ahead log that is left beside the old file into the new one. */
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

static bool copy_to_database(struct dataset *from, const struct selection *selection, const char *path,
                             size_t *window_count, struct error *err)
{
    struct exporter exporter = {{copy_part}};
    struct scope scope = scope_of_everything(selection);
    char partial_path[PATH_MAX];

    if (!check_replaceable(path, err))
        return false;
    snprintf(partial_path, sizeof partial_path, "%s.partial-%d", path, (int)getpid());
    unlink(partial_path);
    exporter.store = store_open(partial_path, TREE_CACHE_BYTES, err);
    bool ok = exporter.store && dataset_read(from, &scope, &exporter.consumer, err) &&
              dataset_gaps(from, &scope, INT32_MAX, &exporter.gaps, err) && run_task(&exporter, copy_gaps, err);
    bool is_closed = store_close(exporter.store);
    if (ok && !is_closed)
        ok = error_set(err, ERROR_SYSTEM, "%s: it could not be written", path);
    if (ok && rename(partial_path, path) != 0)
        ok = error_errno(err, path);
    if (!ok)
        database_delete_files(partial_path);
    *window_count = exporter.window_count;
    return ok;
}

static bool export_database(struct report_run *run, struct error *err)
{
    const struct report_request *request = run->request;
    const struct report_options *options = request->options;
    size_t window_count;

    if (!request->output.path)
        return error_set(err, ERROR_USAGE, "name the database to write with -o FILE");
    if (!run->dataset->reader)
        return error_set(err, ERROR_USAGE, "`stackwell import` makes a database of files");
    if (options->focus || options->ignore || options->hide || options->by || options->short_names ||
        options->sample_index || options->skip_runtime || options->skip_idle || options->max_nodes)
        return error_set(err, ERROR_USAGE,
                         "a database keeps whole profiles; select by time, service, labels and event");
    if (!copy_to_database(run->dataset, &request->selection, request->output.path, &window_count, err))
        return false;
    run->is_empty = window_count == 0;
    return true;
}

static bool export_pprof(struct report_run *run, struct error *err)
{
    const struct scope *scope = &run->scope;
    struct arena *arena = &run->dataset->answer_arena;
    struct summary summary;
    struct bytes file;

    if (!run->request->options->by)
        run->request->view.detail = DETAIL_EVERYTHING;
    /* Each request has an id of its own, so a file that kept those would not be small. */
    run->request->view.groups.method = run->request->shape.max_nodes ? BY_ATTRIBUTES_BUT_IDS : BY_ATTRIBUTES;
    if (!report_resolve(run, (struct resolve_rules){.prefers_time = true, .reads_values = true, .has_no_heading = true},
                        err) ||
        !report_summarize(run, &summary, err))
        return false;

    const struct group *groups = run->view.grouping.groups.items;
    struct sample *samples = arena_array(arena, summary.rows.count, sizeof *samples);
    if (!samples)
        return arena_error(arena, err);
    for (size_t i = 0; i < summary.rows.count; i++) {
        const struct summary_row *row = &summary.rows.items[i];
        samples[i] = (struct sample){.attributes = groups[row->key.group - 1].key.values[0],
                                     .node = row->key.node,
                                     .count = row->amount.count,
                                     .value = row->amount.value};
    }
    struct pprof_export export = {
        .tree = summary_tree(&summary),
        .samples = samples,
        .sample_count = summary.rows.count,
        .event = scope->filter.event,
        .unit = scope->unit,
        .kind = scope->kind,
        .has_counts = scope->has_counts,
        .prefers_counts = run->wants_counts,
        .period_ns = summary.walk.period_ns,
        .range = heading_range(scope, &summary.walk.observation),
        .observed_ms = summary.walk.observation.observed_ms,
        .comment = heading_title(scope, &summary.walk.observation, arena),
    };
    if (!pprof_write(&export, arena, &file, err))
        return false;
    fwrite(file.data, 1, file.size, run->request->output.out);
    return true;
}

static bool export_otlp(struct report_run *run, struct error *err)
{
    struct arena *arena = &run->dataset->answer_arena;
    struct window_list list;
    struct bytes file;

    if (!run->request->options->by)
        run->request->view.detail = DETAIL_EVERYTHING;
    run->request->view.groups.method = BY_THREAD_AND_ATTRIBUTES;
    if (!report_resolve(run, (struct resolve_rules){.reads_values = true, .has_no_heading = true}, err) ||
        !window_list_init(&list, &run->scope, &run->view, err) || !report_read(run, run->dataset, &list.walk, err) ||
        !window_list_finish(&list, heading_range(&run->scope, &list.walk.observation), err))
        return false;

    struct otlp_export export = {
        .tree = &run->view.tree,
        .series = list.profile.series.items,
        .windows = list.profile.windows.items,
        .window_count = list.profile.windows.count,
        .samples = list.profile.samples.items,
        .sample_count = list.profile.samples.count,
        .id = "export",
        .has_empty_profiles = true,
    };
    if (!otlp_write(&export, arena, &file, err))
        return false;
    fwrite(file.data, 1, file.size, run->request->output.out);
    return true;
}

static bool prepare_export(struct report_request *request, struct error *err)
{
    request->ignores_mean = request->output.format != AS_DB;
    return request->output.format != AS_OTLP || !request->shape.max_nodes ||
           error_set(err, ERROR_USAGE, "an OTLP file keeps every sample, and cannot be pruned; select a shorter range");
}

static bool run_export(struct report_run *run, struct error *err)
{
    enum output_format format = run->request->output.format;

    return (format == AS_DB ? export_database : format == AS_OTLP ? export_otlp : export_pprof)(run, err);
}

const struct report export_report = {
    .name = "export",
    .help = "Write a pprof file, for go tool pprof or go build -pgo, an OTLP file or a database",
    .option_groups = OPTIONS_PRUNING,
    .formats = {AS_PPROF, AS_OTLP, AS_DB, END_OF_FORMATS},
    .prepare = prepare_export,
    .run = run_export,
};
