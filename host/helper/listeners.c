/* host/helper/listeners.c: /proc lists the sockets of a whole network namespace. Those of the process are the ones
 * whose inodes are among its descriptors.
 *
 * Reading those tables takes milliseconds however few sockets there are, because the kernel goes through all its hash
 * buckets. So they are read only if the process's sockets have changed. A busy server's sockets change all the time, so
 * the older a process is, the less often it is searched, as long as it keeps the listeners that it had.
 *
 * Unix sockets are left out on purpose. A server such as dockerd trusts whoever can connect to its socket. */
#include "host/helper/listeners.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/scanner.h"
#include "core/times.h"

#define WORD_DIGITS 8
#define AGE_DIVISOR 8 /* The wait between two searches is the process's age divided by this. */
#define LONGEST_WAIT_MS (5 * MINUTE_MS)

typedef ARRAY(struct listener) listener_array;

/* The sockets */

/* The tables of sockets give an address as words of eight hex digits, each in the byte order of the host. */
static struct in6_addr parse_address(struct bytes digits)
{
    struct in6_addr address = {0};

    for (size_t i = 0; i < MIN(digits.size / WORD_DIGITS, COUNT_OF(address.s6_addr32)); i++) {
        uint64_t word = 0;
        scan_hex(&(struct bytes){digits.data + i * WORD_DIGITS, WORD_DIGITS}, &word);
        address.s6_addr32[i] = (uint32_t)word;
    }
    return digits.size == WORD_DIGITS ? address_of_ipv4(address.s6_addr32[0]) : address;
}

/* The kernel lists the listening sockets first. The rest is not read, because a busy host has very many connections. */
static void read_table(const struct proc *proc, const char *name, struct arena *arena, listener_array *all)
{
    enum { LOCAL_ADDRESS = 1, STATE = 3, INODE = 9 };
    FILE *table = proc_open_lines(proc, name);
    char line[512];

    for (bool is_heading = true; table && fgets(line, sizeof line, table); is_heading = false) {
        struct bytes rest = bytes_of(line), columns[INODE + 1];
        uint64_t state = 0, port = 0;
        int64_t inode = 0;
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            columns[i] = scan_word(&rest);
        if (is_heading)
            continue;
        if (!scan_hex(&columns[STATE], &state) || state != TCP_LISTEN)
            break;
        struct in6_addr address = parse_address(scan_until(&columns[LOCAL_ADDRESS], ':'));
        if (scan_hex(&columns[LOCAL_ADDRESS], &port) && scan_decimal(&columns[INODE], &inode))
            array_add(arena, all, (struct listener){(uint64_t)inode, address, -1, (int32_t)port});
    }
    if (table)
        fclose(table);
}

/* Returns 0 unless the descriptor `name` in `folder` is a socket. */
static uint64_t socket_inode(int folder, const char *name)
{
    char target[64];
    int64_t inode = 0;

    proc_read_link(folder, name, target, sizeof target);
    struct bytes text = bytes_of(target);
    return scan_literal(&text, "socket:[") && scan_decimal(&text, &inode) ? (uint64_t)inode : 0;
}

static bool is_open(const struct proc *proc, const struct listener *listener)
{
    char name[32];

    snprintf(name, sizeof name, "fd/%" PRId32, listener->fd);
    return socket_inode(proc->folder, name) == listener->inode;
}

/* Lists all sockets of the process, with only their inodes and descriptors. Returns a checksum of their inodes. */
static uint64_t list_sockets(const struct proc *proc, struct arena *arena, listener_array *sockets)
{
    DIR *fds = proc_open_entries(proc, "fd");
    uint64_t sum = 0;

    if (!fds)
        return 0;
    for (const struct dirent *entry; (entry = readdir(fds));) {
        uint64_t inode = socket_inode(dirfd(fds), entry->d_name);
        if (inode)
            array_add(arena, sockets, (struct listener){inode, .fd = (int32_t)strtol(entry->d_name, NULL, 10)});
        sum += inode * inode;
    }
    closedir(fds);
    return sum;
}

static int compare_inodes(const void *left, const void *right)
{
    return COMPARE(((const struct listener *)left)->inode, ((const struct listener *)right)->inode);
}

static int compare_ports(const void *left, const void *right)
{
    const struct listener *a = left, *b = right;

    return a->port != b->port ? COMPARE(a->port, b->port) : memcmp(&a->address, &b->address, sizeof a->address);
}

static void find_own(const struct proc *proc, listener_array sockets, struct arena *arena, struct process *process)
{
    listener_array all = {0};
    size_t count = 0;

    memset(process->listeners, 0, sizeof process->listeners);
    process->listener_count = 0;
    if (!sockets.count)
        return;
    read_table(proc, "net/tcp", arena, &all);
    read_table(proc, "net/tcp6", arena, &all);
    qsort(sockets.items, sockets.count, sizeof *sockets.items, compare_inodes);
    for (size_t i = 0; i < all.count; i++) {
        const struct listener *own = bsearch(&all.items[i], sockets.items, sockets.count, sizeof *own, compare_inodes);
        if (!own)
            continue;
        all.items[count] = all.items[i];
        all.items[count++].fd = own->fd;
    }
    if (!count)
        return;
    qsort(all.items, count, sizeof *all.items, compare_ports);
    process->listener_count = (uint32_t)MIN(count, PROCESS_MAX_LISTENERS);
    memcpy(process->listeners, all.items, process->listener_count * sizeof *all.items);
}

/* The addresses of the namespace */

static void add_address(struct process *process, struct in6_addr address)
{
    for (size_t i = 0; i < process->address_count; i++)
        if (IN6_ARE_ADDR_EQUAL(&process->addresses[i], &address))
            return;
    if (process->address_count < PROCESS_MAX_ADDRESSES && !address_is_loopback(&address) &&
        !IN6_IS_ADDR_LINKLOCAL(&address))
        process->addresses[process->address_count++] = address;
}

/* In the routing table, a line such as "|-- 10.0.0.7" is followed by "/32 host LOCAL" if the address is local. */
static void read_addresses(const struct proc *proc, struct arena *arena, struct process *process)
{
    struct bytes routes = proc_read(proc->folder, "net/fib_trie", MIB, arena), line;
    struct bytes interfaces = proc_read(proc->folder, "net/if_inet6", MIB, arena);
    struct in_addr ipv4 = {0};

    process->address_count = 0;
    while (scan_line(&routes, &line)) {
        if (scan_literal(&line, "|-- "))
            inet_pton(AF_INET, arena_printf(arena, "%.*s", (int)line.size, line.data), &ipv4);
        else if (scan_literal(&line, "/32 host LOCAL"))
            add_address(process, address_of_ipv4(ipv4.s_addr));
    }
    while (scan_line(&interfaces, &line)) {
        struct in6_addr address = parse_address(scan_word(&line));
        for (size_t i = 0; i < COUNT_OF(address.s6_addr32); i++) /* This table is in network byte order. */
            address.s6_addr32[i] = htonl(address.s6_addr32[i]);
        add_address(process, address);
    }
}

static bool is_due(const struct proc *proc, const struct listener_search *search, const struct process *process,
                   int64_t now_ms)
{
    for (size_t i = 0; i < process->listener_count; i++)
        if (!is_open(proc, &process->listeners[i]))
            return true;
    return !search->searched_ms ||
           now_ms - search->searched_ms >= MIN(proc_age_ms(proc) / AGE_DIVISOR, LONGEST_WAIT_MS);
}

void listeners_find(const struct proc *proc, struct listener_search *search, struct process *process)
{
    int64_t now_ms = time_monotonic_ms();
    struct arena arena = {0};
    listener_array sockets = {0};
    struct stat network;

    if (!is_due(proc, search, process, now_ms) || fstatat(proc->folder, "ns/net", &network, 0) != 0)
        return;
    process->network = network.st_ino;
    search->searched_ms = now_ms;
    uint64_t sum = list_sockets(proc, &arena, &sockets);
    /* The same sockets are looked up again now and then, since one may have been caught just before it listened. */
    if (sum != search->socket_sum || now_ms - search->read_ms >= LONGEST_WAIT_MS) {
        *search = (struct listener_search){now_ms, now_ms, sum};
        find_own(proc, sockets, &arena, process);
        read_addresses(proc, &arena, process);
    }
    arena_release(&arena);
}

/* Connecting */

static bool enter_namespace(const struct proc *proc, const char *name, int type)
{
    int fd = openat(proc->folder, name, O_RDONLY | O_CLOEXEC);
    bool ok = fd >= 0 && setns(fd, type) == 0;
    int code = errno;

    if (fd >= 0)
        close(fd);
    errno = code;
    return ok;
}

/* The owner of a rootless container may enter its network by way of its user namespace. */
static bool enter_network(const struct proc *proc, struct error *err)
{
    struct stat own, other;

    if (stat("/proc/self/ns/net", &own) != 0 || fstatat(proc->folder, "ns/net", &other, 0) != 0)
        return errno == ENOENT ? proc_has_ended(err) : error_errno(err, "find its network namespace");
    if (own.st_ino == other.st_ino || enter_namespace(proc, "ns/net", CLONE_NEWNET))
        return proc_become_owner(proc, err);
    if (geteuid() == proc->uid && enter_namespace(proc, "ns/user", CLONE_NEWUSER) &&
        enter_namespace(proc, "ns/net", CLONE_NEWNET))
        return true;
    return error_set(err, ERROR_SYSTEM, "entering its network namespace needs root, with CAP_SYS_ADMIN");
}

/* Linux takes a wildcard address to mean loopback.
 *
 * libcurl 7.88 calls connect() even on a socket that it is told is connected. After a non-blocking connect(), Linux
 * lets one more call succeed, whatever address it names. After a blocking one, that call would fail. */
static int connect_to(struct in6_addr address, int32_t port)
{
    struct sockaddr_in ipv4 = {AF_INET, htons((uint16_t)port), {address.s6_addr32[3]}};
    struct sockaddr_in6 ipv6 = {AF_INET6, htons((uint16_t)port), .sin6_addr = address};
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(&address);
    int fd = socket(is_ipv4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return -1;
    int code = connect(fd, is_ipv4 ? (void *)&ipv4 : (void *)&ipv6, is_ipv4 ? sizeof ipv4 : sizeof ipv6) ? errno : 0;
    if (code == EINPROGRESS && poll(&(struct pollfd){fd, POLLOUT}, 1, -1) > 0) /* The caller has a deadline. */
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    if (!code)
        return fd;
    close(fd);
    errno = code;
    return -1;
}

int listener_connect(const struct proc *proc, const struct listener *listener, struct error *err)
{
    if (!is_open(proc, listener)) {
        error_set(err, ERROR_SYSTEM, "the process no longer listens on port %" PRId32, listener->port);
        return -1;
    }
    if (!enter_network(proc, err))
        return -1;
    int fd = connect_to(listener->address, listener->port);
    /* Go listens on "::" for both protocols, also where the interfaces have no IPv6, as in most containers. */
    if (fd < 0 && (errno == EADDRNOTAVAIL || errno == ENETUNREACH) && IN6_IS_ADDR_UNSPECIFIED(&listener->address))
        fd = connect_to(address_of_ipv4(htonl(INADDR_LOOPBACK)), listener->port);
    if (fd < 0)
        error_errno(err, "connect");
    return fd;
}
