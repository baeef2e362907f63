/* storage/cardinality.h: limits how many thread names and sample label values an instance can store in an hour. It is
 * private to this folder, and runs in a store task. */
#pragma once

#include "core/profile.h"
#include "core/sqlite.h"

/* Replaces the thread names, the attribute values and the values of `sample_labels` that are beyond the hour's limits
 * with LABEL_OTHER. `profile` must be normalized, and stays so. */
bool cardinality_limit(struct database *db, struct profile *profile, struct string_list sample_labels,
                       struct error *err);
