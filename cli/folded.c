#include "report/folded.h"

#include "cli/report.h"

static bool write_folded(struct report *report, struct error *err)
{
    struct summary summary;

    return dataset_summarize(&report->dataset, &report->scope, &report->view, NULL, &summary, err) &&
           report_output(report, err) && folded_write(&summary, report->out, err);
}

enum exit_status folded_main(struct arguments *arguments, struct error *err)
{
    return report_run(arguments, write_folded, err);
}
