/* server/api.h: the routes under /api/v1/, which docs/api.md describes. Each route is a report of the same name.
 *
 * The loop thread begins a call and adds its parameters. A worker then runs it, and the loop thread sends the result
 * and releases the call. Only one of them uses the call at a time. */
#pragma once

#include "core/deadline.h"
#include "report/options.h"
#include "server/reply_body.h"

#define API_PREFIX "/api/v1/"
#define API_QUERY_WITHIN_MS (2 * MINUTE_MS)
#define API_MAX_WAITING_QUERIES 32

struct api_limits {
    const char *database;
    size_t memory_bytes;          /* One query may use this much. */
    const atomic_bool *cancelled; /* Once this is true, running queries stop as if their time were up. */
};

struct api_call {
    /* api_begin() and api_add_parameter() set these. */
    const struct report *report;
    struct arena arena; /* It holds the values of the options. */
    struct report_options options;

    /* api_run() sets these. */
    unsigned status;
    const char *content_type;
    struct reply_body body; /* It is the reply if the status is 200. */
    struct error error;     /* It says why if the status is another. */
};

/* `name` is what follows API_PREFIX. Returns false if there is no such route. Call api_release() in either case.
 * `connection` is the request's, or NULL. */
bool api_begin(struct api_call *call, const char *name, struct MHD_Connection *connection);
/* Sets the option that `key` names, to a copy of `value`. That may be NULL, as it is for a flag. */
bool api_add_parameter(struct api_call *call, const char *key, const char *value, struct error *err);
/* Makes the report on a read-only connection of its own. It blocks, at most until the deadline. */
void api_run(struct api_call *call, const struct api_limits *limits, const struct deadline *deadline);
void api_release(struct api_call *call);
/* The HTTP status for a query that has failed with `err`. If the deadline has passed, `err` is changed to say so. */
unsigned api_status_of_failure(const struct deadline *deadline, struct error *err);
