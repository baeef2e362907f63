/* daemon/api.h: the routes under /api/v1/. docs/api.md describes them. */
#pragma once

#include "daemon/files.h"
#include "daemon/options.h"

#define API_PREFIX "/api/v1/"

enum {
    STATUS_OK = 200,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_METHOD_NOT_ALLOWED = 405,
    STATUS_UNPROCESSABLE = 422,
    STATUS_SERVER_ERROR = 500,
    STATUS_UNAVAILABLE = 503,
    STATUS_TIMEOUT = 504
};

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
