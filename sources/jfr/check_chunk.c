/* sources/jfr/check_chunk.c: a chunk from the JDK's recorder states the settings of every event type. A table says
 * which kinds of data need which types, so that a user hears of a missing one before an incident, and not during it. */
#include "sources/jfr/check_chunk.h"

#include "core/metrics.h"
#include "decoders/jfr/chunk.h"
#include "ingest/pipeline.h"
#include "sources/check.h"

/* A greater stack depth is advised if more than one in this many samples has a truncated stack. */
#define TRUNCATED_DIVISOR 20

static const struct need {
    const char *answer;
    const char *types[2];   /* The first is the one to turn on. The second, if there is one, does as well. */
    const char *if_unknown; /* It is the advice for a JDK that does not have the first type, or NULL for none. */
} needs[] = {
    {"CPU time by stack, with native code", {"jdk.CPUTimeSample"}, "Use JDK 25 or async-profiler"},
    {"The process's CPU time", {"jdk.CPULoad"}},
    {"The number of processors, which the process's CPU time needs", {"jdk.CPUInformation"}},
    {"GC pauses", {"jdk.GCPhasePause"}},
    {"The collector's CPU time", {"jdk.GCCPUTime"}},
    {"The heap's size after each GC", {"jdk.GCHeapSummary"}},
    {"Resident memory", {"jdk.ResidentSetSize"}},
    {"Throttling by a CPU quota", {"jdk.ContainerCPUThrottling"}},
    {"Allocations", {"jdk.ObjectAllocationSample", "jdk.ObjectAllocationInNewTLAB"}},
    {"The live heap by class, which makes full GCs slower", {"jdk.ObjectCountAfterGC", "jdk.ObjectCount"}},
    {"Old objects, which are written only at a dump", {"jdk.OldObjectSample"}},
    {"Waits for monitors", {"jdk.JavaMonitorEnter"}},
    {"Parked threads", {"jdk.ThreadPark"}},
    {"Object.wait", {"jdk.JavaMonitorWait"}},
    {"Thread.sleep", {"jdk.ThreadSleep"}},
    {"Socket reads", {"jdk.SocketRead"}},
    {"Socket writes", {"jdk.SocketWrite"}},
    {"File reads", {"jdk.FileRead"}},
    {"File writes", {"jdk.FileWrite"}},
    {"Pinned virtual threads", {"jdk.VirtualThreadPinned"}},
};

/* The result has no name if the chunk does not declare the type, or if `name` is NULL. */
static struct jfr_type_summary find_type(const struct jfr_chunk *chunk, const char *name)
{
    struct jfr_type_summary type;

    for (size_t i = 0; name && jfr_chunk_type(chunk, i, &type); i++)
        if (strcmp(type.name, name) == 0)
            return type;
    return (struct jfr_type_summary){0};
}

/* Returns what would give the answer, or NULL if the recording has it or cannot have it. */
static const char *remedy_for(const struct jfr_chunk *chunk, const struct need *need, struct arena *arena)
{
    struct jfr_type_summary type = find_type(chunk, need->types[0]);

    if (find_type(chunk, need->types[1]).is_on)
        return NULL;
    if (!type.name)
        return need->if_unknown;
    if (!type.is_on)
        return arena_printf(arena, "Add %s#enabled=true", type.name);
    return type.has_stack && type.omits_stacks
               ? arena_printf(arena, "It has no stacks. Add %s#stackTrace=true", type.name)
               : NULL;
}

static bool has_many_truncated_stacks(const struct profile *profile)
{
    const struct node *nodes = profile->tree.nodes.items;
    size_t truncated = 0;

    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t root = profile->samples.items[i].node;
        while (nodes[root].parent)
            root = nodes[root].parent;
        truncated += strcmp(profile_string(profile, call_tree_leaf(&profile->tree, root)->name), FRAME_TRUNCATED) == 0;
    }
    return truncated * TRUNCATED_DIVISOR > profile->samples.count;
}

static void say_settings(const struct jfr_chunk *chunk, const struct profile *profile)
{
    struct recording_settings settings = {0};
    size_t lacking = 0;

    recording_settings_add_profile(&settings, profile);
    const char *thresholds = recording_settings_describe(&settings, NULL, profile->arena);
    if (thresholds)
        check_say("%s", thresholds);
    if (!jfr_chunk_is_from_jdk(chunk))
        return;
    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        const char *remedy = remedy_for(chunk, &needs[i], profile->arena);
        if (remedy && !lacking++)
            check_say("The settings of -XX:StartFlightRecording leave out:");
        if (remedy)
            check_advise("%s. %s", needs[i].answer, remedy);
    }
    if (has_many_truncated_stacks(profile))
        check_advise("Many stacks have lost their roots. Add stackdepth=256 to -XX:FlightRecorderOptions");
}

bool jfr_check_first_chunk(const char *name, const struct byte_source *source, struct jfr_finding *finding,
                           struct error *err)
{
    static const struct decode_options options;
    struct jfr_header header;
    struct arena arena = {0};
    struct profile profile;
    struct jfr_result result;

    if (!jfr_header_read(source, 0, &header, err))
        return false;
    finding->is_pending = header.state == JFR_PENDING;
    if (finding->is_pending)
        return error_set(err, ERROR_INPUT, "its first chunk cannot be read yet: %s", header.pending_cause);

    struct jfr_chunk *chunk = jfr_chunk_open(&options, NULL, INTERACTIVE_JOB_BYTES, err);
    finding->is_readable =
        chunk && profile_init(&profile, &arena, NULL, err) &&
        jfr_chunk_read(chunk, &(struct jfr_read){source, &header, time_now_ms() * NS_PER_MS}, &profile, &result, err);
    if (finding->is_readable) {
        finding->is_from_jdk = jfr_chunk_is_from_jdk(chunk);
        finding->has_time |= check_say_events(name, &profile);
        if (!finding->has_said_settings)
            say_settings(chunk, &profile);
        finding->has_said_settings = true;
    }
    jfr_chunk_close(chunk);
    arena_release(&arena);
    return finding->is_readable;
}
