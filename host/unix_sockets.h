/* host/unix_sockets.h: connects to a Unix socket, and tells who is at the other end. Neither call blocks. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Returns a connection in non-blocking mode, or -1 with errno set. `type` is SOCK_STREAM or SOCK_SEQPACKET. */
int unix_socket_connect(const char *path, int type);
/* Yields the process that listened, connected, or made the pair. Returns false if `fd` is no socket. */
bool unix_socket_peer(int fd, struct ucred *peer);
