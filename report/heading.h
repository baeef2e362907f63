/* report/heading.h: the lines that say what a report is of: the selection, how much of it was observed, and the rate.
 */
#pragma once

#include <stdio.h>

#include "report/summary.h"

/* The range that was asked for, with an open end replaced by that of the data. */
struct time_range heading_range(const struct summary *summary);
/* The total for each second observed, and its unit: "cores", "bytes/s" and so on. NULL if a rate makes no sense. */
const char *heading_rate(const struct summary *summary, double *rate);
/* `unit` is the one to show values in, or "auto". */
void heading_write(const struct summary *summary, const char *unit, FILE *out);
