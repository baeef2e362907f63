/* sources/processes/configured.c: a pprof target is the process's if its URL leads to one of the process's sockets. A
 * JFR target is if its path or glob covers the folder or the file that the process records to. Files are compared by
 * inode, because a container has other paths for them. */
#include "sources/processes/configured.h"

#include <netdb.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/scanner.h"
#include "host/unix_sockets.h"
#include "sources/jfr/listing.h"

/* Go services */

static bool has_address(const struct process *process, const struct in6_addr *address)
{
    for (size_t i = 0; i < process->address_count; i++)
        if (IN6_ARE_ADDR_EQUAL(&process->addresses[i], address))
            return true;
    return false;
}

/* Whether a connection from the daemon to `address` would reach the listener. */
static bool leads_to(const struct in6_addr *address, const struct process *process, const struct listener *listener)
{
    bool is_local = address_is_loopback(address) || address_is_wildcard(address);

    if (is_local && !host_shares_network(process))
        return false;
    if (address_is_wildcard(&listener->address))
        return is_local || has_address(process, address);
    return IN6_ARE_ADDR_EQUAL(address, &listener->address) ||
           (address_is_wildcard(address) && address_is_loopback(&listener->address));
}

static bool host_leads_to(const char *host, const struct process *process, const struct listener *listener)
{
    struct addrinfo wanted = {.ai_family = AF_INET6, .ai_flags = AI_V4MAPPED | AI_ALL, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    bool leads = false;

    if (getaddrinfo(host, NULL, &wanted, &found) != 0)
        return false;
    for (const struct addrinfo *each = found; each && !leads; each = each->ai_next)
        leads = leads_to(&((const struct sockaddr_in6 *)each->ai_addr)->sin6_addr, process, listener);
    freeaddrinfo(found);
    return leads;
}

/* The kernel says who listens on a Unix socket. The target connects to that socket anyway. */
static bool socket_leads_to(const char *path, const struct process *process)
{
    struct ucred peer = {0};
    int fd = unix_socket_connect(path, SOCK_STREAM);

    if (fd < 0)
        return false;
    bool is_own = unix_socket_peer(fd, &peer) && peer.pid == process->id.pid;
    close(fd);
    return is_own;
}

/* `source` is a URL with no credentials. This runs for every pair of a target and a process, so it must be quick. */
static bool url_leads_to(const char *source, const struct process *process)
{
    struct bytes rest = bytes_of(source), scheme = scan_until(&rest, ':');
    int64_t port = bytes_equal(scheme, bytes_of("https")) ? 443 : 80;
    char name[NI_MAXHOST];

    scan_literal(&rest, "//");
    struct bytes after = scan_until(&rest, '/');
    struct bytes host = scan_until(&after, scan_literal(&after, "[") ? ']' : ':');
    scan_literal(&after, ":");
    if (after.size)
        scan_decimal(&after, &port);
    for (size_t i = 0; i < process->listener_count; i++) {
        if (process->listeners[i].port != port)
            continue;
        snprintf(name, sizeof name, "%.*s", (int)host.size, host.data);
        if (host_leads_to(name, process, &process->listeners[i]))
            return true;
    }
    return false;
}

/* JVMs */

static bool is_file(struct file_id id, dev_t device, ino_t inode)
{
    return id.inode && id.device == device && id.inode == inode;
}

/* A listing also has the folders above a path that does not exist, but a JVM's own folder is never one of those. */
static bool path_covers(const char *pattern, struct file_id folder, struct file_id file)
{
    struct jfr_listing listing;
    struct stat status;
    bool covers = false;

    jfr_listing_make(&listing, pattern);
    for (size_t i = 0; !covers && i < listing.folders.count; i++)
        covers = stat(listing.folders.items[i], &status) == 0 && is_file(folder, status.st_dev, status.st_ino);
    for (size_t i = 0; !covers && i < listing.files.count; i++)
        covers = is_file(file, listing.files.items[i].device, listing.files.items[i].inode);
    jfr_listing_release(&listing);
    return covers;
}

static struct file_id find_folder(const struct process *process)
{
    struct repository_listing listing = {0};
    struct arena arena = {0};
    struct error ignored;

    if (*process->repository)
        host_list_chunks(&(struct repository){process->id, process->repository}, -1, &arena, &listing, &ignored);
    arena_release(&arena);
    return listing.folder;
}

const struct target_config *configured_find(const struct configured_targets *targets, const struct process *process)
{
    bool is_recording = *process->repository || *process->profiler_file;
    struct file_id folder = {0};

    for (size_t i = 0; i < targets->count; i++) {
        for (size_t j = 0; j < targets->lists[i]->all.count; j++) {
            const struct target_config *target = &targets->lists[i]->all.items[j];
            if (target->pprof.address && process->listener_count &&
                (target->http.unix_socket ? socket_leads_to(target->http.unix_socket, process)
                                          : url_leads_to(target->source, process)))
                return target;
            if (!target->jfr.address || url_has_scheme(target->jfr.address) || !is_recording)
                continue;
            folder = folder.inode ? folder : find_folder(process);
            if (path_covers(target->jfr.address, folder, process->profiler_file_id))
                return target;
        }
    }
    return NULL;
}
