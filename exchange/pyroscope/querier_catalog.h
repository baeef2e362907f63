/* exchange/pyroscope/querier_catalog.h: our series as Pyroscope sees them. It selects by a profile type, such as
 * "memory:alloc_space:bytes:space:bytes", where we select by event, and it shows the type's parts as labels. */
#pragma once

#include "query/dataset.h"

#define SERVICE_LABEL "service_name" /* Pyroscope gives the service under both of these labels. */
#define INTERNAL_SERVICE_LABEL "__service_name__"

/* The texts of a profile type: the five parts of its id in their order, and then the whole id. */
enum type_text { TYPE_NAME, TYPE_SAMPLE, TYPE_UNIT, TYPE_PERIOD, TYPE_PERIOD_UNIT, TYPE_ID, TYPE_TEXT_COUNT };

struct type_texts {
    const char *of[TYPE_TEXT_COUNT];
};

/* This has the name of the label for each of those texts. */
extern const char *const type_labels[TYPE_TEXT_COUNT];

/* The parts live in `arena`, and the result borrows `id`. Fails unless that has five parts. */
bool type_texts_parse(struct type_texts *texts, const char *id, struct arena *arena, struct error *err);

/* One series under one of its profile types. A series can have two: one for its values, and one for its counts. */
struct typed_series {
    const char *type_id, *event;
    struct origin origin;
    struct time_range extent; /* Its windows span this time. */
    bool is_of_counts;
    bool counts_are_values; /* The series is in samples, so the type of its counts has its values. */
};

typedef ARRAY(struct typed_series) typed_series_array;

/* Adds the series that have data in `range`, in the dataset's arena. A NULL service means all. Pyroscope has no
 * lifetime counters, so those are left out. */
bool typed_series_list(struct dataset *dataset, struct time_range range, const char *service,
                       typed_series_array *entries, struct error *err);

/* Converts the times of a request, in which an end of 0 means that none was given. */
struct time_range querier_range(int64_t start_ms, int64_t end_ms);
/* Parses a selector, and renames Pyroscope's two labels for the service to our key "service". The caller frees the
 * result. Returns NULL on failure. */
struct selector *querier_selector(const char *text, struct error *err);
