/* host/helper/scanner.c: a scan has three levels of cost.
 *
 *   Listing /proc shows which processes have come and gone. That is all that most of them cost at most scans.
 *   A look reads a process's stat and the link to its executable, and the descriptors of a JVM or a Go program. A young
 *   process gets one at each scan, and an old one seldom, in case it has run another program or begun to record.
 *   Identifying it is needed only if it has another executable, or more threads than ever, as when it loads a JVM.
 *
 * Both runtimes have several threads from their start, so a process with one thread is never identified. */
#include "host/helper/scanner.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <xxhash.h>

#include "core/times.h"
#include "host/helper/identify.h"
#include "host/helper/listeners.h"
#include "host/helper/repository.h"

#define YOUNG_MS MINUTE_MS
#define OLD_LOOK_EVERY_MS (20 * SECOND_MS)
#define UNREADABLE_LOOK_EVERY_MS MINUTE_MS

static void read_descriptors(const struct proc *proc, struct process *process, int *chunk_fd)
{
    if (process->runtime == RUNTIME_JVM && !process->is_unreadable)
        repository_find(proc, process, chunk_fd);
    if (process->links_pprof)
        listeners_find(proc, process);
}

bool scanner_examine(int64_t pid, struct process *process, struct error *err)
{
    struct proc proc;

    if (!proc_open(&proc, pid, err))
        return false;
    bool ok = identify_process(&proc, process, err);
    if (ok)
        read_descriptors(&proc, process, &(int){-1});
    proc_close(&proc);
    return ok;
}

/* Looking at one process */

static void forget(struct known_process *known)
{
    free(known->process);
    *known = (struct known_process){known->pid, known->folder_inode, .chunk_fd = -1};
}

static bool must_identify(const struct known_process *known, const struct proc *proc, uint64_t executable_hash)
{
    const struct process *process = known->process;

    if (executable_hash != known->executable_hash || known->is_unreadable)
        return true;
    if (process) /* What keeps a JVM from recording may have passed. */
        return *process->obstacle && !*process->repository;
    return proc->stat.thread_count > known->most_threads;
}

static void identify(struct known_process *known, struct proc *proc, uint64_t executable_hash)
{
    struct process found;
    struct error ignored;

    forget(known);
    known->start_ticks = proc->id.start_ticks;
    if (!identify_process(proc, &found, &ignored))
        return;
    known->is_unreadable = found.is_unreadable;
    if (found.runtime != RUNTIME_OTHER) {
        known->process = malloc(sizeof found);
        if (!known->process)
            return;
        memcpy(known->process, &found, sizeof found);
    }
    known->executable_hash = executable_hash;
    known->most_threads = proc->stat.thread_count;
}

static uint64_t hash_executable(const struct proc *proc)
{
    char path[PATH_MAX];

    proc_read_link(proc->folder, "exe", path, sizeof path);
    /* The kernel adds this to the path when an upgrade replaces the file. The process is still the same. */
    const char *deleted = strstr(path, " (deleted)");
    return XXH3_64bits(path, deleted ? (size_t)(deleted - path) : strlen(path));
}

static void look_at(struct known_process *known, struct proc *proc, int64_t now_ms)
{
    if (proc->stat.thread_count > 1 && !proc->stat.is_kernel_thread) {
        uint64_t executable_hash = hash_executable(proc);
        if (must_identify(known, proc, executable_hash))
            identify(known, proc, executable_hash);
    } else {
        forget(known);
    }
    if (known->process)
        read_descriptors(proc, known->process, &known->chunk_fd);
    known->start_ticks = proc->id.start_ticks;
    if (proc->stat.is_kernel_thread)
        known->due_ms = INT64_MAX;
    else if (known->is_unreadable)
        known->due_ms = now_ms + UNREADABLE_LOOK_EVERY_MS;
    else
        known->due_ms = proc_age_ms(proc) < YOUNG_MS ? now_ms : now_ms + OLD_LOOK_EVERY_MS;
}

/* The end of a JVM or a Go program must show at once, even while it is a zombie. */
static void update(struct known_process *known, uint64_t folder_inode, int64_t now_ms)
{
    bool is_due = now_ms >= known->due_ms || folder_inode != known->folder_inode;
    struct error ignored;
    struct proc proc;

    known->folder_inode = folder_inode;
    if (!is_due && !known->process)
        return;
    if (!proc_open(&proc, known->pid, &ignored)) {
        forget(known);
        known->due_ms = now_ms + OLD_LOOK_EVERY_MS;
        return;
    }
    if (proc.id.start_ticks != known->start_ticks)
        forget(known);
    if (is_due || !known->process)
        look_at(known, &proc, now_ms);
    proc_close(&proc);
}

/* The list of all */

/* /proc lists processes in the order of their pids, so one pass merges it with the list of the scan before. */
bool scanner_scan(struct scanner *scanner, struct error *err)
{
    DIR *folder = opendir("/proc");
    struct scanner next = {0};
    struct known_process *before = scanner->all.items;
    size_t at = 0, count = scanner->all.count;
    int64_t now_ms = time_monotonic_ms();

    if (!folder)
        return error_errno(err, "/proc");
    for (const struct dirent *entry; (entry = readdir(folder)) && array_reserve(&next.arena, &next.all, 1);) {
        struct known_process known = {strtol(entry->d_name, NULL, 10), .chunk_fd = -1};
        if (known.pid <= 0)
            continue;
        for (; at < count && before[at].pid < known.pid; at++)
            forget(&before[at]);
        if (at < count && before[at].pid == known.pid)
            known = before[at++];
        update(&known, entry->d_ino, now_ms);
        array_add(&next.arena, &next.all, known);
    }
    closedir(folder);
    for (; at < count; at++)
        forget(&before[at]);
    arena_release(&scanner->arena);
    *scanner = next;
    return arena_check(&scanner->arena, err);
}

static int compare_pids(const void *left, const void *right)
{
    return COMPARE(((const struct known_process *)left)->pid, ((const struct known_process *)right)->pid);
}

static struct known_process *find_pid(const struct scanner *scanner, int64_t pid)
{
    struct known_process key = {pid};

    return scanner->all.count ? bsearch(&key, scanner->all.items, scanner->all.count, sizeof key, compare_pids) : NULL;
}

void scanner_invalidate(struct scanner *scanner, int64_t pid)
{
    struct known_process *known = find_pid(scanner, pid);

    if (known)
        known->due_ms = 0;
}

bool scanner_find(const struct scanner *scanner, struct process_id id, struct process *process, struct error *err)
{
    const struct known_process *known = find_pid(scanner, id.pid);

    if (known && known->process)
        *process = *known->process;
    else if (!scanner_examine(id.pid, process, err))
        return false;
    return process_id_equal(process->id, id) || proc_has_ended(err);
}
