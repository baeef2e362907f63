/* report/request.h: the options of one report, checked and made ready. */
#pragma once

#include "report/options.h"
#include "report/graph.h"

struct query {
    const struct report_options *options;
    struct selection selection, base;
    bool has_base, uses_local_zone;
    struct view_options view;
    struct output output; /* Its `out` is left to the caller. */
    struct graph_fractions fractions;
    int64_t step_ms;
};

/* Borrows `options`. `formats` are those that the report has, its default first, ending in OUTPUT_FORMAT_COUNT. Every
 * error is an ERROR_USAGE. Call query_release() even if this fails. */
bool query_parse(struct query *query, const struct report_options *options, const enum output_format *formats,
                 struct error *err);
/* For a diff that names no base: takes the time just before the selection, and as long. False if that has no start. */
bool query_assume_base(struct query *query);
void query_release(struct query *query);
