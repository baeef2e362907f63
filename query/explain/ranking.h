/* query/explain/ranking.h: tells causes from their effects, and puts the findings in order. */
#pragma once

#include "query/explain/finding.h"

/* Sorts the inquiry's findings so that each is followed by its effects, with the heaviest such group first, and sets
 * their `cause`. It keeps the first `limit` groups, or all if that is 0, and returns how many it has left out. */
size_t findings_rank(struct inquiry *inquiry, size_t limit);
