/* exchange/pyroscope/querier_lists.h: the calls that say which data there is. They read no samples. */
#pragma once

#include "exchange/pyroscope/querier.h"

querier_answer answer_types;      /* ProfileTypes */
querier_answer answer_names;      /* LabelNames */
querier_answer answer_values;     /* LabelValues */
querier_answer answer_label_sets; /* Series */
querier_answer answer_stats;      /* GetProfileStats */
