/* query/explain/outages.h: finds restarts, targets that did not answer, and instances that came, went or fell silent.
 */
#pragma once

#include "query/explain/finding.h"
#include "query/explain/survey.h"

/* A survey for this search must reach so far beyond the range, to tell a pause between scrapes from an end. */
#define OUTAGE_MARGIN_MS (2 * MINUTE_MS)

/* Adds its findings to the inquiry. Gaps that are no fault of a service become blind spots. The survey must also cover
 * some time before the range. */
bool search_outages(struct inquiry *inquiry, const struct survey *survey, struct error *err);
