/* host/helper/scanner.c: a scan has three levels of cost.
 *
 *   1. Listing /proc shows which processes have come and gone. In most scans, most processes cost no more than that.
 *   2. A look at a process counts its threads. JVMs and Go programs have several from their start, so a look ends there
 *      if it finds only one. Otherwise it reads the link to the executable, and the descriptors of a JVM or a Go
 *      program. A process may later run another program or begin to record, so looks are repeated. They become rarer
 *      the longer the process has been known.
 *   3. Identifying a process (identify.h) is needed only if its executable has changed, or if it has more threads than
 *      ever before, as when it loads a JVM. */
#include "host/helper/scanner.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "core/times.h"
#include "host/helper/identify.h"
#include "host/helper/repository.h"

#define LONGEST_WAIT_MS MINUTE_MS
#define RUNTIME_WAIT_MS (20 * SECOND_MS) /* This is the wait for a JVM or a Go program that is no longer young. */
/* Most processes that the first scan finds are old, so they count as having been known for this long. */
#define HEAD_START_MS (20 * SECOND_MS)
/* A JVM or a Go program opens its ports and its recording as it starts, so for this long each scan looks at it. */
#define YOUNG_MS MINUTE_MS

static void read_descriptors(const struct proc *proc, struct known_process *known)
{
    struct process *process = known->process;

    if (process->runtime == RUNTIME_JVM && !process->is_unreadable)
        repository_find(proc, process, &known->chunk_fd);
    if (process->links_pprof)
        listeners_find(proc, &known->listener_search, process);
}

bool scanner_examine(int64_t pid, struct process *process, struct error *err)
{
    struct proc proc;

    if (!proc_open(&proc, pid, err))
        return false;
    bool ok = identify_process(&proc, process, err);
    if (ok)
        read_descriptors(&proc, &(struct known_process){.chunk_fd = -1, .process = process});
    proc_close(&proc);
    return ok;
}

/* Looking at one process */

static void forget(struct known_process *known)
{
    free(known->process);
    *known = (struct known_process){known->pid, known->folder_inode, known->first_seen_ms, .chunk_fd = -1};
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

static void look_at(struct known_process *known, struct proc *proc)
{
    uint64_t executable_hash = hash_executable(proc);

    if (must_identify(known, proc, executable_hash))
        identify(known, proc, executable_hash);
    if (known->process)
        read_descriptors(proc, known);
}

/* The folder of threads has a link for each of them, besides the usual two. */
static bool has_threads(int proc_folder, int64_t pid)
{
    char path[32];
    struct stat status;

    snprintf(path, sizeof path, "%" PRId64 "/task", pid);
    return fstatat(proc_folder, path, &status, 0) == 0 && status.st_nlink > 3;
}

/* A process that is neither a JVM nor a Go program waits for as long as it has been known, up to a limit. */
static int64_t backoff_ms(const struct known_process *known, int64_t now_ms)
{
    return MIN(now_ms - known->first_seen_ms, LONGEST_WAIT_MS);
}

static int64_t wait_ms(const struct known_process *known, const struct proc *proc, int64_t now_ms)
{
    if (known->is_unreadable)
        return LONGEST_WAIT_MS;
    if (known->process)
        return proc_age_ms(proc) < YOUNG_MS ? 0 : RUNTIME_WAIT_MS;
    return backoff_ms(known, now_ms);
}

/* The end of a JVM or a Go program must show at once, so its stat is read at each scan. */
static void update(struct known_process *known, int proc_folder, uint64_t folder_inode, int64_t now_ms)
{
    bool is_due = now_ms >= known->due_ms || folder_inode != known->folder_inode;
    struct error ignored;
    struct proc proc;

    known->folder_inode = folder_inode;
    if (!is_due && !known->process)
        return;
    if (!has_threads(proc_folder, known->pid) || !proc_open(&proc, known->pid, &ignored)) {
        forget(known);
        known->due_ms = now_ms + backoff_ms(known, now_ms);
        return;
    }
    if (proc.id.start_ticks != known->start_ticks)
        forget(known);
    if (is_due || !known->process) {
        look_at(known, &proc);
        known->due_ms = now_ms + wait_ms(known, &proc, now_ms);
    }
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
        struct known_process known = {strtol(entry->d_name, NULL, 10),
                                      .first_seen_ms = now_ms - (count ? 0 : HEAD_START_MS), .chunk_fd = -1};
        if (known.pid <= 0)
            continue;
        for (; at < count && before[at].pid < known.pid; at++)
            forget(&before[at]);
        if (at < count && before[at].pid == known.pid)
            known = before[at++];
        update(&known, dirfd(folder), entry->d_ino, now_ms);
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
