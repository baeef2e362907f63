/* host/unix_sockets.c: the kernel vouches for a peer's pid and user, so they can decide whom to trust. */
#include "host/unix_sockets.h"

#include <errno.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

int unix_socket_connect(const char *path, int type)
{
    struct sockaddr_un address = {AF_UNIX};
    int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int code = errno;
    close(fd);
    errno = code;
    return -1;
}

bool unix_socket_peer(int fd, struct ucred *peer)
{
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof *peer}) == 0;
}
