/* exchange/pyroscope/querier_pprof.h: merges stacks into a pprof profile, with their files, lines and addresses. */
#pragma once

#include "exchange/pyroscope/querier_choice.h"

querier_answer answer_profile; /* SelectMergeProfile */

/* The profile has one column, which is that of the profile type. It has every stack unless `max_nodes` is positive. It
 * lives in the dataset's arena. Returns NULL on failure. */
Pyro__Profile *querier_make_profile(struct dataset *dataset, struct criteria criteria, int64_t max_nodes,
                                    struct error *err);
