/* sources/processes/prober.h: runs the daemon's probes, a limited number at a time. Loop thread only. */
#pragma once

#include "sources/processes/probe.h"

/* At most this many probes are under way. They come on top of the requests of targets. */
#define PROBER_MAX_PROBES 128

/* The owner sets the first two members, and leaves the rest zero. */
struct prober {
    struct http_client *http;
    /* Gets each probe whose request has ended, or was given up. */
    void (*on_end)(struct prober *prober, const struct probe *probe, const struct http_request *request);
    struct running_probe *first; /* This is the oldest. */
    size_t count;
};

/* Gives up probes that have long been silent, if they leave little room for new ones. */
void prober_make_room(struct prober *prober);
/* Returns false if the probe cannot start now. Otherwise `on_end` is called on a later turn of the loop. */
bool prober_start(struct prober *prober, const struct process *process, const struct listener *listener);
/* Cancels all probes, without calling `on_end`. */
void prober_stop(struct prober *prober);
