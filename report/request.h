/* report/request.h: the options of one report, checked and made ready. */
#pragma once

#include "report/graph.h"
#include "report/options.h"

struct report_request {
    const struct report_options *options;
    struct selection selection, base;
    bool has_base, uses_local_zone;
    struct view_options view;
    struct output output; /* Its `out` is left to the caller. */
    struct graph_fractions fractions;
    int64_t step_ms;
};

/* Borrows `options`. `formats` are those that the report has, its default first, ending in OUTPUT_FORMAT_COUNT. Every
 * error is an ERROR_USAGE. Call report_request_release() even if this fails. */
bool report_request_parse(struct report_request *query, const struct report_options *options,
                          const enum output_format *formats, struct error *err);
/* For a diff that names no base: takes the time just before the selection, and as long. False if that has no start. */
bool report_request_assume_base(struct report_request *query);
void report_request_release(struct report_request *query);
