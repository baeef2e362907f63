/* report/finding_text.h: puts a finding of `explain` into plain sentences, and into the command that shows it. Each
 * result lives in `arena`. */
#pragma once

#include "query/explain/finding.h"
#include "report/request.h"

/* With `needs_date`, its times have their dates. */
const char *finding_summary(const struct finding *finding, bool needs_date, struct arena *arena);
/* The command reads the data of the request, whose ranges must have ends. */
const char *finding_command(const struct finding *finding, const struct report_request *request, struct arena *arena);
/* Returns the unit in which output_rate() gives the finding's values, such as "cores" or "bytes/s". */
const char *finding_unit(const struct finding *finding, struct arena *arena);
