/* host/helper/attach.c: a JVM takes commands on the socket /tmp/.java_pidN, where N is its pid in its own namespace. It
 * makes that socket when it gets SIGQUIT while the trigger file /tmp/.attach_pidN exists.
 *
 * That signal kills a process that does not catch it, and makes a JVM with attach turned off print its threads. So it
 * is sent only to a JVM that is ready for it, and only once. Before the signal, the trigger file gets a mark that names
 * the process. If no socket comes, the file stays, and tells every later run of Stackwell not to try again. A JVM that
 * handles the signal late then still finds the file. */
#include "host/helper/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/scanner.h"
#include "core/text.h"
#include "core/times.h"
#include "host/helper/hostile_files.h"
#include "host/unix_sockets.h"

/* Without perf data, only a JVM's age can show that it has started. One that has flags for a recording gets longer, so
 * that its own recording comes first. */
#define SHORTEST_START_MS (2 * SECOND_MS)
#define LONGEST_START_MS (20 * SECOND_MS)
#define SOCKET_WAIT_MS (10 * SECOND_MS)
#define SOCKET_POLL_MS 10
#define OUTPUT_MAX_BYTES (16 * MIB)

#define NO_SOCKET_OBSTACLE "something other than its attach socket is at its /tmp/.java_pid; remove that"
#define IGNORED_OBSTACLE \
    "it has ignored a request to attach, so attach seems to be turned off; restart it with -XX:StartFlightRecording"

struct short_text {
    char text[64];
};

static struct short_text file_name(const char *prefix, const struct proc *proc)
{
    struct short_text name;

    snprintf(name.text, sizeof name.text, "%s%" PRId64, prefix, proc->inner_pid);
    return name;
}

#define TRIGGER_PREFIX ".attach_pid"
#define SOCKET_NAME(proc) file_name(".java_pid", proc).text
#define TRIGGER_NAME(proc) file_name(TRIGGER_PREFIX, proc).text

/* A container's JVM has the same pid after a restart, and may find the file of the one before. */
static struct short_text mark_of(const struct proc *proc)
{
    struct short_text mark;

    snprintf(mark.text, sizeof mark.text, "Stackwell signalled the process from tick %" PRId64 "\n",
             proc->id.start_ticks);
    return mark;
}

/* What stands in the way */

static bool was_signalled(const struct proc *proc, const struct jvm *jvm)
{
    struct arena arena = {0};
    struct bytes text = proc_read_fd(hostile_open_file(jvm->tmp, TRIGGER_NAME(proc), O_RDONLY), KIB, &arena);
    bool has_mark = bytes_equal(text, bytes_of(mark_of(proc).text));

    arena_release(&arena);
    return has_mark;
}

static bool has_started(const struct proc *proc, const struct jvm *jvm)
{
    bool may_start_recording = jvm->starts_recording && jvm->start == JVM_START_UNKNOWN;

    return jvm->has_service_thread && jvm->start != JVM_STARTING &&
           proc_age_ms(proc) >= (may_start_recording ? LONGEST_START_MS : SHORTEST_START_MS);
}

static const char *obstacle_to_commands(const struct proc *proc, const struct jvm *jvm, bool *is_starting)
{
    *is_starting = false;
    if (jvm->is_openj9)
        return "it is an OpenJ9 JVM, and only HotSpot can be attached to";
    if (jvm->disables_attach)
        return "attach is turned off; restart it without -XX:+DisableAttachMechanism, or with -XX:StartFlightRecording";
    if (proc->stat.state == 'T' || proc->stat.state == 't')
        return "it is stopped; let it continue first";
    if (!has_started(proc, jvm)) {
        *is_starting = proc_age_ms(proc) < MINUTE_MS;
        return *is_starting ? "it is still starting" : "it has loaded a JVM, but that has not started";
    }
    if (jvm->tmp < 0 || faccessat(jvm->tmp, ".", W_OK, AT_EACCESS) != 0)
        return "it cannot write to its /tmp, which attaching needs; give it a /tmp that it can write to";
    return NULL;
}

static const char *obstacle_to_signal(const struct proc *proc, const struct jvm *jvm)
{
    if (!proc->stat.catches_sigquit || !jvm->has_signal_thread)
        return "its attach socket in /tmp is gone, and it does not catch SIGQUIT, as with -Xrs; restart it";
    return was_signalled(proc, jvm) ? IGNORED_OBSTACLE : NULL;
}

const char *attach_find_obstacle(const struct proc *proc, const struct jvm *jvm, bool *is_starting)
{
    const char *obstacle = obstacle_to_commands(proc, jvm, is_starting);

    if (obstacle)
        return obstacle;
    int found = hostile_find(jvm->tmp, SOCKET_NAME(proc), S_IFSOCK);
    if (found < 0)
        return errno == ENOENT ? obstacle_to_signal(proc, jvm) : NO_SOCKET_OBSTACLE;
    close(found);
    return NULL;
}

/* The socket */

/* Returns a connection to the JVM itself, or -1. If nothing listens, the error's `system_code` is ENOENT. */
static int connect_to_jvm(const struct attachment *attachment, struct error *err)
{
    struct ucred peer = {0};
    int found = hostile_find(attachment->jvm->tmp, SOCKET_NAME(attachment->proc), S_IFSOCK);
    int fd = found < 0 ? -1 : unix_socket_connect(fd_path_of(found).text, SOCK_STREAM);
    bool is_absent = fd < 0 && (errno == ENOENT || errno == ECONNREFUSED);

    if (found >= 0)
        close(found);
    if (fd >= 0 && unix_socket_peer(fd, &peer) && peer.pid == attachment->proc->id.pid && fcntl(fd, F_SETFL, 0) == 0)
        return fd;
    if (fd >= 0)
        close(fd);
    error_set(err, ERROR_INPUT, is_absent ? "its attach socket has gone" : NO_SOCKET_OBSTACLE);
    err->system_code = is_absent ? ENOENT : 0;
    return -1;
}

/* A request is the protocol's version, the command and three arguments, each ended by a NUL. The reply is a line with a
 * status, and then the output. */
bool attach_ask(const struct attachment *attachment, const char *command, const char *argument, struct arena *arena,
                struct bytes *output, struct error *err)
{
    const char *const parts[] = {"1", command, argument, "", ""};
    byte_array request = {0};
    struct bytes status;
    int fd = connect_to_jvm(attachment, err);

    if (fd < 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        byte_array_append(arena, &request, parts[i], strlen(parts[i]) + 1);
    if (send(fd, request.items, request.count, MSG_NOSIGNAL) != (ssize_t)request.count) {
        error_errno(err, "send a command to the JVM");
        close(fd);
        return false;
    }
    *output = proc_read_fd(fd, OUTPUT_MAX_BYTES, arena);
    if (!scan_line(output, &status))
        return error_set(err, ERROR_SYSTEM, "the JVM hung up without an answer");
    return bytes_equal(status, bytes_of("0")) || attach_quote_failure(*output, err);
}

bool attach_quote_failure(struct bytes output, struct error *err)
{
    char words[200];

    text_printable(words, sizeof words, scan_trimmed(output));
    return error_set(err, ERROR_INPUT, "the JVM says: %s", words);
}

/* The trigger file */

/* This loops because the previous holder of the lock may have removed the file while this caller waited. */
static bool lock_trigger(struct attachment *attachment, struct error *err)
{
    struct short_text name = file_name(TRIGGER_PREFIX, attachment->proc);
    struct stat status;

    for (;;) {
        int fd = openat(attachment->jvm->tmp, name.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0 && errno == EEXIST) {
            fd = hostile_open_file(attachment->jvm->tmp, name.text, O_RDWR);
            if (fd < 0 && errno == ENOENT)
                continue;
        }
        if (fd < 0 && errno != ENXIO)
            return error_set(err, ERROR_SYSTEM, "create its /tmp/%s: %s", name.text, strerror(errno));
        /* With a second link, it could be any other file of that user. */
        bool is_own = fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() && status.st_nlink <= 1;
        if (is_own && flock(fd, LOCK_EX) == 0 && fstat(fd, &status) == 0 && status.st_nlink == 1) {
            attachment->trigger = fd;
            return true;
        }
        if (fd >= 0)
            close(fd);
        if (!is_own)
            return error_set(err, ERROR_INPUT, "its /tmp/%s is not a plain file of its own; remove that", name.text);
    }
}

/* Returns whether the JVM listens. If it does not, the error is as from connect_to_jvm(). */
static bool is_listening(const struct attachment *attachment, struct error *err)
{
    struct arena arena = {0};
    struct bytes output;
    bool ok = attach_ask(attachment, "jcmd", "VM.version", &arena, &output, err);

    arena_release(&arena);
    return ok;
}

static bool signal_and_wait(struct attachment *attachment, struct error *err)
{
    struct short_text mark = mark_of(attachment->proc);
    int64_t deadline_ms = time_monotonic_ms() + SOCKET_WAIT_MS;

    if (ftruncate(attachment->trigger, 0) != 0 || write(attachment->trigger, mark.text, strlen(mark.text)) < 0)
        return error_errno(err, "write to its /tmp");
    if (syscall(SYS_pidfd_send_signal, attachment->proc->folder, SIGQUIT, NULL, 0) != 0)
        return errno == ESRCH ? proc_has_ended(err) : error_errno(err, "signal the JVM");
    while (!is_listening(attachment, err)) {
        if (faccessat(attachment->proc->folder, "stat", F_OK, 0) != 0)
            return proc_has_ended(err);
        if (err->system_code != ENOENT || time_monotonic_ms() >= deadline_ms) {
            attachment->is_unanswered = true;
            return err->system_code == ENOENT && error_set(err, ERROR_INPUT, IGNORED_OBSTACLE);
        }
        poll(NULL, 0, SOCKET_POLL_MS);
    }
    return true;
}

bool attach_begin(struct attachment *attachment, const struct proc *proc, const struct jvm *jvm, struct error *err)
{
    bool is_starting;
    const char *obstacle = obstacle_to_commands(proc, jvm, &is_starting);

    *attachment = (struct attachment){proc, jvm, -1};
    if (obstacle)
        return error_set(err, ERROR_INPUT, "%s", obstacle);
    if (!lock_trigger(attachment, err))
        return false;
    if (is_listening(attachment, err))
        return true;
    attachment->is_unanswered = was_signalled(proc, jvm);
    if (err->system_code != ENOENT)
        return false;
    obstacle = obstacle_to_signal(proc, jvm);
    return obstacle ? error_set(err, ERROR_INPUT, "%s", obstacle) : signal_and_wait(attachment, err);
}

void attach_end(struct attachment *attachment)
{
    if (attachment->trigger < 0)
        return;
    if (!attachment->is_unanswered)
        unlinkat(attachment->jvm->tmp, TRIGGER_NAME(attachment->proc), 0);
    close(attachment->trigger);
}
