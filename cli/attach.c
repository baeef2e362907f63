/* cli/attach.c: `stackwell attach`, which starts or stops Stackwell's recording in running JVMs. One JVM that fails
 * does not keep the others from being tried. */
#include <inttypes.h>

#include "cli/commands.h"
#include "core/log.h"
#include "host/client.h"
#include "sources/check.h"

#define STARTING_POLL_MS 200

/* Waits while the JVM is starting. The helper reports a JVM as starting for at most a minute, so the wait ends. */
static bool find_jvm(int64_t pid, struct process *jvm, struct error *err)
{
    if (!host_examine(pid, jvm, err))
        return false;
    for (struct process_id id = jvm->id; jvm->is_starting;) {
        uv_sleep(STARTING_POLL_MS);
        if (!host_examine(pid, jvm, err))
            return false;
        if (!process_id_equal(jvm->id, id))
            return error_set(err, ERROR_SYSTEM, "the process has ended");
    }
    if (jvm->is_unreadable)
        return error_set(err, ERROR_INPUT, "%s", jvm->obstacle);
    return jvm->runtime == RUNTIME_JVM || error_set(err, ERROR_INPUT, "it is %s, and not a JVM", jvm->executable);
}

static bool start(struct process *jvm, struct error *err)
{
    enum recording_change change = RECORDING_WAS_RUNNING;

    if (!*jvm->repository && *jvm->profiler_file)
        return error_set(err, ERROR_INPUT, "a profiler in it is already writing to %s", jvm->profiler_file);
    if (!*jvm->repository &&
        (!host_start_recording(jvm->id, NULL, &change, err) || !host_examine(jvm->id.pid, jvm, err)))
        return false;
    if (!*jvm->repository)
        return error_set(err, ERROR_INPUT, RECORDING_NOT_ON_DISK);
    check_say("process %" PRId64 " (%s): %s %s", jvm->id.pid, jvm->service,
              change == RECORDING_STARTED ? "started a recording in" : "it is already recording to", jvm->repository);
    return true;
}

/* Stackwell's recording is always on disk. So a JVM with no JFR repository cannot have one, and is not attached to. */
static bool stop(const struct process *jvm, struct error *err)
{
    enum recording_change change = RECORDING_WAS_ABSENT;

    if (*jvm->repository && !host_stop_recording(jvm->id, &change, err))
        return false;
    check_say("process %" PRId64 " (%s): %s", jvm->id.pid, jvm->service,
              change == RECORDING_STOPPED ? "stopped the recording" : "it has no recording that Stackwell started");
    return true;
}

enum exit_status attach_main(struct arguments *arguments, struct error *err)
{
    enum exit_status status = EXIT_DONE;

    if (!arguments->files.count)
        return exit_status_of(error_set(err, ERROR_USAGE, "name the pid of a JVM; `stackwell discover` lists them"),
                              err);
    for (size_t i = 0; i < arguments->files.count; i++)
        if (!pid_of(arguments->files.items[i]))
            return exit_status_of(error_set(err, ERROR_USAGE, "\"%s\" is not a pid", arguments->files.items[i]), err);
    for (size_t i = 0; i < arguments->files.count; i++) {
        int64_t pid = pid_of(arguments->files.items[i]);
        struct process jvm;
        struct error failure;
        if (find_jvm(pid, &jvm, &failure) && (arguments->stop ? stop(&jvm, &failure) : start(&jvm, &failure)))
            continue;
        log_error("process %" PRId64 ": %s", pid, failure.message);
        status = EXIT_FAILED;
    }
    return status;
}
