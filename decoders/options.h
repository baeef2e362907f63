/* decoders/options.h: how to read profiles. All zeros is the default. The lists are borrowed. */
#pragma once

#include "core/profile.h"

struct decode_options {
    bool raw;               /* Correct nothing that the producer got wrong. */
    size_t max_stack_depth; /* 0 means STACK_MAX_DEPTH. */

    /* JFR */
    bool strict; /* Refuse a chunk that refers to something it does not define. */
    bool split_threads;
    struct string_list extra_events; /* Type names to collect besides the usual events. */
    int64_t after_ms;                /* Unless 0, only events that end after it count. */

    /* pprof */
    struct string_list sample_labels; /* Keys whose values become labels of the series. */
    bool contention_is_block;         /* Nothing in a file tells a block profile from a mutex profile. */
    int64_t contention_duration_ms;   /* Unless 0, contention text holds this long a time, not the process's life. */
    bool has_differences; /* Its sender has turned the counters into deltas, and left the gauges as they were. */

    /* Folded text */
    const char *folded_event;  /* NULL for cpu. */
    int64_t folded_period_ns;  /* 0 if unknown. */
    bool folded_has_no_values; /* Each line is one sample. */
};
