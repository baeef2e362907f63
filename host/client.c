/* host/client.c: sends each request to the helper, and waits for its reply. A connection that has broken is reopened at
 * the next request, so the helper can be restarted at any time. */
#include "host/client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/threads.h"
#include "core/times.h"
#include "host/messages.h"
#include "host/unix_sockets.h"

#define CANCEL_POLL_MS 100
/* The helper may be busy with a scan, and a first scan examines every process. */
#define QUEUE_PATIENCE_MS (30 * SECOND_MS)
/* An error has this as its `system_code` if the helper is out of reach. No request fails with it otherwise. */
#define HELPER_IS_MISSING ENOLINK

static struct {
    pthread_mutex_t mutex; /* It guards the other members. */
    int fd;
    pid_t pid; /* This is 0 unless the helper is this program's child. */
} helper = {PTHREAD_MUTEX_INITIALIZER, -1};

/* The connection */

static bool connect_to_service(const char *path, struct error *err)
{
    helper.fd = unix_socket_connect(path, SOCK_SEQPACKET);
    return helper.fd >= 0 ||
           error_set(err, ERROR_SYSTEM,
                     "the helper is not at %s (%s); start it with `systemctl enable --now stackwell-helper`", path,
                     strerror(errno));
}

/* The child gets its end of the connection as its standard input. */
static bool start_child(struct error *err)
{
    char *arguments[] = {"stackwell", HOST_HELPER_ARGUMENT, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_errno(err, "start the helper");
    posix_spawn_file_actions_init(&actions);
    int code = posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    if (!code)
        code = posix_spawn(&helper.pid, "/proc/self/exe", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (code) {
        close(ends[0]);
        helper.pid = 0;
        errno = code;
        return error_errno(err, "start the helper");
    }
    helper.fd = ends[0];
    fcntl(helper.fd, F_SETFL, O_NONBLOCK); /* A helper that is stuck must not hold a thread here with the mutex. */
    return true;
}

void host_disconnect(void)
{
    if (helper.fd >= 0)
        close(helper.fd);
    if (helper.pid && kill(helper.pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(helper.pid, NULL, 0));
    helper.fd = -1;
    helper.pid = 0;
}

/* The caller holds the mutex. */
static bool send_request(const struct request *request, const int fds[MESSAGE_MAX_FDS], struct error *err)
{
    const char *path = getenv("STACKWELL_HELPER");

    if (helper.fd >= 0 && message_send(helper.fd, MESSAGE_REQUEST, request, sizeof *request, fds))
        return true;
    if (helper.fd >= 0 && errno == EAGAIN)
        return error_set(err, ERROR_SYSTEM, "the helper takes no requests");
    host_disconnect();
    return (path && *path ? connect_to_service(path, err) : start_child(err)) &&
           (message_send(helper.fd, MESSAGE_REQUEST, request, sizeof *request, fds) ||
            error_set(err, ERROR_SYSTEM, "the helper has refused the connection; its log says why"));
}

/* One request and its reply */

struct call {
    struct request request;
    int fd; /* This goes with the request, unless it is negative. Afterwards it is the one that came back, or -1. */
    const atomic_bool *cancelled;
    struct arena *arena; /* The items go into this, each of `item_size` bytes. */
    size_t item_size;

    byte_array items;
    struct outcome outcome;
};

static bool wait_for_message(const struct call *call, int reply_fd, int64_t deadline_ms, struct message *message,
                             struct error *err)
{
    while (poll(&(struct pollfd){reply_fd, POLLIN}, 1, CANCEL_POLL_MS) <= 0)
        if ((call->cancelled && *call->cancelled) || time_monotonic_ms() >= deadline_ms)
            return error_set(err, ERROR_SYSTEM, "the helper did not answer in time");
    return message_receive(reply_fd, message) ||
           error_set(err, ERROR_SYSTEM, "the helper has hung up; its log may say why. After an upgrade, restart it");
}

static bool receive_reply(struct call *call, int reply_fd, struct error *err)
{
    int64_t seconds = call->request.type >= REQUEST_START_RECORDING ? RECORDING_REQUEST_SECONDS : REQUEST_SECONDS;
    int64_t deadline_ms = time_monotonic_ms() + seconds * SECOND_MS + QUEUE_PATIENCE_MS;
    struct message message;

    while (wait_for_message(call, reply_fd, deadline_ms, &message, err)) {
        if (message.tag == MESSAGE_OUTCOME && message.size == sizeof call->outcome) {
            call->outcome = message.body.outcome;
            call->fd = message.fds[0];
            return true;
        }
        message_close_fds(&message);
        if (message.tag != MESSAGE_ITEM || message.size != call->item_size)
            return error_set(err, ERROR_SYSTEM, "the helper is of another release; restart it");
        byte_array_append(call->arena, &call->items, &message.body, message.size);
    }
    return false;
}

static bool perform(struct call *call, struct error *err)
{
    int ends[2], sent_fd = call->fd;

    ASSERT_MAY_BLOCK();
    call->fd = -1;
    snprintf(call->request.version, sizeof call->request.version, "%s", STACKWELL_VERSION);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_errno(err, "ask the helper");
    pthread_mutex_lock(&helper.mutex);
    bool ok = send_request(&call->request, (int[]){ends[1], sent_fd}, err);
    pthread_mutex_unlock(&helper.mutex);
    close(ends[1]);
    ok = ok && receive_reply(call, ends[0], err);
    close(ends[0]);
    if (!ok) {
        err->system_code = HELPER_IS_MISSING;
        return false;
    }
    if (call->outcome.error.kind) {
        *err = call->outcome.error;
        return false;
    }
    return !call->arena || arena_check(call->arena, err);
}

bool host_helper_is_missing(const struct error *err)
{
    return err->system_code == HELPER_IS_MISSING;
}

/* Returns the descriptor of the reply, or -1. */
static int perform_for_fd(struct call *call, struct error *err)
{
    /* The kernel drops a descriptor for which the receiver has no room. */
    if (perform(call, err) && call->fd < 0)
        error_set(err, ERROR_SYSTEM, "too many files are open; raise the limit (LimitNOFILE, or ulimit -n)");
    return call->fd;
}

/* The requests */

bool host_scan(struct arena *arena, struct scan *scan, const atomic_bool *cancelled, struct error *err)
{
    struct call call = {{.type = REQUEST_SCAN}, -1, cancelled, arena, sizeof(struct process)};

    if (!perform(&call, err))
        return false;
    size_t count = call.items.count / call.item_size;
    *scan = (struct scan){{(struct process *)call.items.items, count, count}, (size_t)call.outcome.number};
    return true;
}

bool host_examine(int64_t pid, struct process *process, struct error *err)
{
    struct arena arena = {0};
    struct call call = {{.type = REQUEST_EXAMINE, .process.pid = pid}, -1, NULL, &arena, sizeof *process};
    bool ok = perform(&call, err) && (call.items.count || error_set(err, ERROR_SYSTEM, "the helper sent no process"));

    if (ok)
        memcpy(process, call.items.items, sizeof *process);
    arena_release(&arena);
    return ok;
}

static struct request request_about(enum request_type type, const struct repository *repository, const char *name)
{
    struct request request = {.type = type, .process = repository->process};

    snprintf(request.repository, sizeof request.repository, "%s", repository->path);
    snprintf(request.name, sizeof request.name, "%s", name);
    return request;
}

bool host_list_chunks(const struct repository *repository, int inotify_fd, struct arena *arena,
                      struct repository_listing *listing, struct error *err)
{
    struct call call = {request_about(REQUEST_LIST_CHUNKS, repository, ""), inotify_fd, NULL, arena,
                        sizeof(struct chunk_file)};

    if (!perform(&call, err))
        return false;
    size_t count = call.items.count / call.item_size;
    *listing = (struct repository_listing){
        {(struct chunk_file *)call.items.items, count, count}, call.outcome.folder, (int)call.outcome.number};
    return true;
}

int host_open_chunk(const struct repository *repository, const char *name, struct error *err)
{
    return perform_for_fd(&(struct call){request_about(REQUEST_OPEN_CHUNK, repository, name), -1}, err);
}

int host_connect(const struct process_socket *socket, struct error *err)
{
    struct call call = {{.type = REQUEST_CONNECT, .process = socket->process, .socket_inode = socket->inode}, -1};

    return perform_for_fd(&call, err);
}

static bool change_recording(struct call *call, enum recording_change *change, struct error *err)
{
    bool ok = perform(call, err);

    *change = (enum recording_change)call->outcome.number;
    return ok;
}

bool host_start_recording(struct process_id jvm, const atomic_bool *cancelled, enum recording_change *change,
                          struct error *err)
{
    return change_recording(&(struct call){{.type = REQUEST_START_RECORDING, .process = jvm}, -1, cancelled}, change,
                            err);
}

bool host_stop_recording(struct process_id jvm, enum recording_change *change, struct error *err)
{
    return change_recording(&(struct call){{.type = REQUEST_STOP_RECORDING, .process = jvm}, -1}, change, err);
}

bool host_shares_network(const struct process *process)
{
    struct stat own;

    return stat("/proc/self/ns/net", &own) == 0 && own.st_ino == process->network;
}
