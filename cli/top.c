#include "report/top.h"

#include "cli/report.h"
#include "core/text.h"

#define DEFAULT_LIMIT 30

static bool write_top(struct report *report, struct error *err)
{
    struct summary summary;
    int64_t limit = DEFAULT_LIMIT;

    if (report->arguments->limit && !text_parse_integer(report->arguments->limit, 0, INT32_MAX, &limit, err))
        return arguments_blame("--limit", err);
    return dataset_summarize(&report->dataset, &report->scope, &report->view, NULL, &summary, err) &&
           report_output(report, err) &&
           top_write(&summary, &(struct top_options){report->unit, (size_t)limit}, report->out, err);
}

enum exit_status top_main(struct arguments *arguments, struct error *err)
{
    return report_run(arguments, write_top, err);
}
