/* query/explain/details.h: adds to a finding what takes another reading: its exact times, the one instance that it is
 * about, and its class, peer or owner. Only the findings that are shown need that. */
#pragma once

#include "query/explain/finding.h"

bool finding_add_details(const struct inquiry *inquiry, struct finding *finding, struct error *err);
