/* server/prometheus.h: writes metrics in Prometheus's text format. It keeps no state, so any thread may use it. */
#pragma once

#include <stdio.h>

struct metric {
    const char *name; /* A name that ends in "_total" is a counter, and any other is a gauge. */
    const char *help;
};

struct metric_label {
    const char *name, *value;
};

/* Starts a metric. All of its samples must follow before the next heading. */
void prometheus_write_heading(FILE *out, const struct metric *metric);
/* The values of the labels may hold any bytes. */
void prometheus_write_sample(FILE *out, const struct metric *metric, const struct metric_label *labels,
                             size_t label_count, double value);
/* Writes the heading and the only sample of a metric that has no labels. */
void prometheus_write_single(FILE *out, const char *name, const char *help, double value);
