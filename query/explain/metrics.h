/* query/explain/metrics.h: searches what the runtimes of one service have measured about themselves. */
#pragma once

#include "query/explain/finding.h"

/* Adds its findings to the inquiry, and says what the service's recordings leave out. Call it after the service's
 * events have been searched. */
bool search_metrics(struct inquiry *inquiry, const struct subject *subject, struct error *err);
/* Reads the metric of a finding into the steps of another plan, which has no base. */
bool metric_points_read(const struct inquiry *inquiry, const struct finding *finding, const struct step_plan *plan,
                        struct exposed *points, struct error *err);
