/* report/series.c: the `series` report, which lists each series and the times of its data as JSON. It has a route but
 * no command. */
#include "core/labels.h"
#include "report/reports.h"

/* Labels that cannot be parsed are written as an empty object. */
static void write_labels(struct json_writer *json, const struct origin *origin)
{
    struct series_labels labels;

    if (series_labels_open(&labels, origin)) {
        json_write_value(json, "labels", labels.others);
    } else {
        json_open_object(json, "labels");
        json_close_object(json);
    }
    series_labels_close(&labels);
}

static void write_series(struct json_writer *json, const struct profile *catalog, const struct window *window)
{
    const struct series *series = &catalog->series.items[window->series];
    struct origin origin = profile_origin_of(catalog, series);

    json_open_row(json);
    json_write_string(json, "service", origin.service);
    json_write_string(json, "instance", origin.instance);
    json_write_string(json, "event", profile_string(catalog, series->event));
    json_write_string(json, "kind", kind_names[series->kind]);
    json_write_string(json, "unit", profile_string(catalog, series->unit));
    write_labels(json, &origin);
    json_write_number(json, "from", output_time(window->start_ms).text);
    json_write_number(json, "to", output_time(window->end_ms).text);
    json_close_object(json);
}

static bool run_series(struct report_run *run, struct error *err)
{
    const struct profile *catalog = dataset_catalog(run->dataset, run->request->selection.range, NULL, err);
    struct json_writer json = {run->request->output.out};

    if (!catalog)
        return false;
    json_open_object(&json, NULL);
    json_open_array(&json, "series");
    for (size_t i = 0; i < catalog->windows.count; i++)
        if (!catalog->windows.items[i].idle)
            write_series(&json, catalog, &catalog->windows.items[i]);
    json_close_array(&json);
    return json_finish(&json, err);
}

const struct report series_report = {
    .name = "series",
    .formats = {AS_JSON, END_OF_FORMATS},
    .run = run_series,
};
