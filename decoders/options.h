/* decoders/options.h: the options of all decoders. All zeros is the default. The strings and lists are borrowed. */
#pragma once

#include "core/profile.h"

struct decode_options {
    bool raw;               /* Keep the data as the producer wrote it, with none of the usual corrections. */
    size_t max_stack_depth; /* 0 means STACK_MAX_DEPTH. */

    struct string_list attributes; /* Samples keep the attributes with these keys, besides the default ones. */

    /* OTLP. A user has named the origin's service or instance, which then counts, whatever a resource says. */
    bool keeps_service, keeps_instance;

    /* JFR */
    bool strict;        /* Refuse a chunk that refers to something it does not define. */
    bool split_threads; /* Samples keep the names of their threads. This applies to perf script text too. */
    struct string_list extra_events;     /* Type names to collect besides the usual events. */
    const struct jfr_contexts *contexts; /* These are the labels that came with a pushed recording, or NULL. */
    int64_t after_ms;                    /* Unless it is 0, only events that end after this time count. */
    /* A report shows one event, and finding stacks is most of the work. So unless this is NULL, the samples of other
     * events get none. It can be a list (core/events.h). */
    const char *shown_event;
    /* The report names no event, so it will show cpu if there is any. In a chunk that has cpu, the other events get no
     * stacks. */
    bool shows_default_event;

    /* pprof, OTLP and the legacy formats */
    struct string_list sample_labels; /* The values of these keys become labels of the series. */
    bool contention_is_block;         /* It is a block profile. Nothing in a file tells that from a mutex profile. */
    int64_t contention_duration_ms;   /* Contention text covers this long a time. 0 means the process's life. */

    /* Folded text. A dump from "pprof --raw" uses the event and the period too, and perf script text the period. */
    const char *folded_event;  /* It is the event that the text measures. NULL means cpu. */
    const char *folded_unit;   /* It is the unit of the numbers. NULL means the event's usual one. */
    int64_t folded_period_ns;  /* One sample stands for this much time. 0 means unknown. */
    bool folded_has_no_values; /* Each line is one sample. */
};
