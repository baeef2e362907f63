/* host/helper/identify.c: a child does the work, and sends back the result. It reads the process's memory and files,
 * which can hang on a dead file server. It needs privilege for /proc and for the container runtime's files, and gives
 * that up before it parses the process's executable or perf data. */
#include "host/helper/identify.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/scanner.h"
#include "core/text.h"
#include "core/times.h"
#include "host/helper/attach.h"
#include "host/helper/go_executable.h"
#include "host/helper/place.h"
#include "host/messages.h"

#define IDENTIFY_SECONDS 3
#define ENVIRONMENT_MAX_BYTES (8 * MIB)

/* Takes the first of the names that exists. */
static void name_service(struct process *process, struct bytes given, bool has_own_unit, struct bytes program)
{
    const struct process_place *place = &process->place;
    struct bytes unit = bytes_of(has_own_unit ? place->unit : "");

    scan_suffix(&unit, ".service");
    const struct bytes names[] = {given,
                                  bytes_of(place->has_container_name ? place->container : ""),
                                  unit,
                                  program,
                                  bytes_of(process->executable),
                                  bytes_of("unnamed")};
    size_t first = 0;
    while (!scan_trimmed(names[first]).size)
        first++;
    text_printable(process->service, sizeof process->service, scan_trimmed(names[first]));
}

/* Only the name that the kernel has for it is known then, which is enough to point out most JVMs. */
static void mark_unreadable(const struct proc *proc, struct process *process, const char *cause)
{
    process->is_unreadable = true;
    process->runtime = strcmp(proc->stat.name, "java") == 0 ? RUNTIME_JVM : RUNTIME_OTHER;
    snprintf(process->executable, sizeof process->executable, "%s", proc->stat.name);
    snprintf(process->obstacle, sizeof process->obstacle, "%s", cause);
    name_service(process, bytes_of(""), false, bytes_of(""));
}

static void describe_jvm(const struct proc *proc, struct jvm *jvm, struct arena *arena, struct process *process)
{
    jvm_read_files(jvm, arena);

    const char *obstacle = attach_find_obstacle(proc, jvm, &process->is_starting);
    process->runtime = RUNTIME_JVM;
    snprintf(process->obstacle, sizeof process->obstacle, "%s", obstacle ? obstacle : "");
    text_printable(process->java_version, sizeof process->java_version, jvm->version);
}

/* This is the child's part. It leaves its memory and its descriptors for the exit to release. */
static void describe(const struct proc *proc, struct process *process)
{
    struct arena arena = {0};
    struct error err;
    struct jvm jvm;
    bool is_jvm = jvm_read_proc(proc, &arena, &jvm);
    bool has_own_unit = place_find(proc, &arena, &process->place);
    int executable = is_jvm ? -1 : openat(proc->folder, "exe", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct bytes environment = proc_read(proc->folder, "environ", ENVIRONMENT_MAX_BYTES, &arena);
    struct bytes arguments = proc_read(proc->folder, "cmdline", PROCESS_NAME_BYTES, &arena);

    if (!proc_become_owner(proc, &err)) {
        mark_unreadable(proc, process, err.message);
        return;
    }
    if (is_jvm)
        describe_jvm(proc, &jvm, &arena, process);
    else if (executable >= 0 && go_executable_examine(executable, &process->links_pprof))
        process->runtime = RUNTIME_GO;
    if (process->links_pprof)
        text_printable(process->first_argument, sizeof process->first_argument, scan_until(&arguments, '\0'));
    name_service(process, proc_variable(environment, "OTEL_SERVICE_NAME"), has_own_unit, jvm_program_name(&jvm));
}

/* The child has read hostile files, so its result is not trusted. This terminates its strings, and resets the members
 * that it must not set. */
static void sanitize_result(struct process *process, const struct process *before)
{
    struct process_place *place = &process->place;
    char *const names[] = {process->service, process->executable, process->obstacle, process->first_argument,
                           place->unit,      place->container,    place->pod,        place->pod_namespace};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        names[i][PROCESS_NAME_BYTES - 1] = '\0';
    process->java_version[sizeof process->java_version - 1] = '\0';
    process->id = before->id;
    *process->repository = *process->profiler_file = '\0';
    process->listener_count = process->address_count = 0;
}

static bool describe_in_child(const struct proc *proc, struct process *process)
{
    struct message message;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    if (fork() == 0) {
        alarm(IDENTIFY_SECONDS);
        describe(proc, process);
        _exit(!message_send(ends[1], MESSAGE_ITEM, process, sizeof *process, NULL));
    }
    close(ends[1]);
    bool ok = poll(&(struct pollfd){ends[0], POLLIN}, 1, IDENTIFY_SECONDS * SECOND_MS) > 0 &&
              message_receive(ends[0], &message) && message.size == sizeof *process;
    close(ends[0]);
    if (ok) {
        message_close_fds(&message);
        sanitize_result(&message.body.process, process);
        memcpy(process, &message.body.process, sizeof *process);
    }
    return ok;
}

bool identify_process(struct proc *proc, struct process *process, struct error *err)
{
    if (!proc_read_status(proc, err))
        return false;
    /* The padding is cleared too, since the struct is sent and compared as bytes. */
    memset(process, 0, sizeof *process);
    process->id = proc->id;
    process->inner_pid = proc->inner_pid;
    process->uid = proc->uid;
    if (proc->stat.is_kernel_thread)
        snprintf(process->executable, sizeof process->executable, "%s", proc->stat.name);
    else if (!proc_executable_name(proc, process->executable) && errno == ENOENT)
        return proc_has_ended(err);
    else if (!*process->executable)
        mark_unreadable(proc, process, "only root may examine it; run Stackwell as root, or use its helper");
    else if (!describe_in_child(proc, process))
        mark_unreadable(proc, process, "its files could not be read in time");
    return true;
}
