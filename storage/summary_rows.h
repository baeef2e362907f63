/* storage/summary_rows.h: what stock sqlite3 sees of a sealed hour. Private to this folder. */
#pragma once

#include "storage/segment_reader.h"

/* Adds `profile`, which is a whole segment of that service and hour, to the hour's summary. With a `sign` of -1 it
 * takes it out again. */
bool summary_rows_add(struct database *db, const struct segment_entry *segment, const struct profile *profile, int sign,
                      struct error *err);
