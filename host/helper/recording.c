/* host/helper/recording.c: the commands that are sent to a JVM. They are fixed here, so the daemon cannot make the
 * helper send any other. The JVM reports most failures only in words, so each result is checked with JFR.check. */
#include "host/helper/recording.h"

#include <inttypes.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/scanner.h"
#include "core/text.h"
#include "host/helper/attach.h"

#define RECORDING_NAME "stackwell"
#define MAX_SIZE_MIB 64
/* JFR ends the JVM if its disk fills up. The recording keeps at most a quarter of the free space, and two chunks of
 * 12 MiB can come on top of that. */
#define LEAST_FREE_MIB 48
#define FREE_SPACE_DIVISOR 4

/* Each of these settings is added from the given version of the JDK on. */
static const struct setting {
    int64_t from_version;
    const char *text;
} settings[] = {
    {8, "settings=profile"},
    /* These events would copy secrets into files that every user can read. */
    {17, "jdk.InitialEnvironmentVariable#enabled=false jdk.InitialSystemProperty#enabled=false "
         "jdk.SystemProcess#enabled=false"},
    {25, "jdk.CPUTimeSample#enabled=true"}, /* Unlike the usual sampler, this one measures CPU time. */
};

/* From this version on, a recording can be read while its chunk is open. */
#define FIRST_FLUSHING_VERSION 14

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

/* Quotes the output of a command that had no effect. */
static bool refuse(struct bytes output, struct error *err)
{
    char words[200];

    text_printable(words, sizeof words, scan_trimmed(output));
    return error_set(err, ERROR_INPUT, "the JVM says: %s", words);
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

/* `properties` is in the format of a Java properties file. */
static struct bytes find_property(struct bytes properties, const char *name_and_sign)
{
    for (struct bytes line; scan_line(&properties, &line);)
        if (scan_literal(&line, name_and_sign))
            return line;
    return bytes_of("");
}

static int64_t find_version(struct bytes properties)
{
    struct bytes text = find_property(properties, "java.specification.version=");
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
    struct bytes folder = jvm->repository.size ? jvm->repository : find_property(properties, "java.io.tmpdir=");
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

/* These options take effect only before the recorder first runs. Those that the JVM's flags set are left alone. The
 * default depth of 64 would cut the stacks of most frameworks short. */
static bool configure_recorder(struct session *session, int64_t version, struct error *err)
{
    const struct jvm *jvm = &session->jvm;

    if (jvm->has_recorder_thread)
        return true;
    return (jvm->has_stack_depth || run(session, "JFR.configure stackdepth=256", err)) &&
           (jvm->has_chunk_size || version >= FIRST_FLUSHING_VERSION ||
            run(session, "JFR.configure maxchunksize=1048576", err));
}

static bool start(struct session *session, enum recording_change *change, struct error *err)
{
    struct recordings recordings;
    struct bytes properties;
    int64_t size_mib;

    if (!attach_ask(&session->attachment, "properties", "", &session->arena, &properties, err))
        return false;
    int64_t version = find_version(properties);
    /* In later JDKs, even listing the recordings starts the recorder, so it is configured first. */
    if (!configure_recorder(session, version, err) || !list_recordings(session, &recordings, err))
        return false;
    *change = recordings.has_any ? RECORDING_WAS_RUNNING : RECORDING_STARTED;
    if (recordings.has_any)
        return true;
    if (!choose_size(session, properties, &size_mib, err))
        return false;

    const char *line =
        arena_printf(&session->arena, "JFR.start name=" RECORDING_NAME " maxsize=%" PRId64 "m", size_mib);
    for (size_t i = 0; i < COUNT_OF(settings) && settings[i].from_version <= version; i++)
        line = arena_printf(&session->arena, "%s %s", line, settings[i].text);
    if (!run(session, line, err))
        return false;
    struct bytes answer = session->output;
    return list_recordings(session, &recordings, err) && (recordings.has_own || refuse(answer, err));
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
    return list_recordings(session, &recordings, err) && (!recordings.has_own || refuse(answer, err));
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
