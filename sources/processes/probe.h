/* sources/processes/probe.h: the one request that tells whether a Go program's socket serves its own pprof. */
#pragma once

#include "core/files.h"
#include "remote/http_client.h"

enum probe_result {
    PROBE_UNTRIED,
    PROBE_UNDER_WAY,
    /* Of two sockets' results, the later in this list tells more about the process. */
    PROBE_OTHER,
    PROBE_UNREACHABLE, /* The helper could not connect to it. */
    PROBE_SILENT,
    PROBE_WANTS_TLS,
    PROBE_WANTS_CREDENTIALS,
    PROBE_SERVES,
};

/* It must not move between probe_init() and probe_release(). */
struct probe {
    struct http_settings settings;
    char url[128];
    char first_argument[PROCESS_NAME_BYTES];
    struct spool body;
};

/* Returns the request, which points into `probe`. */
struct http_request probe_init(struct probe *probe, const struct process *process, const struct listener *listener,
                               int64_t timeout_ms);
/* Judges the request once it has ended. It is PROBE_UNTRIED if the helper was out of reach. */
enum probe_result probe_judge(const struct probe *probe, const struct http_request *request);
void probe_release(struct probe *probe);

/* The listener's address and port, as a process in its network namespace would write them in a URL. */
struct listener_label {
    char text[64];
};

struct listener_label listener_label(const struct listener *listener);
