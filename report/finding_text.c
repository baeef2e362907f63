/* report/finding_text.c: a summary says where, what, how much and when, in that order. The words for each event and
 * metric are a row of a table. */
#include "report/finding_text.h"

#include <ctype.h>
#include <math.h>

#include "core/attributes.h"
#include "core/gap.h"
#include "core/metrics.h"
#include "core/text.h"
#include "report/sentences.h"

/* A level is still rising if it ends this many times as far above the usual as it was on average. */
#define RISING_FACTOR 1.25
/* A rate under this fraction of the other one is not worth its digits. */
#define NEGLIGIBLE 0.001

struct wording {
    const char *name;
    const char *subject;  /* It is what has changed, and can be followed by "in" and a function. */
    const char *of_class; /* It comes before the attribute `class`. */
};

static const struct wording wordings[] = {
    {EVENT_CPU, "CPU time"},
    {EVENT_WALL, "wall-clock time"},
    {EVENT_ALLOC, "allocation", "of"},
    {EVENT_NATIVE_ALLOC, "native allocation"},
    {EVENT_HEAP, "live memory", "of the class"},
    {EVENT_OLD_OBJECTS, "the number of sampled old objects", "of the class"},
    {EVENT_GOROUTINE, "the number of goroutines"},
    {EVENT_LOCK, "lock contention", "on the monitor"},
    {EVENT_BLOCK, "blocked time"},
    {EVENT_PARK, "parked time", "on"},
    {EVENT_WAIT, "waiting time", "on the monitor"},
    {EVENT_SLEEP, "sleeping time"},
    {EVENT_IO, "time spent on I/O"},
    {EVENT_PINNED, "the time of pinned virtual threads"},
    {METRIC_GC_PAUSE, "the time in GC pauses"},
    {METRIC_CPU_THROTTLED, "the time for which its CPU quota throttled it"},
    {METRIC_PROCESS_CPU, "the CPU time of the process"},
    {METRIC_HEAP_AFTER_GC, "the heap that is left after garbage collection"},
    {METRIC_RESIDENT_MEMORY, "resident memory"},
};

static struct wording wording_of(const struct finding *finding)
{
    for (size_t i = 0; i < COUNT_OF(wordings); i++)
        if (strcmp(wordings[i].name, finding->event) == 0)
            return finding->is_thread_time ? (struct wording){EVENT_CPU, "sampled thread time"} : wordings[i];
    return (struct wording){finding->event, finding->event};
}

/* The functions that spell rates go by a scope. */
static struct scope scope_of(const struct finding *finding)
{
    return (struct scope){.unit = finding->unit,
                          .rate_is_cores = (finding_is_of(finding, EVENT_CPU) && !finding->is_thread_time) ||
                                           finding_is_of(finding, METRIC_PROCESS_CPU)};
}

const char *finding_unit(const struct finding *finding, struct arena *arena)
{
    struct scope scope = scope_of(finding);

    return finding->is_level ? finding->unit : arena_printf(arena, "%s", output_rate_unit(&scope));
}

static const char *value_text(const struct finding *finding, double value, struct arena *arena)
{
    struct scope scope = scope_of(finding);

    if (value == 0)
        return "0";
    if (fabs(value) < NEGLIGIBLE * fmax(finding->usual, finding->found) && !finding->is_level)
        return "almost 0";
    if (finding_is_of(finding, METRIC_GC_PAUSE))
        return arena_printf(arena, value < 1e8 ? "%.2g%%" : "%.0f%%", value / 1e7);
    if (!finding->is_level)
        return arena_printf(arena, "%s", output_rate_label(&scope, value).text);
    if (unit_find(finding->unit))
        return arena_printf(arena, "%s", unit_label(value, finding->unit, "auto").text);
    return arena_printf(arena, fabs(value) < 10 ? "%.2g" : "%.0f", value);
}

static const char *clock_text(int64_t time_ms, bool needs_date, struct arena *arena)
{
    struct label label = time_label(time_ms);
    const char *clock = strchr(label.text, ' ');

    return arena_printf(arena, "%s", needs_date || !clock ? label.text : clock + 1);
}

static const char *attribute_of(const struct finding *finding, const char *key)
{
    const struct event_type *type = event_type_find(finding->event);

    for (size_t i = 0; type && i < EVENT_MAX_ATTRIBUTES && type->attributes[i]; i++)
        if (strcmp(type->attributes[i], key) == 0)
            return finding->attributes[i];
    return NULL;
}

static const char *phrase(const char *words, const char *name, struct arena *arena)
{
    return words && name ? arena_printf(arena, " %s %s", words, name) : "";
}

static const char *subject_text(const struct finding *finding, struct arena *arena)
{
    struct wording wording = wording_of(finding);
    const char *place = finding->kind == FINDING_EVERYTHING  ? " in all functions alike"
                        : finding->is_self                   ? phrase("in the own code of", finding->function, arena)
                        : finding_is_of(finding, EVENT_HEAP) ? phrase("from", finding->function, arena)
                                                             : phrase("in", finding->function, arena);

    return arena_printf(arena, "%s%s%s%s%s", wording.subject,
                        phrase(wording.of_class, attribute_of(finding, ATTRIBUTE_CLASS), arena),
                        phrase("with the peer", attribute_of(finding, ATTRIBUTE_PEER), arena),
                        phrase("on the file", attribute_of(finding, ATTRIBUTE_PATH), arena), place);
}

static const char *instances_text(const struct finding *finding, struct arena *arena)
{
    if (finding->instance_count < 2)
        return "";
    if (finding->affected_count == finding->instance_count)
        return arena_printf(arena, " The same is true of all %zu instances.", finding->instance_count);
    if (finding->affected_count > 1)
        return arena_printf(arena, " The same is true of %zu of the %zu instances.", finding->affected_count,
                            finding->instance_count);
    if (!finding->event || finding->is_persistent)
        return "";
    if (!finding->instance)
        return arena_printf(arena, " That is the mean of %zu instances.", finding->instance_count);
    return finding->instance_count == 2
               ? " It differs from its sibling."
               : arena_printf(arena, " It differs from its %zu siblings.", finding->instance_count - 1);
}

static const char *remark_text(const struct finding *finding, bool needs_date, struct arena *arena)
{
    const char *owner = attribute_of(finding, ATTRIBUTE_OWNER);

    if (time_range_length_ms(finding->longest_pause))
        return arena_printf(arena, " The longest pause took %s, from %s.",
                            duration_label(time_range_length_ms(finding->longest_pause)).text,
                            clock_text(finding->longest_pause.from_ms, needs_date, arena));
    if (owner)
        return arena_printf(arena, " It was mostly held by %s.", owner);
    if (finding->grows_steadily)
        return arena_printf(arena,
                            " It has been growing since before the range, and had reached %s, as if it were leaking.",
                            value_text(finding, finding->last, arena));
    if (finding->is_level && !finding->has_ended &&
        finding->last - finding->usual > RISING_FACTOR * (finding->found - finding->usual))
        return arena_printf(arena, " It had reached %s at the end, as if it were leaking.",
                            value_text(finding, finding->last, arena));
    if (finding_is_of(finding, METRIC_PROCESS_CPU))
        return " The samples do not show where, so it may be native code, the compiler or the garbage collector.";
    if (finding->kind == FINDING_EVERYTHING)
        return finding->found > finding->usual ? " That points to more load, or a slower host."
                                               : " That points to lost traffic, or a stall.";
    return "";
}

static const char *timing_text(const struct finding *finding, bool needs_date, struct arena *arena)
{
    const char *from = clock_text(finding->time.from_ms, needs_date, arena);
    const char *to = clock_text(finding->time.to_ms, needs_date, arena);

    if (finding->has_onset && finding->has_ended)
        return arena_printf(arena, " It lasted from %s to %s.", from, to);
    if (finding->has_onset)
        return arena_printf(arena, " It began at %s.", from);
    return arena_printf(arena, "%s%s", finding->began_earlier ? " It had begun shortly before the range." : "",
                        finding->has_ended ? arena_printf(arena, " It ended at %s.", to) : "");
}

/* The two shares tell a change in the code from one in the load. */
static const char *share_text(const struct finding *finding, struct arena *arena)
{
    double percent = 100 * fmin(finding->share, 1), usual_percent = 100 * finding->usual_share;

    if (!finding->function || finding->share <= 0)
        return "";
    if (!finding->is_persistent && usual_percent >= 1 && usual_percent < percent - 1)
        return arena_printf(arena, ", and from %.0f%% to %.0f%% of the total", usual_percent, percent);
    return arena_printf(arena, ", or %.0f%% of the total", percent);
}

static const char *change_text(const struct finding *finding, bool needs_date, struct arena *arena)
{
    const char *share = share_text(finding, arena);
    const char *largest =
        finding->largest_class ? arena_printf(arena, " Its largest class is %s.", finding->largest_class) : "";

    const char *usual = value_text(finding, finding->usual, arena), *found = value_text(finding, finding->found, arena);
    const char *change =
        finding->is_persistent
            ? arena_printf(arena, "is %s%s, against %s in its siblings", found, share, usual)
            : arena_printf(arena, "%s from %s to %s%s%s", finding->found > finding->usual ? "rose" : "fell", usual,
                           finding->is_level ? "a mean of " : "", found, share);

    return arena_printf(arena, "%s %s.%s%s%s%s%s", subject_text(finding, arena), change,
                        remark_text(finding, needs_date, arena), largest,
                        sentence_on_calls(finding->caller, finding->callee, arena), instances_text(finding, arena),
                        timing_text(finding, needs_date, arena));
}

static const char *outage_text(const struct finding *finding, bool needs_date, struct arena *arena)
{
    const char *from = clock_text(finding->time.from_ms, needs_date, arena);
    const char *to = clock_text(finding->time.to_ms, needs_date, arena), *others = instances_text(finding, arena);
    struct label length = duration_label(time_range_length_ms(finding->time));

    if (finding->kind == FINDING_STARTED)
        return arena_printf(arena, "a new process started at %s, as after a restart or a deploy.%s", from, others);
    if (finding->kind == FINDING_RESTART && finding->occurrences > finding->affected_count)
        return arena_printf(arena, "there were %zu restarts between %s and %s.%s", finding->occurrences, from,
                            clock_text(finding->latest_ms, needs_date, arena), others);
    if (finding->kind == FINDING_RESTART && finding->reason)
        return arena_printf(arena, "the process restarted between %s and %s.%s", from, to, others);
    if (finding->kind == FINDING_RESTART)
        return arena_printf(arena, "the JVM or its recording restarted at %s, which left a gap of %s.%s", from,
                            length.text, others);
    if (finding->reason && !gap_is_failed_scrape(finding->reason))
        return arena_printf(arena, "there is a gap of %s from %s (%s), so what happened then is not known.%s",
                            length.text, from, finding->reason, others);
    if (finding->reason)
        return arena_printf(arena,
                            "there is a gap of %s from %s, because scrapes failed (%s). The process was down or "
                            "stuck.%s",
                            length.text, from, finding->reason, others);
    return !finding->is_open
               ? arena_printf(arena, "there is a gap of %s from %s, in which no data came.%s", length.text, from,
                              others)
               : arena_printf(arena,
                              "no data came after %s, so there is a gap. The process has ended, or its data is late.%s",
                              from, others);
}

const char *finding_summary(const struct finding *finding, bool needs_date, struct arena *arena)
{
    const char *text =
        finding->event ? change_text(finding, needs_date, arena) : outage_text(finding, needs_date, arena);
    bool names_instance = finding->instance && *finding->instance && (finding->instance_count > 1 || !finding->event);

    if (names_instance)
        return arena_printf(arena, "In instance %s%s, %s", finding->instance,
                            phrase("of", *finding->service ? finding->service : NULL, arena), text);
    if (*finding->service)
        return arena_printf(arena, "In %s, %s", finding->service, text);
    return arena_printf(arena, "%c%s", toupper((unsigned char)*text), *text ? text + 1 : "");
}

static const char *option_text(const char *name, const char *value, struct arena *arena)
{
    return value && *value ? arena_printf(arena, " %s %s", name, text_shell_word(arena, value)) : "";
}

static const char *range_text(const char *prefix, struct time_range range, struct arena *arena)
{
    return arena_printf(arena, " --%sfrom %s --%sto %s", prefix, time_exact_label(range.from_ms).text, prefix,
                        time_exact_label(range.to_ms).text);
}

static const char *base_text(const struct report_request *request, struct arena *arena)
{
    const char *text = arena_printf(arena, "%s%s%s", range_text("base-", request->base.range, arena),
                                    option_text("--base-service", request->options->base_service, arena),
                                    option_text("--base-select", request->options->base_select, arena));

    for (size_t i = 0; i < request->base_files.count; i++)
        text = arena_printf(arena, "%s%s", text, option_text("--base", request->base_files.items[i], arena));
    return text;
}

static const char *filter_text(const struct finding *finding, const struct report_options *options, struct arena *arena)
{
    bool skips_idle = options->skip_idle || event_type_measures_waits(event_type_find(finding->event));

    return arena_printf(arena, "%s%s%s%s%s%s%s", option_text("--event", finding->event, arena),
                        option_text("--focus", options->focus, arena), option_text("--ignore", options->ignore, arena),
                        option_text("--hide", options->hide, arena), skips_idle ? " --skip-idle" : "",
                        options->skip_runtime ? " --skip-runtime" : "", options->short_names ? " --short-names" : "");
}

/* The groups show the instance that differs, or else the class, the peer or the file. */
static const char *group_key_of(const struct finding *finding)
{
    static const char *const keys[] = {ATTRIBUTE_CLASS, ATTRIBUTE_PEER, ATTRIBUTE_PATH};

    if (finding->instance && finding->instance_count > 1)
        return "instance";
    for (size_t i = 0; finding->event && i < COUNT_OF(keys); i++)
        if (attribute_of(finding, keys[i]))
            return keys[i];
    return NULL;
}

/* A timeline shows the base and the range in one chart, if the one is just before the other. Otherwise `diff` does. */
const char *finding_command(const struct finding *finding, const struct report_request *request, struct arena *arena)
{
    const struct report_options *options = request->options;
    struct time_range range = request->selection.range;
    bool has_own_base = report_options_name_base(options) || request->base_files.count;
    bool uses_diff = has_own_base && finding->base_has_samples && !finding->is_persistent;
    const char *text = arena_printf(arena, "stackwell %s%s%s%s", uses_diff ? "diff" : "timeline",
                                    option_text("--db", request->database, arena),
                                    option_text("--service", request->files.count ? NULL : finding->service, arena),
                                    option_text("--select", options->select, arena));

    if (finding->event)
        text = arena_printf(arena, "%s%s", text,
                            finding->kind == FINDING_METRIC ? option_text("--metric", finding->event, arena)
                                                            : filter_text(finding, options, arena));
    if (!has_own_base && (finding->has_base || !finding->event))
        range.from_ms = request->base.range.from_ms;
    text = arena_printf(arena, "%s%s%s%s%s", text,
                        uses_diff ? " --sort cum" : option_text("--function", finding->function, arena),
                        option_text("--group-by", group_key_of(finding), arena), range_text("", range, arena),
                        uses_diff ? base_text(request, arena) : "");
    if (request->decoding)
        text = arena_printf(arena, "%s%s", text, request->decoding);
    for (size_t i = 0; i < request->files.count; i++)
        text = arena_printf(arena, "%s %s", text, text_shell_word(arena, request->files.items[i]));
    return text;
}
