/* report/targets.h: gaps as JSON, for the reports that list them. */
#pragma once

#include "core/gap.h"
#include "core/json.h"

/* Adds the member "gaps" to the object that is open in `json`. Each gap has the columns of the SQL view. */
void gaps_write_json(struct json_writer *json, gap_array gaps);
