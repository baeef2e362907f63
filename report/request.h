/* report/request.h: the options that reports share, checked and parsed. A request serves one run of one report. */
#pragma once

#include "query/summary.h"
#include "report/options.h"
#include "report/output.h"

struct report_request {
    const struct report_options *options;
    struct selection selection;
    struct selection base; /* It is a copy of `selection`, changed by the --base-* options. */
    struct view_options view;
    struct tree_shape shape;
    struct arena arena;   /* It holds the keys of the groups, and other short lists. */
    struct output output; /* The caller sets its `out` and its `path`. */
    /* The command line sets these, so that a report can suggest commands that read the same data. */
    const char *database;
    struct string_list files, base_files;
    const char *decoding; /* This has the options for decoding and symbols, as words of a shell command. */

    /* These are for the caller, which words its messages for the command line or for HTTP. */
    bool uses_local_zone;    /* A time was given without a zone. */
    bool lacks_base;         /* The report needs a base, and the options neither name nor imply one. */
    bool reads_more_events;  /* The report reads other events than that of its selection. */
    bool reads_earlier_data; /* The report needs what ended before its range. */
    bool reads_threads;      /* The report needs the threads of files, although it shows none. */
    bool ignores_mean;       /* --mean has no effect on this report. */
};

/* Borrows `options`. `formats` are those of the report, with the default first and END_OF_FORMATS last. Every error is
 * an ERROR_USAGE. Call report_request_release() even if this fails. */
bool report_request_parse(struct report_request *request, const struct report_options *options,
                          const enum output_format *formats, struct error *err);
/* If no option names a base, it becomes the range of equal length just before the selection. Returns false if that is
 * impossible because the selection has no start. */
bool report_request_settle_base(struct report_request *request);
void report_request_release(struct report_request *request);
