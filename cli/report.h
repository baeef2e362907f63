/* cli/report.h: what all report commands share: from their arguments to a selection of a dataset, and their output. */
#pragma once

#include "cli/commands.h"
#include "daemon/dataset.h"

/* It must not move while it is open. */
struct report {
    struct arguments *arguments;
    struct selection selection;
    struct dataset dataset;
    struct scope scope;
    struct view_options view;
    const char *unit; /* To show values in, or "auto". */
    FILE *out;        /* NULL until report_output(). */
};

/* Runs `write` on what the arguments select. If that is nothing, it says what there is instead. */
enum exit_status report_run(struct arguments *arguments, bool (*write)(struct report *report, struct error *err),
                            struct error *err);
/* Opens `out`. Call it last, so that a report that fails leaves an existing file alone. */
bool report_output(struct report *report, struct error *err);
