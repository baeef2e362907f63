/* host/helper/recording.c: the commands that are sent to a JVM. They are fixed here, so the daemon cannot make the
 * helper send any other. The JVM reports most failures only in words, so each result is checked with JFR.check. */
#include "host/helper/recording.h"

#include <inttypes.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/scanner.h"
#include "host/helper/attach.h"
#include "host/helper/hostile_files.h"

#define RECORDING_NAME "stackwell"
#define MAX_SIZE_MIB 64
/* JFR ends the JVM if its disk fills up. The recording keeps at most a quarter of the free space, and two chunks of
 * 12 MiB can come on top of that. */
#define LEAST_FREE_MIB 48
#define FREE_SPACE_DIVISOR 4
/* The recorder, and the compiler's work on it, add to the JVM's memory. docs/performance.md has the measurements. */
#define LEAST_SPARE_MEMORY_MIB 64

/* From these versions on, a JDK lets an open chunk be read, takes settings of events in JFR.start, and has a sampler
 * that measures CPU time. */
#define FLUSHING_VERSION 14
#define EVENT_SETTINGS_VERSION 17
#define CPU_TIME_VERSION 25

/* These events would copy secrets into files that every user can read. */
#define WITHOUT_SECRETS                                                                     \
    " jdk.InitialEnvironmentVariable#enabled=false jdk.InitialSystemProperty#enabled=false" \
    " jdk.SystemProcess#enabled=false"

struct session {
    struct arena arena;
    struct jvm jvm;
    struct attachment attachment;
    struct bytes output; /* The latest command printed this. */
};

static bool session_open(struct session *session, const struct proc *proc, struct error *err)
{
    *session = (struct session){.attachment.trigger = -1};
    if (!jvm_read_proc(proc, &session->arena, &session->jvm))
        return error_set(err, ERROR_INPUT, "it is not a JVM");
    if (!proc_become_owner(proc, err))
        return false;
    jvm_read_files(&session->jvm, &session->arena);
    return attach_begin(&session->attachment, proc, &session->jvm, err);
}

static void session_close(struct session *session)
{
    attach_end(&session->attachment);
    arena_release(&session->arena);
}

static bool run(struct session *session, const char *line, struct error *err)
{
    return attach_ask(&session->attachment, "jcmd", line, &session->arena, &session->output, err);
}

struct recordings {
    bool has_any, has_own;
};

/* Each recording has a line such as "Recording 1: name=stackwell maxsize=64.0MB (running)". */
static bool list_recordings(struct session *session, struct recordings *found, struct error *err)
{
    *found = (struct recordings){0};
    if (!run(session, "JFR.check", err))
        return false;
    for (struct bytes text = session->output, line; scan_line(&text, &line);) {
        bool is_active = scan_suffix(&line, "(running)") || scan_suffix(&line, "(delayed)");
        found->has_any |= is_active;
        found->has_own |= is_active && scan_contains(line, ": name=" RECORDING_NAME " ");
    }
    return true;
}

/* Returns the rest of the first line that starts with `start`, or no bytes. */
static struct bytes find_value(struct bytes text, const char *start)
{
    for (struct bytes line; scan_line(&text, &line);)
        if (scan_literal(&line, start))
            return line;
    return bytes_of("");
}

static int64_t find_version(struct bytes properties)
{
    struct bytes text = find_value(properties, "java.specification.version=");
    int64_t version = 0;

    scan_literal(&text, "1."); /* JDK 8 calls itself 1.8. */
    scan_decimal(&text, &version);
    return version;
}

/* Decides how much the recording may keep. A folder that cannot be found from the JVM's root is taken to be on the
 * same disk as its /tmp. */
static bool choose_size(struct session *session, struct bytes properties, int64_t *size_mib, struct error *err)
{
    const struct jvm *jvm = &session->jvm;
    struct bytes folder = jvm->repository.size ? jvm->repository : find_value(properties, "java.io.tmpdir=");
    const char *path = arena_printf(&session->arena, "%.*s", (int)folder.size, folder.data);
    int fd = *path == '/' ? hostile_open_folder(jvm->root, path, true) : -1;
    struct statvfs disk;
    bool ok = fstatvfs(fd >= 0 ? fd : jvm->tmp, &disk) == 0 || error_errno(err, "measure its free disk space");

    if (fd >= 0)
        close(fd);
    if (!ok)
        return false;
    /* A file system with no limit, such as ramfs, reports no blocks at all. */
    int64_t free_mib = disk.f_blocks ? (int64_t)(disk.f_bavail * disk.f_frsize / MIB) : INT64_MAX;
    *size_mib = MIN(MAX_SIZE_MIB, free_mib / FREE_SPACE_DIVISOR);
    return free_mib >= LEAST_FREE_MIB ||
           error_set(err, ERROR_INPUT, "its %.100s has %" PRId64 " MiB free, and a recording needs %d MiB", path,
                     free_mib, LEAST_FREE_MIB);
}

/* The kernel kills a JVM that outgrows the limit of its container or its unit. The JVM knows that limit, except on JDK
 * 8, which lacks the command. */
static bool check_memory(struct session *session, struct error *err)
{
    struct error ignored;
    int64_t limit;

    if (!run(session, "VM.info", &ignored))
        return true;
    struct bytes text = find_value(session->output, "memory_limit_in_bytes:");
    if (!scan_decimal(&text, &limit))
        return true;
    int64_t limit_kib = scan_literal(&text, "k") ? limit : limit / (int64_t)KIB;
    int64_t spare_mib = MAX(limit_kib - session->attachment.proc->anonymous_kib, 0) / (int64_t)KIB;
    return spare_mib >= LEAST_SPARE_MEMORY_MIB ||
           error_set(err, ERROR_INPUT,
                     "it is %" PRId64 " MiB below its memory limit, and a recording needs %d MiB; raise the limit",
                     spare_mib, LEAST_SPARE_MEMORY_MIB);
}

/* The CPU-time sampler needs SIGPROF, which another profiler in the JVM may be using. */
static const char *start_command(struct session *session, int64_t version, int64_t size_mib)
{
    bool sigprof_is_free = !session->attachment.proc->stat.catches_sigprof || session->jvm.has_recorder_thread;

    return arena_printf(&session->arena, "JFR.start name=" RECORDING_NAME " settings=profile maxsize=%" PRId64 "m%s%s",
                        size_mib, version >= EVENT_SETTINGS_VERSION ? WITHOUT_SECRETS : "",
                        version >= CPU_TIME_VERSION && sigprof_is_free ? " jdk.CPUTimeSample#enabled=true" : "");
}

/* These options take effect only before the recorder first runs. Those that the JVM's flags set are left alone. The
 * default depth of 64 would cut the stacks of most frameworks short. */
static bool configure_recorder(struct session *session, int64_t version, struct error *err)
{
    const struct jvm *jvm = &session->jvm;

    if (jvm->has_recorder_thread)
        return true;
    return (jvm->has_stack_depth || run(session, "JFR.configure stackdepth=256", err)) &&
           (jvm->has_chunk_size || version >= FLUSHING_VERSION ||
            run(session, "JFR.configure maxchunksize=1048576", err));
}

static bool start(struct session *session, enum recording_change *change, struct error *err)
{
    struct recordings recordings;
    struct bytes properties;
    int64_t size_mib;

    if (!attach_ask(&session->attachment, "properties", "", &session->arena, &properties, err) ||
        !check_memory(session, err) || !choose_size(session, properties, &size_mib, err))
        return false;
    int64_t version = find_version(properties);
    /* In later JDKs, even listing the recordings starts the recorder, so that comes after all the above. */
    if (!configure_recorder(session, version, err) || !list_recordings(session, &recordings, err))
        return false;
    *change = recordings.has_any ? RECORDING_WAS_RUNNING : RECORDING_STARTED;
    if (recordings.has_any)
        return true;
    if (!run(session, start_command(session, version, size_mib), err))
        return false;
    struct bytes answer = session->output;
    return list_recordings(session, &recordings, err) && (recordings.has_own || attach_quote_failure(answer, err));
}

static bool stop(struct session *session, enum recording_change *change, struct error *err)
{
    struct recordings recordings;

    if (!list_recordings(session, &recordings, err))
        return false;
    *change = recordings.has_own ? RECORDING_STOPPED : RECORDING_WAS_ABSENT;
    if (!recordings.has_own)
        return true;
    if (!run(session, "JFR.stop name=" RECORDING_NAME, err))
        return false;
    struct bytes answer = session->output;
    return list_recordings(session, &recordings, err) && (!recordings.has_own || attach_quote_failure(answer, err));
}

bool recording_start(const struct proc *proc, enum recording_change *change, struct error *err)
{
    struct session session;
    bool ok = session_open(&session, proc, err) && start(&session, change, err);

    session_close(&session);
    return ok;
}

bool recording_stop(const struct proc *proc, enum recording_change *change, struct error *err)
{
    struct session session;
    bool ok = session_open(&session, proc, err) && stop(&session, change, err);

    session_close(&session);
    return ok;
}
