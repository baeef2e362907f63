/* report/reports.h: the table of reports, and the steps that they share.
 *
 * A report is one `struct report`. Its command, its help and its route under /api/v1/ all come from that. To add one,
 * define it in a file of its own (folded.c is the shortest), and add its name to the table in reports.c.
 *
 * Making a report blocks, so the daemon does it on a worker. */
#pragma once

#include "query/comparison.h"
#include "query/process_facts.h"
#include "query/ranking.h"
#include "query/resolve.h"
#include "query/summary.h"
#include "report/request.h"

/* A report lists at most this many gaps. */
#define REPORT_MAX_GAPS 1000

/* One run of a report. Start with the first three members set, and the rest zero. All that the run allocates lives in
 * the arenas of `dataset`. */
struct report_run {
    struct report_request *request;
    struct dataset *dataset;
    struct dataset *base_dataset; /* A report with OPTIONS_BASE reads its base from here. It may equal `dataset`. */

    /* The report sets these, most of them through report_resolve(). */
    bool is_empty; /* Nothing is selected. */
    struct scope scope;
    struct scope other_scope; /* It is a second scope, such as the base of a diff. */
    gap_array gaps;           /* These are the gaps that concern `scope`. */
    struct view view;
    bool wants_counts;            /* --sample-index chose counts, even if the report reads values anyway. */
    bool lists_every_stack;       /* It makes a summary that is not pruned. */
    const char *hint;             /* Unless this is NULL, it says which option would tell more. */
    struct comparison comparison; /* A report with OPTIONS_FAIL_ABOVE fills this in. */
};

struct report {
    const char *name;
    const char *help;             /* It is the line in --help. A report without one has a route, but no command. */
    unsigned option_groups;       /* These are the groups of shared options that it takes besides the usual. */
    bool is_about_all_events;     /* It has no default event, and does not take OPTIONS_VALUES. */
    const struct option *options; /* It is the table of the report's own options, or NULL. */
    enum output_format formats[OUTPUT_FORMAT_COUNT + 1]; /* The default is first, and END_OF_FORMATS is last. */
    /* Checks the report's own options and completes the request, before any data is opened. It may be NULL. */
    bool (*prepare)(struct report_request *request, struct error *err);
    /* Reads the data and writes the report to the request's output. */
    bool (*run)(struct report_run *run, struct error *err);
};

/* The reports are in the order of --help, and NULL ends them. */
extern const struct report *const report_table[];

static inline unsigned report_option_groups(const struct report *report)
{
    return OPTIONS_REPORT | report->option_groups | (report->is_about_all_events ? 0 : OPTIONS_VALUES);
}

/* Returns NULL if no report has that name. */
const struct report *report_find(const char *name);
/* Turns the options into a request for `report`. It borrows `options`. Every error is an ERROR_USAGE. Call
 * report_request_release() even if this fails. */
bool report_prepare(const struct report *report, const struct report_options *options, struct report_request *request,
                    struct error *err);
/* Writes the report to the request's output. For AS_SVG it writes DOT, which the caller gives to Graphviz. */
bool report_make(const struct report *report, struct report_run *run, struct error *err);

/* The rest of this header is for the reports' `run` functions. */

/* How a report wants its selection to be resolved. All zeros suits most. */
struct resolve_rules {
    bool prefers_time;   /* Counts of samples become time if all their periods are known. */
    bool reads_values;   /* The scope is of values even if counts were asked for, because the report writes both. */
    bool wants_steps;    /* The report cuts the selection into steps. */
    bool has_no_heading; /* The scope needs no facts and no remarks. */
    bool other_is_base;  /* `other_scope` is of the base's dataset, and has a heading too. */
    const struct metric_type *metric; /* Unless it is NULL, the scope is of this metric (query/metric_steps.h). */
    /* Sets `other_scope` once `scope` is known, and may change `is_empty`. It may be NULL. */
    bool (*resolve_other)(struct report_run *run, struct error *err);
};

/* Finds what the request selects, and sets `is_empty`, `scope`, `gaps` and `view`. */
bool report_resolve(struct report_run *run, struct resolve_rules rules, struct error *err);
/* Gives the data of its scope to `walk`, and finishes that. Any warning about the reading goes into the note of the
 * run's scope. If the view's grouping is crowded after all its reading, a report must return true and write nothing.
 * It is then run again with fewer groups. */
bool report_read(struct report_run *run, struct dataset *dataset, struct walk *walk, struct error *err);
/* Does the second half of that, for a walk that has been given its data in another way. */
void report_finish_walk(struct report_run *run, const struct dataset *dataset, struct walk *walk);
/* Reads the run's scope into a finished summary, with the shape that the request asks for. */
bool report_summarize(struct report_run *run, struct summary *summary, struct error *err);
/* Reads `scope` from the run's dataset into a finished ranking. */
bool report_rank(struct report_run *run, const struct scope *scope, struct ranking *ranking, struct error *err);
/* Adds the warnings about the keys of the groups to the note. Call it after all the reading. */
void report_check_groups(struct report_run *run, const struct walk *walk);

/* An empty selection gives no text at all. The formats for programs give a valid, empty document. */
static inline bool report_is_blank(const struct report_run *run)
{
    return run->is_empty && run->request->output.format == AS_TEXT;
}
