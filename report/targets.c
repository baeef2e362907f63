/* report/targets.c: the `targets` report, which lists the state of each target and the latest gaps as JSON.
 *
 * It has only a route, so its dataset is always a database. The command of the same name is in cli/targets.c. */
#include "report/targets.h"

#include <assert.h>
#include <time.h>

#include "report/reports.h"
#include "storage/lock.h"

/* Formats a time as SQLite's datetime() does for the `at` column of the views. */
static struct label utc_label(int64_t time_ms)
{
    time_t seconds = (time_t)(time_ms / SECOND_MS);
    struct label label = {""};
    struct tm parts;

    if (gmtime_r(&seconds, &parts))
        strftime(label.text, sizeof label.text, "%Y-%m-%d %H:%M:%S", &parts);
    return label;
}

void gaps_write_json(struct json_writer *json, gap_array gaps)
{
    json_open_array(json, "gaps");
    for (size_t i = 0; i < gaps.count; i++) {
        const struct gap *gap = &gaps.items[i];
        json_open_row(json);
        json_write_number(json, "start_time", output_time(gap->start_ms).text);
        json_write_number(json, "end_time", output_time(gap->end_ms).text);
        json_write_string(json, "at", utc_label(gap->end_ms).text);
        json_write_integer(json, "count", gap->count);
        json_write_string(json, "service", gap->service);
        json_write_string(json, "instance", gap->instance);
        json_write_string(json, "event", gap->event);
        json_write_string(json, "reason", gap->reason);
        json_write_string(json, "detail", gap->detail);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_target(struct json_writer *json, const struct target_status *target)
{
    struct label last_success = output_time(target->last_success_ms);

    json_open_row(json);
    json_write_string(json, "service", target->service);
    json_write_string(json, "instance", target->instance);
    json_write_string(json, "source", target->source);
    json_write_string(json, "state", target->state);
    json_write_string(json, "last_error", target->last_error);
    json_write_number(json, "last_success", target->last_success_ms ? last_success.text : NULL);
    json_close_object(json);
}

static bool run_targets(struct report_run *run, struct error *err)
{
    struct dataset *dataset = run->dataset;
    struct json_writer json = {run->request->output.out};
    target_status_array targets;
    gap_array gaps;
    struct error failure;

    assert(dataset->reader);
    if (!reader_targets(dataset->reader, &dataset->arena, &targets, err) ||
        !reader_gaps(dataset->reader, &(struct gap_request){run->request->selection.range, REPORT_MAX_GAPS},
                     &dataset->arena, &gaps, err))
        return false;
    json_open_object(&json, NULL);
    json_write_bool(&json, "collecting", lock_is_held(dataset->path));
    json_write_string(&json, "storage_failure", lock_read_failure(dataset->path, &failure) ? failure.message : NULL);
    json_open_array(&json, "targets");
    for (size_t i = 0; i < targets.count; i++)
        write_target(&json, &targets.items[i]);
    json_close_array(&json);
    gaps_write_json(&json, gaps);
    return json_finish(&json, err);
}

const struct report targets_report = {
    .name = "targets",
    .formats = {AS_JSON, END_OF_FORMATS},
    .run = run_targets,
};
