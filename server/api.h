/* server/api.h: the routes under /api/v1/. docs/api.md describes them. */
#pragma once

#include "core/deadline.h"
#include "core/files.h"
#include "report/options.h"

#define API_PREFIX "/api/v1/"
#define API_QUERY_WITHIN_MS (30 * SECOND_MS)
#define API_MAX_WAITING_QUERIES 32

struct api_limits {
    const char *database;
    size_t memory_bytes;
    const atomic_bool *cancelled;
};

struct api_call {
    /* Set by api_begin() and api_add_parameter(). */
    const struct route *route;
    const struct report *report;
    struct arena arena;
    struct report_options options;

    /* Set by api_run(). */
    unsigned status;
    const char *content_type;
    struct spool body;  /* If the status is 200. */
    struct error error; /* If not. */
};

/* False if there is no such route. Call api_release() in any case. `name` is what follows API_PREFIX. */
bool api_begin(struct api_call *call, const char *name);
/* Copies them. `value` may be NULL. */
bool api_add_parameter(struct api_call *call, const char *key, const char *value, struct error *err);
/* Blocks, on a read-only connection of its own, until the monotonic clock reaches `deadline_ms` at most. */
void api_run(struct api_call *call, const struct api_limits *limits, int64_t deadline_ms);
void api_release(struct api_call *call);
/* For a query that has failed with `err`. If its time is up, `err` says that instead. */
unsigned api_status_of_failure(const struct deadline *deadline, struct error *err);
