/* report/heading.h: the heading of a report: its selection, its total, its rate, and how much time was observed. */
#pragma once

#include "query/walk.h"
#include "report/output.h"

/* The range that was asked for, with an open end replaced by that of the data. */
struct time_range heading_range(const struct scope *scope, const struct observation *observation);
/* A line such as "cpu of api, 2026-12-25 03:10:00 to 03:15:00 UTC". It lives in `arena`. */
const char *heading_title(const struct scope *scope, const struct observation *observation, struct arena *arena);
/* A line such as "Total: 12s, 0.4 cores; observed for 30s (67% of the range)". It lives in the walk's arena. */
const char *heading_total(const struct walk *walk, const struct output *output);
/* Writes each of the scope's remarks as a line. */
void heading_write_remarks(const struct scope *scope, const char *indent, FILE *out);
/* Writes the title, the total and the remarks. */
void heading_write_text(const struct walk *walk, const struct output *output);

/* Adds the members of a scope, as docs/api.md defines it, to the object that is open in `json`. */
void heading_write_scope_json(struct json_writer *json, const struct scope *scope,
                              const struct observation *observation, const struct output *output);
/* Adds the members of the walk's scope, and then its totals and its rate. */
void heading_write_json(struct json_writer *json, const struct walk *walk, const struct output *output);
