/* host/messages.c: a message is its tag and then its body, with any descriptors as ancillary data. */
#include "host/messages.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

union fd_room {
    struct cmsghdr header; /* This aligns the bytes. */
    char bytes[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int))];
};

bool message_send(int socket_fd, enum message_tag tag, const void *body, size_t size, const int fds[MESSAGE_MAX_FDS])
{
    uint64_t wide_tag = tag;
    struct iovec parts[] = {{&wide_tag, sizeof wide_tag}, {(void *)body, size}};
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = COUNT_OF(parts)};
    union fd_room room = {.bytes = {0}};
    size_t count = 0;

    while (fds && count < MESSAGE_MAX_FDS && fds[count] >= 0)
        count++;
    if (count) {
        room.header = (struct cmsghdr){CMSG_LEN(count * sizeof *fds), SOL_SOCKET, SCM_RIGHTS};
        memcpy(room.bytes + CMSG_LEN(0), fds, count * sizeof *fds);
        header.msg_control = &room;
        header.msg_controllen = CMSG_SPACE(count * sizeof *fds);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket_fd, &header, MSG_NOSIGNAL)) >= 0;
}

bool message_receive(int socket_fd, struct message *message)
{
    struct iovec parts[] = {{&message->tag, sizeof message->tag}, {&message->body, sizeof message->body}};
    union fd_room room = {.bytes = {0}};
    struct msghdr header = {
        .msg_iov = parts, .msg_iovlen = COUNT_OF(parts), .msg_control = &room, .msg_controllen = sizeof room};
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket_fd, &header, MSG_CMSG_CLOEXEC));

    memset(message->fds, -1, sizeof message->fds);
    if (size >= 0 && header.msg_controllen && room.header.cmsg_type == SCM_RIGHTS)
        memcpy(message->fds, room.bytes + CMSG_LEN(0), MIN(room.header.cmsg_len - CMSG_LEN(0), sizeof message->fds));
    if (size < (ssize_t)sizeof message->tag) {
        message_close_fds(message);
        return false;
    }
    message->size = (size_t)size - sizeof message->tag;
    return true;
}

void message_close_fds(struct message *message)
{
    for (size_t i = 0; i < MESSAGE_MAX_FDS; i++) {
        if (message->fds[i] >= 0)
            close(message->fds[i]);
        message->fds[i] = -1;
    }
}
