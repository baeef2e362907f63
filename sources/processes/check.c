/* sources/processes/check.c: `stackwell check PID`. A process that can be collected is tried as its target would be. */
#include "sources/check.h"

#include <inttypes.h>
#include <unistd.h>

#include "core/text.h"
#include "sources/discovery/target_list.h"
#include "sources/jfr/check_chunk.h"
#include "sources/jfr/listing.h"
#include "sources/processes/rules.h"
#include "sources/processes/survey.h"

static void say_what_it_is(const struct process *process, struct arena *arena)
{
    const struct process_place *place = &process->place;
    const char *kind = process->runtime == RUNTIME_JVM  ? "a JVM"
                       : process->runtime == RUNTIME_GO ? "a Go program"
                                                        : process->executable;

    check_say("Process %" PRId64 " is %s%s%s, of the user %s.", process->id.pid, kind,
              *process->java_version ? " of version " : "", process->java_version, process_user_name(process, arena));
    if (process->runtime != RUNTIME_OTHER && !process->is_unreadable)
        check_say("Its service is %s.%s%s%s%s%s%s", process->service, *place->unit ? " Unit: " : "", place->unit,
                  *place->container ? " Container: " : "", place->container, *place->pod ? " Pod: " : "", place->pod);
}

static void try_chunk(const struct repository *repository, const char *name, struct jfr_finding *finding)
{
    struct error err;
    struct stat status = {0};
    int fd = host_open_chunk(repository, name, &err);

    finding->is_pending = fd >= 0 && fstat(fd, &status) == 0 && status.st_size == 0;
    struct file_source file = file_source_of(fd, (uint64_t)status.st_size, NULL);
    if (fd < 0 || (!finding->is_pending && !jfr_check_first_chunk(name, &file.source, finding, &err)))
        check_say("%s: %s", name, err.message);
    if (fd >= 0)
        close(fd);
}

static bool try_repository(const struct process *process)
{
    struct repository repository = {process->id, process->repository};
    struct jfr_finding finding = {0};
    struct jfr_listing listing;

    jfr_listing_ask_helper(&listing, &repository, "", -1);
    if (listing.has_failed)
        check_say("FAILED: %s", listing.failure.message);
    for (size_t i = 0; i < MIN(listing.files.count, JFR_FILES_TO_TRY) && !finding.has_time; i++)
        try_chunk(&repository, text_base_name(listing.files.items[listing.files.count - 1 - i].path), &finding);
    if (finding.is_readable && !finding.has_time)
        check_advise("It has no CPU samples. Unless the JVM is idle, start one more recording in it, with jcmd %" PRId64
                     " JFR.start settings=profile maxsize=64m",
                     process->id.pid);
    if (finding.is_pending && !finding.is_readable)
        check_advise("Its first data is still to come. That takes a second, or on JDK 8 and 11 until a chunk ends");
    jfr_listing_release(&listing);
    return finding.is_readable || finding.is_pending;
}

static bool try_pprof(const struct candidate *candidate, const struct discover_settings *settings)
{
    struct target_list *list = target_list_new(NULL);
    struct error err = {.message = "out of memory"};
    bool is_added = list && candidate_add_target(candidate, settings, list, &err);
    bool works = is_added && pprof_check(&list->all.items[0]);

    if (!is_added)
        check_say("FAILED: %s", err.message);
    target_list_unref(list);
    return works;
}

bool survey_check(const struct candidate *candidate, const struct discover_settings *settings)
{
    enum candidate_state state = candidate_state(candidate);
    struct arena arena = {0};

    say_what_it_is(&candidate->process, &arena);
    check_advise("%s", candidate_describe(candidate, &arena));
    arena_release(&arena);
    if (state == STATE_RECORDING)
        return try_repository(&candidate->process);
    return state == STATE_SERVES_PPROF ? try_pprof(candidate, settings) : state == STATE_CONFIGURED;
}
