/* query/process_facts.h: what the runtimes of a scope have measured about themselves in its range, and how they were
 * recorded. A report shows this beside its own numbers, which it never changes. */
#pragma once

#include "query/metric_reader.h"

/* Only this many of the longest pauses are listed. */
#define FACTS_MAX_PAUSES 1000

struct pause {
    struct time_range span;
    int64_t length_ns;
    const char *service, *instance;
};

/* A row of a metric can be long beside a short range, so there are two ways to add the rows up. */
struct measured_time {
    int64_t in_rows_ns;  /* The rows that end in the range count whole, as in SQL. */
    int64_t in_range_ns; /* Each row counts for the part of its time that is in the range. */
};

struct process_facts {
    struct recording_settings settings;
    bool is_thread_time; /* The scope is of `cpu`, and at least some of that is the JDK's sampled thread time. */

    /* These are about the processes whose CPU time was measured. */
    bool has_process_cpu, has_gc_cpu;
    bool lacks_processes; /* The scope has other processes too. */
    struct measured_time process_cpu, gc_cpu;
    double cores;
    double sampled_ns; /* If the scope is of `cpu`, it is the time of all their samples, whatever the filters. */

    /* These count each pause that overlaps the range, for as long as it does. */
    int64_t pause_count, paused_ns;
    int64_t recorded_ms;             /* It is the sum of the times for which each process was recorded. */
    ARRAY(struct pause) long_pauses; /* The longest comes first. */
};

/* The result lasts as long as the dataset. Returns NULL on failure. */
const struct process_facts *process_facts_read(struct dataset *dataset, const struct scope *scope, struct error *err);
