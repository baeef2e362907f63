/* exchange/pyroscope/querier_charts.h: the calls that show a selection over time. */
#pragma once

#include "exchange/pyroscope/querier.h"

querier_answer answer_series;  /* SelectSeries */
querier_answer answer_heatmap; /* SelectHeatmap */
