/* sources/processes/prober.c: a socket is tried only once, and a server may listen long before it serves, as etcd does
 * until it has a leader. So a probe waits for minutes, unless silent sockets would keep the others from being tried. */
#include "sources/processes/prober.h"

#include <stdlib.h>

#include "core/times.h"

#define PROBE_TIMEOUT_MS (5 * MINUTE_MS)
#define LEAST_PATIENCE_MS (3 * SECOND_MS)

struct running_probe {
    struct prober *prober;
    struct probe probe;
    struct http_request request;
    int64_t started_ms; /* This is by the monotonic clock. */
    struct running_probe *next;
};

/* Returns the link to `running`, or the end of the list if that is NULL. */
static struct running_probe **link_to(struct prober *prober, const struct running_probe *running)
{
    struct running_probe **link = &prober->first;

    while (*link != running)
        link = &(*link)->next;
    return link;
}

static void remove_probe(struct prober *prober, struct running_probe **link)
{
    struct running_probe *running = *link;

    *link = running->next;
    prober->count--;
    http_cancel(&running->request);
    probe_release(&running->probe);
    free(running);
}

static void on_done(struct http_request *request)
{
    struct running_probe *running = CONTAINER_OF(request, struct running_probe, request);
    struct prober *prober = running->prober;

    prober->on_end(prober, &running->probe, request);
    remove_probe(prober, link_to(prober, running));
}

void prober_make_room(struct prober *prober)
{
    while (prober->count > PROBER_MAX_PROBES / 2 && prober->first &&
           time_monotonic_ms() - prober->first->started_ms >= LEAST_PATIENCE_MS) {
        prober->first->request.outcome = HTTP_TIMEOUT;
        prober->on_end(prober, &prober->first->probe, &prober->first->request);
        remove_probe(prober, &prober->first);
    }
}

bool prober_start(struct prober *prober, const struct process *process, const struct listener *listener)
{
    struct running_probe *running = prober->count < PROBER_MAX_PROBES ? malloc(sizeof *running) : NULL;

    if (!running)
        return false;
    *running = (struct running_probe){prober, .started_ms = time_monotonic_ms()};
    running->request = probe_init(&running->probe, process, listener, PROBE_TIMEOUT_MS);
    running->request.on_done = on_done;
    struct running_probe **link = link_to(prober, NULL);
    *link = running;
    prober->count++;
    if (http_start(prober->http, &running->request))
        return true;
    remove_probe(prober, link);
    return false;
}

void prober_stop(struct prober *prober)
{
    while (prober->first)
        remove_probe(prober, &prober->first);
}
