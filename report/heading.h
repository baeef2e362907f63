/* report/heading.h: what a report is of: the selection, its total, how much of it was observed, and the rate. */
#pragma once

#include "query/summary.h"

/* The range that was asked for, with an open end replaced by that of the data. */
struct time_range heading_range(const struct scope *scope, const struct observation *observation);
/* Such as "cpu of api, 2026-12-25 03:10:00 to 03:15:00 UTC". It lasts as long as `arena`. */
const char *heading_title(const struct scope *scope, const struct observation *observation, struct arena *arena);
/* Such as "Total: 12s, 0.4 cores; observed for 30s (67% of the range)". */
const char *heading_total(const struct summary *summary, const struct output *output);
/* Those two lines. */
void heading_write_text(const struct summary *summary, const struct output *output);

/* These write the first members of a JSON object, from its opening brace. The second adds the totals and the rate. */
void heading_write_scope_json(const struct scope *scope, const struct observation *observation,
                              const struct output *output);
void heading_write_json(const struct summary *summary, const struct output *output);
