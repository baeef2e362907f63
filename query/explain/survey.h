/* query/explain/survey.h: which services have data in a range and before it, which events each has, and when each of
 * its instances was observed. It needs only the totals of windows. */
#pragma once

#include "query/dataset.h"

struct surveyed_instance {
    uint64_t key; /* It is the observation_key() of its series. */
    const char *name;
    uint32_t service; /* It is an index into the survey's `services`. */
    struct coverage observed;
    /* A JVM says for which times it was recording, so a hole in those is no pause between two scrapes. */
    struct coverage recorded;
};

struct surveyed_service {
    uint64_t key;
    const char *name;
    ARRAY(const char *)
    events; /* These have samples. `cpu` is the first, and the others are in the order of their names. */
    id_array instances;
    struct time_range extent; /* It was observed from the start of this to its end. */
};

/* It lives in `arena`. */
struct survey {
    struct consumer consumer;
    struct arena *arena;
    struct scope scope;
    struct string_table names;
    TABLE(struct surveyed_service) services;
    TABLE(struct surveyed_instance) instances;
    struct time_range extent; /* Something was observed from its start to its end. It is inverted if nothing was. */
};

/* Looks at the windows that end in the selection's range. The coverages of the result are merged. */
bool survey_read(struct survey *survey, struct dataset *dataset, const struct selection *selection, struct arena *arena,
                 struct error *err);
