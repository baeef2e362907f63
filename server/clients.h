/* server/clients.h: decides which of the server's connections to drop, so that slow clients cannot keep others out.
 * It is for the loop thread only. All times are by the monotonic clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SERVER_MAX_CONNECTIONS 128

struct client {
    int fd;                  /* It is -1 if this entry is free. */
    bool is_served;          /* A worker has its request, so the wait is not the client's fault. */
    bool is_dropped;         /* Its socket is shut down, and has yet to be closed. */
    int64_t deadline_ms;     /* It is dropped at this time, however much room there is. */
    int64_t spared_until_ms; /* Before this time, it is not dropped to make room. */

    /* These measure how fast it has lately sent and read. */
    uint64_t moved_bytes;
    int64_t measured_ms;
    double bytes_per_ms;
};

struct clients {
    struct client items[SERVER_MAX_CONNECTIONS];
    int64_t next_eviction_ms;
};

void clients_init(struct clients *clients);
/* Takes note of a socket that was just accepted, and gives it `within_ms`. Returns NULL if all entries are in use. */
struct client *clients_add(struct clients *clients, int fd, bool has_tls, int64_t within_ms);
/* Frees the entry of a socket that is being closed. */
void client_remove(struct client *client);
/* Says that it is the client's turn again to send or to read, and gives it `within_ms` for that. */
void client_begin_turn(struct client *client, int64_t within_ms);
/* Shuts down the sockets of clients that are late and, if no entry is free, of the slowest ones. Returns how soon it
 * must be called again, or -1 if there are no clients. */
int64_t clients_sweep(struct clients *clients);
