/* report/reports.h: makes each report from a query and a dataset, for the command line and for HTTP alike. Calls block.
 */
#pragma once

#include "query/comparison.h"
#include "query/dataset.h"
#include "report/request.h"

/* One run of a report. Start with the first three members set, and the rest zero. It lives in the dataset's arena. */
struct report_run {
    struct report_request *query;
    struct dataset *dataset;
    struct dataset *base_dataset; /* For a diff; may be the same. */

    /* Nothing is selected. Text is then left out, and the formats for programs are valid and empty. */
    bool is_empty;
    struct scope scope;
    gap_array gaps;
    struct comparison comparison; /* Of a diff. */
    struct view view;
    bool wanted_counts;       /* Even if the report takes both counts and values. */
    struct scope other_scope; /* Of a diff's base, or of the allocations beside a heap. */
};

struct report {
    const char *name;
    unsigned option_groups;
    enum output_format formats[4]; /* As report_request_parse() takes them. */
    bool (*write)(struct report_run *run, struct error *err);
    bool prefers_time; /* Counts of samples become time if they can. */
    bool takes_values; /* Even if counts are asked for: it writes both. */
};

/* NULL if there is none of that name. */
const struct report *report_find(const char *name);
/* Writes it to the query's `out`. A graph is always DOT here. */
bool report_make(const struct report *report, struct report_run *run, struct error *err);
