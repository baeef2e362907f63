/* Tests preload this library into a server that has no option for its address, such as debuginfod, to keep that
 * server off the network. */
#include <netinet/in.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind_to_loopback(int fd, const struct sockaddr *address, socklen_t size) __asm__("bind");

int bind_to_loopback(int fd, const struct sockaddr *address, socklen_t size)
{
    static const unsigned char mapped_loopback[16] = {[10] = 0xff, 0xff, 127, 0, 0, 1};
    struct sockaddr_storage local = {0};

    memcpy(&local, address, size < sizeof local ? size : sizeof local);
    if (local.ss_family == AF_INET)
        ((struct sockaddr_in *)&local)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (local.ss_family == AF_INET6)
        memcpy(&((struct sockaddr_in6 *)&local)->sin6_addr, mapped_loopback, sizeof mapped_loopback);
    return (int)syscall(SYS_bind, fd, &local, size);
}
