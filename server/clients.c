/* server/clients.c: a deadline alone does not protect the server, because slow clients can hold every connection until
 * their deadlines, and then connect again. So when all connections are in use, those that have lately moved the fewest
 * bytes are dropped. That covers clients that are idle, and those that are slow to send or to read, alike.
 *
 * Every client is spared for a short grace period, to let it finish an ordinary request. That period starts when it
 * connects, and not when it is accepted. So however long the kernel's queue of waiting connections is, all that are
 * ahead of a client can be dropped once that client has waited for one grace period. */
#include "server/clients.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "core/bytes.h"
#include "core/times.h"

#define SPARED_MS 500
/* A client whose grace period ran out in the queue is still spared for this long, so that its request is read. */
#define LEAST_SPARED_MS 20
#define TLS_ROUND_TRIPS 3  /* A client cannot send its request before these, and they start when it is accepted. */
#define RATE_MEMORY_MS 500 /* A client's rate is a moving average over about this much time. */
#define SWEEP_MS SECOND_MS
#define EVICTION_INTERVAL_MS 10

/* The result is all zeros if the kernel does not tell. */
static struct tcp_info tcp_info_of(int fd)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;

    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
    return info;
}

void clients_init(struct clients *clients)
{
    *clients = (struct clients){0};
    for (size_t i = 0; i < SERVER_MAX_CONNECTIONS; i++)
        client_remove(&clients->items[i]);
}

struct client *clients_add(struct clients *clients, int fd, bool has_tls, int64_t within_ms)
{
    struct tcp_info info = tcp_info_of(fd);
    int64_t now_ms = time_monotonic_ms();
    /* Nothing has been sent yet, so the time since the last data was sent is the age of the connection. */
    int64_t connected_ms = now_ms - info.tcpi_last_data_sent;
    int64_t handshake_ms = has_tls ? TLS_ROUND_TRIPS * (int64_t)info.tcpi_rtt / 1000 : 0;
    int64_t least_ms = MIN(LEAST_SPARED_MS + handshake_ms, SPARED_MS);

    for (struct client *client = clients->items; client < clients->items + SERVER_MAX_CONNECTIONS; client++) {
        if (client->fd >= 0)
            continue;
        *client = (struct client){.fd = fd,
                                  .deadline_ms = now_ms + within_ms,
                                  .spared_until_ms = MAX(connected_ms + SPARED_MS, now_ms + least_ms),
                                  .measured_ms = connected_ms};
        return client;
    }
    return NULL;
}

void client_remove(struct client *client)
{
    client->fd = -1;
}

void client_begin_turn(struct client *client, int64_t within_ms)
{
    int64_t now_ms = time_monotonic_ms();

    client->deadline_ms = now_ms + within_ms;
    /* Only a wait for a worker earns more time, or a client could renew it for ever with small requests. */
    if (client->is_served)
        client->spared_until_ms = now_ms + SPARED_MS;
    client->is_served = false;
}

/* The HTTP library sees the end of the stream, and closes the socket. */
static void drop(struct client *client)
{
    struct linger discard = {.l_onoff = true}; /* Otherwise the kernel would keep an unread reply for minutes. */

    setsockopt(client->fd, SOL_SOCKET, SO_LINGER, &discard, sizeof discard);
    shutdown(client->fd, SHUT_RDWR);
    client->is_dropped = true;
}

static void measure(struct client *client, int64_t now_ms)
{
    struct tcp_info info = tcp_info_of(client->fd);
    uint64_t moved_bytes = MAX(info.tcpi_bytes_received + info.tcpi_bytes_acked, client->moved_bytes);

    client->bytes_per_ms = (client->bytes_per_ms * RATE_MEMORY_MS + (double)(moved_bytes - client->moved_bytes)) /
                           (double)(RATE_MEMORY_MS + now_ms - client->measured_ms);
    client->moved_bytes = moved_bytes;
    client->measured_ms = now_ms;
}

/* Puts the slowest first, and among equals the oldest. */
static int compare_clients(const void *left, const void *right)
{
    const struct client *a = *(struct client *const *)left, *b = *(struct client *const *)right;

    if (a->bytes_per_ms != b->bytes_per_ms)
        return COMPARE(a->bytes_per_ms, b->bytes_per_ms);
    return COMPARE(a->spared_until_ms, b->spared_until_ms);
}

/* Drops the slower half, except for those that are still spared. A long transfer at a good rate thus goes on, however
 * many slow clients come and go beside it. */
static void evict(struct clients *clients, int64_t now_ms)
{
    struct client *candidates[SERVER_MAX_CONNECTIONS];
    size_t count = 0;

    for (struct client *client = clients->items; client < clients->items + SERVER_MAX_CONNECTIONS; client++) {
        if (client->is_served)
            continue;
        measure(client, now_ms);
        candidates[count++] = client;
    }
    qsort(candidates, count, sizeof *candidates, compare_clients);
    for (size_t i = 0; i < (count + 1) / 2; i++)
        if (now_ms >= candidates[i]->spared_until_ms)
            drop(candidates[i]);
}

int64_t clients_sweep(struct clients *clients)
{
    int64_t now_ms = time_monotonic_ms();
    size_t count = 0;

    for (struct client *client = clients->items; client < clients->items + SERVER_MAX_CONNECTIONS; client++) {
        if (client->fd < 0)
            continue;
        count++;
        if (!client->is_served && now_ms > client->deadline_ms)
            drop(client);
    }
    if (count < SERVER_MAX_CONNECTIONS)
        return count ? SWEEP_MS : -1;
    if (now_ms >= clients->next_eviction_ms) {
        evict(clients, now_ms);
        clients->next_eviction_ms = now_ms + EVICTION_INTERVAL_MS;
    }
    return clients->next_eviction_ms - now_ms;
}
