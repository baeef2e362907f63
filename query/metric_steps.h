/* query/metric_steps.h: a metric cut into steps, as query/steps.h does for an event.
 *
 * An amount is shared out among the steps that its row covers, and its rate is taken over the time that was recorded. A
 * process's level in a step is the mean of its readings there, or else its last reading. The levels of several
 * processes are added up, each for the part of the step in which it was recorded. */
#pragma once

#include "query/metric_reader.h"
#include "query/steps.h"

/* Makes a scope that shows amounts as a delta, and readings as a gauge. Only this module can read its data. */
bool metric_scope_resolve(struct dataset *dataset, const struct selection *selection, const struct metric_type *type,
                          struct scope *scope, bool *is_empty, struct error *err);
/* Fills the sums of steps whose walk has such a scope, and finishes the walk. Each group has the line of its number. */
bool metric_steps_collect(struct steps *steps, struct dataset *dataset, struct error *err);
