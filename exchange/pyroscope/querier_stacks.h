/* exchange/pyroscope/querier_stacks.h: the calls that merge stacks by function. */
#pragma once

#include "exchange/pyroscope/querier.h"

querier_answer answer_stacks; /* SelectMergeStacktraces */
querier_answer answer_spans;  /* SelectMergeSpanProfile */
querier_answer answer_diff;   /* Diff */
