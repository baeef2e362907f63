/* report/targets.h: gaps and targets as JSON arrays, with the columns of their SQL views. */
#pragma once

#include <stdio.h>

#include "core/gap.h"
#include "core/target_status.h"

void health_write_gaps(gap_array gaps, FILE *out);
void health_write_targets(target_status_array targets, FILE *out);
