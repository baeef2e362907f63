/* query/explain/finding.h: what `explain` has found, and what the searches for it share. */
#pragma once

#include "query/explain/step_table.h"

enum finding_kind {
    FINDING_FUNCTION,   /* An event has grown in one function, or in samples that have no stack. */
    FINDING_EVERYTHING, /* All functions of an event have risen or fallen together. */
    FINDING_METRIC,
    FINDING_RESTART,
    FINDING_GAP,     /* A target did not answer, or an instance sent no data. */
    FINDING_STARTED, /* An instance is new. */
    FINDING_KIND_COUNT,
};

/* All strings live in the arena of the explanation. Those that do not apply are NULL. */
struct finding {
    enum finding_kind kind;
    const char *service;
    const char *instance;  /* The finding is about this instance alone. */
    size_t instance_count; /* This many instances had data in the range. */
    size_t affected_count; /* Unless this is 0, this many of them have such a finding. */
    const char *event;     /* It is the name of an event or of a metric. */

    struct time_range time;
    bool has_onset, has_ended; /* It began, or ended, within the range. */
    bool is_persistent;  /* The instance differs from its siblings, which give `usual`. It may have done so for long. */
    bool grows_steadily; /* It is a level that has grown throughout the base and the range. */
    bool began_earlier;  /* It is known to have begun shortly before the range. */

    /* These are levels, or rates per second, for one instance. */
    const char *unit;
    bool is_level;
    bool is_thread_time;   /* The event is `cpu`, and comes from the JDK's sampler. */
    bool has_base;         /* Otherwise `usual` is that of the rest of the range. */
    bool base_has_samples; /* It has some of the event, so that `diff` could compare with it. */
    double usual, found;
    double last;               /* This is the level at the end of its time. */
    double usual_share, share; /* The function has these shares of the event, in the base and in its time. */

    const char *function, *caller, *callee;
    bool is_self; /* Only the function's own code has grown. */
    /* Most of the growth has these values, for the keys of the event's type. */
    const char *attributes[EVENT_MAX_ATTRIBUTES];
    struct time_range longest_pause;
    const char *largest_class; /* This is for a metric of the heap. */
    bool is_open;              /* The instance has sent nothing since. */
    size_t occurrences;        /* There were this many restarts, of which the last ended at `latest_ms`. */
    int64_t latest_ms;
    const char *reason; /* It is that of a recorded gap. */

    /* Findings are ranked by this. It is about the number of cores that a rise in CPU time would need to matter as
     * much, multiplied by the seconds that it has lasted. */
    double weight;
    bool is_in_runtime;          /* The function is not the program's own, and no function of the program calls it. */
    const struct finding *cause; /* It is probably an effect of that finding, or another view of it. */
};

/* Something that could not be seen, and the services of which that is true. */
struct blind_spot {
    const char *text;
    ARRAY(const char *) services;
};

/* The question, and the answer so far. It borrows what its source does. */
struct inquiry {
    struct arena *arena;
    struct step_source source; /* Its selections have the ranges that were asked for. */
    /* The base of the plan may reach further back than that of the source, to show what is usual. */
    struct step_plan plan;
    bool has_default_base;   /* The base is the time just before the range. */
    bool keeps_base_service; /* Each service is compared with that of the base's selection, and not with itself. */

    size_t compared_count,
        with_base_count; /* This many events and metrics had data in the range, and in the base too. */
    ARRAY(struct finding) findings;
    ARRAY(struct blind_spot) blind_spots;
};

/* One service, while it is being searched. */
struct subject {
    const char *name;
    struct exposed *observed; /* For each step, the exposure is the time for which its instances were observed. */
    struct exposed *cpu; /* These are the totals of its CPU samples, which stand for its load. They may be all 0. */
    bool has_base;       /* It was observed in the default base. */
};

/* A NULL `service` means that it is not about any one. Copies nothing. */
void inquiry_add_blind_spot(struct inquiry *inquiry, const char *service, const char *text);
/* Returns the inquiry's source, narrowed to one event of a service. */
struct step_source inquiry_source(const struct inquiry *inquiry, const char *service, const char *event);
/* Returns a series with the steps of the base that it is to be compared with. It borrows `points`. */
struct series_view inquiry_series(const struct inquiry *inquiry, const struct exposed *points);
/* Returns a finding with the time and the two values of a contrast, whose exposures must be times. */
struct finding inquiry_finding(const struct inquiry *inquiry, const struct series_view *series,
                               const struct contrast *contrast);
/* Returns by what factor the load of a service may have risen in a stretch, going by its CPU time. It is at least 1. */
double subject_load(const struct subject *subject, const struct inquiry *inquiry, struct stretch stretch);

/* Whether a finding is about one of these events or metrics, whose names have commas between them. */
bool finding_is_of(const struct finding *finding, const char *events);
/* Returns the share of its event that a function has added, or 0 for any other finding. */
double finding_added_share(const struct finding *finding);
/* Returns the time for which a finding counts in its weight. */
double finding_seconds(const struct finding *finding, const struct inquiry *inquiry);
