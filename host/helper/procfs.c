/* host/helper/procfs.c: parses the files that proc(5) describes. */
#include "host/helper/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/scanner.h"
#include "core/text.h"
#include "core/times.h"

#define KERNEL_THREAD_FLAG 0x00200000 /* This is the kernel's PF_KTHREAD. */
#define READ_BLOCK_BYTES (4 * KIB)

/* Reading files */

struct bytes proc_read_fd(int fd, size_t max_bytes, struct arena *arena)
{
    byte_array text = {0};

    while (fd >= 0 && text.count < max_bytes && array_reserve(arena, &text, READ_BLOCK_BYTES)) {
        ssize_t count = read(fd, text.items + text.count, MIN(text.capacity, max_bytes) - text.count);
        if (count <= 0)
            break;
        text.count += (size_t)count;
    }
    if (fd >= 0)
        close(fd);
    return byte_array_view(&text);
}

struct bytes proc_read(int folder, const char *name, size_t max_bytes, struct arena *arena)
{
    return proc_read_fd(openat(folder, name, O_RDONLY | O_CLOEXEC), max_bytes, arena);
}

FILE *proc_open_lines(const struct proc *proc, const char *name)
{
    int fd = openat(proc->folder, name, O_RDONLY | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

    if (fd >= 0 && !file)
        close(fd);
    return file;
}

DIR *proc_open_entries(const struct proc *proc, const char *name)
{
    int fd = openat(proc->folder, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);

    if (fd >= 0 && !entries)
        close(fd);
    return entries;
}

bool proc_read_link(int folder, const char *name, char *target, size_t target_size)
{
    ssize_t length = readlinkat(folder, name, target, target_size);
    bool ok = length >= 0 && (size_t)length < target_size;

    target[ok ? length : 0] = '\0';
    return ok;
}

bool proc_executable_name(const struct proc *proc, char name[PROCESS_NAME_BYTES])
{
    char path[PATH_MAX];
    bool ok = proc_read_link(proc->folder, "exe", path, sizeof path);
    struct bytes base = bytes_of(text_base_name(path));

    scan_suffix(&base, " (deleted)"); /* An upgrade has replaced the file. */
    text_printable(name, PROCESS_NAME_BYTES, base);
    return ok;
}

struct bytes proc_variable(struct bytes environment, const char *name)
{
    while (environment.size) {
        struct bytes value = scan_until(&environment, '\0');
        if (bytes_equal(scan_until(&value, '='), bytes_of(name)))
            return value;
    }
    return bytes_of("");
}

/* The process itself */

bool proc_has_ended(struct error *err)
{
    error_set(err, ERROR_SYSTEM, "the process has ended");
    err->system_code = ESRCH;
    return false;
}

static bool read_stat(int folder, struct proc_stat *stat)
{
    enum { FIRST_NUMBER = 4, PARENT = 4, FLAGS = 9, THREAD_COUNT = 20, START_TIME = 22, CAUGHT_SIGNALS = 34 };
    int64_t fields[CAUGHT_SIGNALS + 1] = {0};
    uint8_t text[1024];
    int fd = openat(folder, "stat", O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text);

    if (fd >= 0)
        close(fd);
    if (size <= 0)
        return false;
    /* The name is in parentheses, and may have any character in it. */
    struct bytes name = {text, (size_t)size}, rest = scan_after_last(&name, ')'), state = scan_word(&rest);
    scan_until(&name, '(');
    for (size_t i = FIRST_NUMBER; i < COUNT_OF(fields); i++) {
        struct bytes word = scan_word(&rest);
        scan_decimal(&word, &fields[i]);
    }
    *stat = (struct proc_stat){
        .state = (char)(state.size ? state.data[0] : 'X'),
        .parent = fields[PARENT],
        .thread_count = fields[THREAD_COUNT],
        .start_ticks = fields[START_TIME],
        .is_kernel_thread = fields[FLAGS] & KERNEL_THREAD_FLAG,
        .catches_sigquit = fields[CAUGHT_SIGNALS] >> (SIGQUIT - 1) & 1,
        .catches_sigprof = fields[CAUGHT_SIGNALS] >> (SIGPROF - 1) & 1,
    };
    text_printable(stat->name, sizeof stat->name, name);
    return true;
}

bool proc_open(struct proc *proc, int64_t pid, struct error *err)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/%" PRId64, pid);
    proc->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (proc->folder < 0)
        return errno == ENOENT || errno == ESRCH ? proc_has_ended(err) : error_errno(err, path);
    if (!read_stat(proc->folder, &proc->stat) || proc->stat.state == 'Z' || proc->stat.state == 'X') {
        proc_close(proc);
        return proc_has_ended(err);
    }
    proc->id = (struct process_id){pid, proc->stat.start_ticks};
    return true;
}

bool proc_reopen(struct proc *proc, struct process_id id, struct error *err)
{
    if (!proc_open(proc, id.pid, err))
        return false;
    if ((process_id_equal(proc->id, id) || proc_has_ended(err)) && proc_read_status(proc, err))
        return true;
    proc_close(proc);
    return false;
}

void proc_close(struct proc *proc)
{
    close(proc->folder);
    proc->folder = -1;
}

/* The line has the real id and then the effective one. */
static bool scan_effective_id(struct bytes *line, unsigned *id)
{
    int64_t real, effective;

    if (!scan_decimal(line, &real) || !scan_decimal(line, &effective))
        return false;
    *id = (unsigned)effective;
    return true;
}

bool proc_read_status(struct proc *proc, struct error *err)
{
    struct arena arena = {0};
    struct bytes text = proc_read(proc->folder, "status", MIB, &arena), line;
    bool has_uid = false, has_gid = false;
    int64_t number, leader = 0;

    proc->inner_pid = proc->id.pid;
    proc->anonymous_kib = 0;
    proc->group_count = 0;
    scan_until(&text, '\n'); /* The first line has the name, which the process chooses. */
    while (scan_line(&text, &line)) {
        if (scan_literal(&line, "Tgid:")) {
            scan_decimal(&line, &leader);
        } else if (scan_literal(&line, "Uid:")) {
            has_uid = scan_effective_id(&line, &proc->uid);
        } else if (scan_literal(&line, "Gid:")) {
            has_gid = scan_effective_id(&line, &proc->gid);
        } else if (scan_literal(&line, "Groups:")) {
            while (proc->group_count < PROC_MAX_GROUPS && scan_decimal(&line, &number))
                proc->groups[proc->group_count++] = (gid_t)number;
        } else if (scan_literal(&line, "RssAnon:")) {
            scan_decimal(&line, &proc->anonymous_kib);
        } else if (scan_literal(&line, "NSpid:")) {
            while (scan_decimal(&line, &number)) /* The innermost namespace comes last. */
                proc->inner_pid = number;
        }
    }
    arena_release(&arena);
    if (!has_uid || !has_gid)
        return proc_has_ended(err);
    return leader == proc->id.pid || error_set(err, ERROR_INPUT, "it is a thread of the process %" PRId64, leader);
}

int64_t proc_age_ms(const struct proc *proc)
{
    return time_since_boot_ms() - proc->stat.start_ticks * SECOND_MS / sysconf(_SC_CLK_TCK);
}

/* The real user stays as it is, so that the process's owner cannot stop or trace the caller. */
bool proc_become_owner(const struct proc *proc, struct error *err)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    bool is_owner = geteuid() == proc->uid; /* Such a caller may lack the privilege to change its groups. */

    if ((setgroups(proc->group_count, proc->groups) != 0 || setegid(proc->gid) != 0 || seteuid(proc->uid) != 0) &&
        !is_owner)
        return error_errno(err, "act as the user of the process");
    return syscall(SYS_capset, &header, none) == 0 || error_errno(err, "give up capabilities");
}
