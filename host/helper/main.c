/* host/helper/main.c: the program stackwell-helper, which is the privileged helper as a service of its own. It has none
 * of Stackwell's decoders or servers in it. docs/discovery.md says what it grants to the daemon. */
#include <errno.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/log.h"
#include "core/text.h"
#include "host/helper/requests.h"
#include "host/unix_sockets.h"

#define BACKLOG 4

/* In a container, the daemon's user may have a number and no name. */
static bool find_user(const char *text, uid_t *uid, struct error *err)
{
    const struct passwd *user = getpwnam(text);
    int64_t number = user ? user->pw_uid : 0;

    if (!user && !text_parse_integer(text, 0, UINT32_MAX - 1, &number, err))
        return error_set(err, ERROR_USAGE, "there is no user \"%s\"", text);
    *uid = (uid_t)number;
    return true;
}

/* Any user who can reach the socket may connect, and is turned away unless it is the daemon's. */
static int listen_at(const char *path, struct error *err)
{
    struct sockaddr_un address = {AF_UNIX};
    struct stat status;

    if ((size_t)snprintf(address.sun_path, sizeof address.sun_path, "%s", path) >= sizeof address.sun_path) {
        error_set(err, ERROR_USAGE, "%s: the path is too long for a socket", path);
        return -1;
    }
    if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
        unlink(path);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    mode_t mask = umask(S_IXUSR | S_IXGRP | S_IXOTH);
    bool ok = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, BACKLOG) == 0;
    umask(mask);
    if (!ok)
        error_errno(err, path);
    return ok ? fd : -1;
}

/* Each connection gets a process of its own, so a daemon that restarts need not wait for the last one's scan. */
static void accept_daemon(int listener, uid_t uid)
{
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct ucred peer = {0};

    if (connection < 0) {
        sleep(1); /* A lack of descriptors or of memory would fail again at once. */
        return;
    }
    if (!unix_socket_peer(connection, &peer) || peer.uid != uid) {
        log_warning("refused the process %d: its user is %u, and not %u", (int)peer.pid, peer.uid, uid);
    } else if (fork() == 0) {
        close(listener);
        helper_serve(connection);
        _exit(0);
    }
    close(connection);
}

int main(int argc, char **argv)
{
    struct error err = {0};
    uid_t uid = 0;

    if (argc != 3) {
        fputs("usage: stackwell-helper SOCKET USER\n\n"
              "Lets the Stackwell daemon of USER find and profile the processes of all users.\n",
              stderr);
        return 2;
    }
    log_detect_journal();
    int listener = find_user(argv[2], &uid, &err) ? listen_at(argv[1], &err) : -1;
    if (listener < 0) {
        log_error("%s", err.message);
        return 1;
    }
    signal(SIGCHLD, SIG_IGN);
    log_info("serving the user %s at %s", argv[2], argv[1]);
    for (;;)
        accept_daemon(listener, uid);
}
