/* host/helper/requests.c: answers each request. The helper may be far more privileged than the one who asks, so a
 * request only chooses among what the helper has found by itself: a JVM's own folder, or a socket of a Go program that
 * links net/http/pprof.
 *
 * The helper itself only scans. For any other request it starts a child, which becomes the owner of the process in
 * question, and has a deadline. So one process whose files hang cannot hold up the work on the others. */
#include "host/helper/requests.h"

#include <errno.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "host/helper/hostile_files.h"
#include "host/helper/listeners.h"
#include "host/helper/recording.h"
#include "host/helper/repository.h"
#include "host/helper/scanner.h"
#include "host/messages.h"
#include "host/unix_sockets.h"

/* One request, and what is sent back. */
struct exchange {
    const struct request *request;
    int reply_fd, inotify_fd;
    struct process process; /* These two are the process in question, for a child. */
    struct proc proc;
    struct outcome outcome;
    int result_fd;
};

static void send_outcome(const struct exchange *exchange)
{
    message_send(exchange->reply_fd, MESSAGE_OUTCOME, &exchange->outcome, sizeof exchange->outcome,
                 (int[]){exchange->result_fd, -1});
}

/* What a child does */

static void send_chunk_file(const struct chunk_file *file, void *exchange)
{
    message_send(((struct exchange *)exchange)->reply_fd, MESSAGE_ITEM, file, sizeof *file, NULL);
}

static int open_repository(struct exchange *exchange, struct error *err)
{
    const char *path = exchange->process.repository;

    if (*path && strcmp(path, exchange->request->repository) == 0)
        return repository_open(&exchange->proc, path, err);
    error_set(err, ERROR_SYSTEM, "the JVM no longer records there");
    err->system_code = ENOENT;
    return -1;
}

/* The watch is added first, so that no file can come between the listing and it. */
static bool list_chunks(struct exchange *exchange, struct error *err)
{
    int folder = open_repository(exchange, err);
    struct stat status;

    if (folder < 0)
        return false;
    if (fstat(folder, &status) == 0)
        exchange->outcome.folder = (struct file_id){status.st_dev, status.st_ino};
    exchange->outcome.number =
        inotify_add_watch(exchange->inotify_fd, fd_path_of(folder).text, IN_CREATE | IN_DELETE | IN_MOVE);
    return repository_list(folder, send_chunk_file, exchange, err);
}

static bool open_chunk(struct exchange *exchange, struct error *err)
{
    int folder = open_repository(exchange, err);

    exchange->result_fd = folder < 0 ? -1 : repository_open_chunk(folder, exchange->request->name, err);
    return exchange->result_fd >= 0;
}

static bool connect_to_listener(struct exchange *exchange, struct error *err)
{
    const struct process *process = &exchange->process;
    size_t index = process_listener_index(process, exchange->request->socket_inode);

    if (index == process->listener_count)
        return error_set(err, ERROR_SYSTEM, "the process no longer listens there");
    exchange->result_fd = listener_connect(&exchange->proc, &process->listeners[index], err);
    return exchange->result_fd >= 0;
}

static bool change_recording(struct exchange *exchange, struct error *err)
{
    enum recording_change change = RECORDING_WAS_ABSENT;
    bool ok = exchange->request->type == REQUEST_START_RECORDING ? recording_start(&exchange->proc, &change, err)
                                                                 : recording_stop(&exchange->proc, &change, err);

    exchange->outcome.number = change;
    return ok;
}

static const struct child_task {
    bool (*run)(struct exchange *exchange, struct error *err);
    unsigned seconds;
} child_tasks[REQUEST_TYPE_COUNT] = {
    [REQUEST_LIST_CHUNKS] = {list_chunks, REQUEST_SECONDS},
    [REQUEST_OPEN_CHUNK] = {open_chunk, REQUEST_SECONDS},
    [REQUEST_CONNECT] = {connect_to_listener, REQUEST_SECONDS},
    [REQUEST_START_RECORDING] = {change_recording, RECORDING_REQUEST_SECONDS},
    [REQUEST_STOP_RECORDING] = {change_recording, RECORDING_REQUEST_SECONDS},
};

static int overdue_reply_fd; /* A child sets this for its signal handler. */

static void on_overdue(int signal_number)
{
    static const struct outcome overdue = {
        {ERROR_SYSTEM, ETIMEDOUT, "the process, or its disk, did not answer in time"}};

    message_send(overdue_reply_fd, MESSAGE_OUTCOME, &overdue, sizeof overdue, NULL);
    _exit(1);
}

/* Only a fatal signal ends a wait for a dead file server, so a second timer has SIGKILL. */
static void set_deadline(unsigned seconds, int reply_fd)
{
    struct sigevent kill_event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    timer_t timer;

    overdue_reply_fd = reply_fd;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_overdue}, NULL);
    alarm(seconds);
    if (timer_create(CLOCK_MONOTONIC, &kill_event, &timer) == 0)
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds + 1}, NULL);
}

/* Returns whether a child has started, which then sends the outcome. */
static bool start_child(struct exchange *exchange, int connection, struct error *err)
{
    const struct child_task *task = &child_tasks[exchange->request->type];
    pid_t pid = fork();

    if (pid != 0)
        return pid > 0 || error_errno(err, "start a child of the helper");
    close(connection);
    set_deadline(task->seconds, exchange->reply_fd);
    if (proc_reopen(&exchange->proc, exchange->request->process, err) && task->run(exchange, err))
        *err = (struct error){0}; /* A step on the way may have failed. */
    send_outcome(exchange);
    _exit(0);
}

/* What the helper does itself */

static void scan(struct exchange *exchange, struct scanner *scanner, struct error *err)
{
    if (!scanner_scan(scanner, err))
        return;
    for (size_t i = 0; i < scanner->all.count; i++) {
        const struct known_process *known = &scanner->all.items[i];
        exchange->outcome.number += known->is_unreadable && !known->process;
        if (known->process)
            message_send(exchange->reply_fd, MESSAGE_ITEM, known->process, sizeof *known->process, NULL);
    }
}

static void answer(struct exchange *exchange, struct scanner *scanner, int connection)
{
    const struct request *request = exchange->request;
    struct error *err = &exchange->outcome.error;

    if (strcmp(request->version, STACKWELL_VERSION) != 0)
        error_set(err, ERROR_SYSTEM, "the helper is of release " STACKWELL_VERSION "; restart it");
    if (err->kind || !hostile_check_support(err)) {
        send_outcome(exchange);
        return;
    }
    if (request->type == REQUEST_SCAN) {
        scan(exchange, scanner, err);
    } else if (request->type == REQUEST_EXAMINE) {
        scanner_invalidate(scanner, request->process.pid);
        if (scanner_examine(request->process.pid, &exchange->process, err))
            message_send(exchange->reply_fd, MESSAGE_ITEM, &exchange->process, sizeof exchange->process, NULL);
    } else if (scanner_find(scanner, request->process, &exchange->process, err) &&
               start_child(exchange, connection, err)) {
        return;
    }
    send_outcome(exchange);
}

/* The reply must go to a socket that the asker has made, and not to some server that would trust the helper. */
static bool is_valid(struct message *message, int connection)
{
    struct request *request = &message->body.request;
    struct ucred asker, maker;

    if (message->tag != MESSAGE_REQUEST || message->size != sizeof *request || request->type >= REQUEST_TYPE_COUNT)
        return false;
    request->version[sizeof request->version - 1] = '\0';
    request->repository[sizeof request->repository - 1] = request->name[sizeof request->name - 1] = '\0';
    return unix_socket_peer(connection, &asker) && unix_socket_peer(message->fds[0], &maker) &&
           asker.pid == maker.pid && asker.uid == maker.uid;
}

void helper_serve(int connection)
{
    static struct scanner scanner;
    struct message message;

    signal(SIGCHLD, SIG_IGN); /* The kernel then reaps the children. */
    while (message_receive(connection, &message)) {
        if (is_valid(&message, connection))
            answer(&(struct exchange){&message.body.request, message.fds[0], message.fds[1], .result_fd = -1}, &scanner,
                   connection);
        message_close_fds(&message);
    }
}

/* A signal to the whole group must not end the helper before the daemon has read its recordings for the last time. */
int helper_main_as_child(void)
{
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    closefrom(STDERR_FILENO + 1);
    helper_serve(STDIN_FILENO);
    return 0;
}
