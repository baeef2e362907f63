/* host/process.h: what is known of one process of this host. These structs hold no pointers, because they travel from
 * the helper to the daemon as they are. Names in them are printable, and a longer one is cut. */
#pragma once

#include <netinet/in.h>

#include "core/arena.h"

#define PROCESS_NAME_BYTES 256
#define PROCESS_PATH_BYTES 1024
#define PROCESS_MAX_LISTENERS 64
#define PROCESS_MAX_ADDRESSES 32

/* A pid alone could be that of a later process, so the time of the start goes with it. All zeros means no process. */
struct process_id {
    int64_t pid;
    int64_t start_ticks; /* This counts clock ticks since the host booted. */
};

static inline bool process_id_equal(struct process_id a, struct process_id b)
{
    return a.pid == b.pid && a.start_ticks == b.start_ticks;
}

struct file_id {
    uint64_t device, inode;
};

/* A TCP socket on which a process listens. */
struct listener {
    uint64_t inode;
    struct in6_addr address; /* An IPv4 address is mapped into IPv6, as in ::ffff:127.0.0.1. */
    int32_t fd;              /* The process has it under this number. */
    int32_t port;
};

/* Identifies a listener of a process, in order to connect to it. */
struct process_socket {
    struct process_id process;
    uint64_t inode;
};

enum runtime { RUNTIME_OTHER, RUNTIME_JVM, RUNTIME_GO };

/* Where a process runs. A name that is not known is empty. */
struct process_place {
    char unit[PROCESS_NAME_BYTES];      /* This is the systemd service, such as "orders.service". */
    char container[PROCESS_NAME_BYTES]; /* This is its name, or else the start of its id. */
    char pod[PROCESS_NAME_BYTES], pod_namespace[PROCESS_NAME_BYTES];
    bool has_container_name;
};

struct process {
    struct process_id id;
    int64_t inner_pid; /* It has this pid in its own namespace. */
    int64_t uid;
    enum runtime runtime;
    bool is_unreadable; /* It could not be examined. `obstacle` says why, and most of the rest is unknown. */
    char service[PROCESS_NAME_BYTES];
    char executable[PROCESS_NAME_BYTES]; /* This is the file's name without its folder. */
    struct process_place place;
    char obstacle[PROCESS_NAME_BYTES]; /* For a JVM, this says why no recording can be started, or is empty. */

    /* These are for a JVM. The paths start at its own root, and are empty unless it is writing there. */
    bool is_starting; /* The obstacle should go away within seconds. */
    char java_version[32];
    char repository[PROCESS_PATH_BYTES];    /* This is the JVM's own folder in its repository. */
    char profiler_file[PROCESS_PATH_BYTES]; /* This is a recording outside of that, such as async-profiler's. */
    struct file_id profiler_file_id;

    /* These are for a Go program. All but the first are filled in only if that is true. */
    bool links_pprof;
    char first_argument[PROCESS_NAME_BYTES];
    uint64_t network; /* This is the inode of its network namespace. */
    uint32_t listener_count, address_count;
    struct listener listeners[PROCESS_MAX_LISTENERS]; /* They are in the order of their ports. */
    struct in6_addr addresses[PROCESS_MAX_ADDRESSES]; /* The namespace has these addresses, besides loopback. */
};

typedef ARRAY(struct process) process_array;

/* Finds a listener by its inode. Returns `listener_count` if there is no such one. */
static inline size_t process_listener_index(const struct process *process, uint64_t inode)
{
    size_t index = 0;

    while (index < process->listener_count && process->listeners[index].inode != inode)
        index++;
    return index;
}

/* A file in a JVM's folder. */
struct chunk_file {
    char name[PROCESS_NAME_BYTES];
    struct file_id id;
    int64_t size;
    struct timespec modified;
};

/* What a request to start or to stop a recording has done. */
enum recording_change { RECORDING_STARTED, RECORDING_WAS_RUNNING, RECORDING_STOPPED, RECORDING_WAS_ABSENT };

static inline bool address_is_wildcard(const struct in6_addr *address)
{
    return IN6_IS_ADDR_UNSPECIFIED(address) || (IN6_IS_ADDR_V4MAPPED(address) && !address->s6_addr32[3]);
}

static inline bool address_is_loopback(const struct in6_addr *address)
{
    return IN6_IS_ADDR_LOOPBACK(address) || (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET);
}

/* `ipv4` is in network byte order. */
static inline struct in6_addr address_of_ipv4(uint32_t ipv4)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), ipv4}};
}
