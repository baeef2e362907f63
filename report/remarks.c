/* report/remarks.c: each remark is a function that returns a sentence, or NULL if it has nothing to say. */
#include "report/remarks.h"

#include <math.h>

#include "core/units.h"

/* The samples and the collector together differ much from the process's CPU time if they are off by this share. */
#define MISFIT_SHARE 0.25
/* A JVM with nothing to do uses about this many cores, mostly for the recording itself. */
#define IDLE_CORES 0.02
/* Pauses are mentioned if they take this share of the time, or if one is this long. */
#define NOTABLE_PAUSE_SHARE 0.02
#define NOTABLE_PAUSE_NS (SECOND_MS * NS_PER_MS)

static struct label time_of(int64_t ns)
{
    return unit_label((double)ns, UNIT_NS, "auto");
}

static double share_of_process(const struct process_facts *facts, double ns)
{
    return ns / (double)MAX(facts->process_cpu.in_range_ns, 1);
}

static const char *remark_on_process_cpu(const struct process_facts *facts, struct arena *arena)
{
    if (!facts->has_process_cpu)
        return facts->is_thread_time
                   ? "The samples are sampled thread time. The process's CPU time is not known for this range."
                   : NULL;

    const char *line =
        arena_printf(arena, "Process CPU%s: %s, %.3g cores", facts->lacks_processes ? " of the JVMs among these" : "",
                     time_of(facts->process_cpu.in_range_ns).text, facts->cores);
    if (!facts->process_cpu.in_range_ns)
        return line;
    line = arena_printf(arena, "%s. %s %.0f%% of it", line,
                        facts->is_thread_time ? "The sampled thread time explains" : "The samples explain",
                        100 * share_of_process(facts, facts->sampled_ns));
    /* Other samplers see the collector's threads too, so its time may be in their share already. */
    if (facts->has_gc_cpu)
        line = arena_printf(arena, "%s, and garbage collection %s%.0f%%", line, facts->is_thread_time ? "" : "took ",
                            100 * share_of_process(facts, (double)facts->gc_cpu.in_range_ns));
    return arena_printf(arena, "%s.", line);
}

static const char *remark_on_sampler(const struct process_facts *facts, struct arena *arena)
{
    double explained = share_of_process(facts, facts->sampled_ns + (double)facts->gc_cpu.in_range_ns);

    if (!facts->is_thread_time || !facts->has_process_cpu || fabs(explained - 1) < MISFIT_SHARE ||
        facts->cores * fmax(explained, 1) < IDLE_CORES)
        return NULL;
    return arena_printf(arena,
                        "The JDK's sampler %s. For CPU time, record with jdk.CPUTimeSample#enabled=true on JDK 25, or "
                        "with async-profiler.",
                        explained < 1 ? "misses native code, the JVM's own threads, and some of many busy threads"
                                      : "also counts threads that wait for a core");
}

const char *remark_on_pauses(const struct process_facts *facts, struct arena *arena)
{
    const struct pause *longest = facts->long_pauses.count ? facts->long_pauses.items : NULL;
    double share =
        (double)facts->paused_ns / fmax((double)facts->recorded_ms * NS_PER_MS, fmax((double)facts->paused_ns, 1));

    if (share < NOTABLE_PAUSE_SHARE && (!longest || longest->length_ns < NOTABLE_PAUSE_NS))
        return NULL;

    const char *line = arena_printf(arena, "GC pauses took %s, or %.*f%% of the time.", time_of(facts->paused_ns).text,
                                    share < 0.1, 100 * share);
    if (longest)
        line =
            arena_printf(arena, "%s The longest was %s, from %s%s%s.", line, time_of(longest->length_ns).text,
                         time_label(longest->span.from_ms).text, *longest->instance ? " in " : "", longest->instance);
    return line;
}

struct string_list remarks_make(const struct scope *scope, struct arena *arena)
{
    const char *all[] = {
        strcmp(scope->filter.event, EVENT_CPU) == 0 ? remark_on_process_cpu(scope->facts, arena) : NULL,
        remark_on_sampler(scope->facts, arena),
        remark_on_pauses(scope->facts, arena),
        recording_settings_describe(&scope->facts->settings, scope->filter.event, arena),
        strcmp(scope->filter.event, EVENT_OLD_OBJECTS) == 0
            ? "These are the long-lived objects that the JVM had sampled at each dump, and not their total number."
            : NULL,
    };
    ARRAY(const char *) remarks = {0};

    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i])
            array_add(arena, &remarks, all[i]);
    return (struct string_list){remarks.items, remarks.count};
}
