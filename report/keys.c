/* report/keys.c: the `keys` report, which lists the keys that a selection can be filtered and grouped by. It has a
 * route but no command.
 *
 * Only the samples show which attributes there are. A service's keys rarely change, so the report reads just the newest
 * segments of the range, and is as quick for a month as for an hour. */
#include "report/reports.h"

#define MAX_PARTS 6

struct key_lister {
    struct consumer consumer;
    const struct scope *scope;
    struct string_table found;
    size_t part_count;
};

static bool list_part(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct key_lister *lister = (struct key_lister *)consumer;

    return sample_keys_list_part(part, &lister->scope->filter, &lister->found, err) && ++lister->part_count < MAX_PARTS;
}

static bool run_keys(struct report_run *run, struct error *err)
{
    struct key_lister lister = {{list_part}, &run->scope};
    struct json_writer json = {run->request->output.out};

    if (!report_resolve(run, (struct resolve_rules){.has_no_heading = true}, err))
        return false;
    if (!string_table_init(&lister.found, &run->dataset->arena))
        return arena_error(&run->dataset->arena, err);
    if (!run->is_empty && !dataset_read(run->dataset, &run->scope, &lister.consumer, err) &&
        lister.part_count < MAX_PARTS)
        return false;
    json_open_object(&json, NULL);
    json_open_array(&json, "keys");
    for (uint32_t id = 1; id < lister.found.strings.count; id++) /* The first is the empty string. */
        json_write_string(&json, NULL, string_table_get(&lister.found, id));
    json_close_array(&json);
    return json_finish(&json, err);
}

const struct report keys_report = {
    .name = "keys",
    .formats = {AS_JSON, END_OF_FORMATS},
    .run = run_keys,
};
