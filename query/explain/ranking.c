/* query/explain/ranking.c: one incident shows in many events. A function that allocates also uses CPU time and makes
 * the collector run, and a process that is throttled waits for everything. A few rules say which of two findings in one
 * service, at one time, is the effect of the other. */
#include "query/explain/ranking.h"

#include <math.h>
#include <stdlib.h>

#include "core/metrics.h"
#include "query/runtime_frames.h"

/* A finding is shown with at most this many of its effects. */
#define MAX_EFFECTS 3
/* A function that has added this share of its event can cause throttling, GC pauses or waits. */
#define HOG_SHARE 0.3
/* If it has added half a core, it is taken for the cause of any wait that begins with it or later. */
#define HOG_NS_PER_SECOND 0.5e9
/* A JVM has compiled its busy functions after this long. */
#define WARM_UP_MS (2 * MINUTE_MS)
/* A new function with this share is more than code that is no longer inlined. */
#define NEW_CODE_SHARE 0.1

static bool is_wait(const struct finding *finding)
{
    const struct event_type *type = finding->event ? event_type_find(finding->event) : NULL;

    return type && type->shows_waiting;
}

static bool is_cpu_hog(const struct finding *finding)
{
    return finding_is_of(finding, EVENT_CPU) && !finding->is_in_runtime && finding_added_share(finding) >= HOG_SHARE;
}

static bool are_same_name(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static bool are_same_code(const struct finding *a, const struct finding *b)
{
    return are_same_name(a->function, b->function) || are_same_name(a->function, b->callee) ||
           are_same_name(a->callee, b->function) || are_same_name(a->callee, b->callee) ||
           (!are_same_name(a->event, b->event) && is_wait(a) == is_wait(b) &&
            (are_same_name(a->function, b->caller) || are_same_name(a->caller, b->function)));
}

/* A new process loads and compiles its code. In contrast, what a deploy has changed lasts, and is the program's. */
static bool is_start_up(const struct finding *finding)
{
    return finding->kind != FINDING_FUNCTION || finding->has_ended || !finding->function ||
           !function_is_of_program(finding->function);
}

/* A JVM runs some functions slowly until it has compiled them. Only a pprof target's restart has a recorded reason. */
static bool is_past_warm_up(const struct finding *finding, const struct finding *start)
{
    return start->reason || (finding->usual == 0 && finding->share >= NEW_CODE_SHARE) ||
           time_range_length_ms(finding->time) >= WARM_UP_MS;
}

static bool is_start(const struct finding *finding)
{
    return finding->kind == FINDING_RESTART || finding->kind == FINDING_STARTED;
}

/* The findings have been sorted, with the heaviest first. */
static bool is_lighter(const struct finding *effect, const struct finding *cause)
{
    return effect > cause;
}

/* One of the two is a start or a gap. */
static bool is_effect_with_outage(const struct finding *effect, const struct finding *cause)
{
    if (cause->kind == FINDING_STARTED && effect->is_open) /* The one instance has replaced the other. */
        return true;
    if (is_start(cause))
        return effect->event && is_start_up(effect) && effect->time.from_ms >= cause->time.from_ms - WINDOW_GROUP_MS;
    if (is_start(effect)) {
        bool is_deploy = !is_start_up(cause) && (is_lighter(effect, cause) || is_past_warm_up(cause, effect));
        bool has_run_out_of_memory = cause->is_level && cause->time.from_ms < effect->time.from_ms - WINDOW_GROUP_MS;
        return is_deploy || has_run_out_of_memory || (cause->kind == FINDING_GAP && !cause->is_open);
    }
    if (cause->kind == FINDING_GAP)
        return effect->kind == FINDING_EVERYTHING || (is_wait(effect) && is_lighter(effect, cause));
    return finding_is_of(cause, METRIC_GC_PAUSE);
}

static bool is_metric_effect(const struct finding *effect, const struct finding *cause)
{
    if (finding_is_of(effect, METRIC_CPU_THROTTLED))
        return is_cpu_hog(cause);
    if (finding_is_of(effect, METRIC_PROCESS_CPU))
        return finding_is_of(cause, EVENT_CPU "," METRIC_GC_PAUSE "," METRIC_CPU_THROTTLED) ||
               (finding_is_of(cause, EVENT_ALLOC) && is_lighter(effect, cause));
    if (finding_is_of(effect, METRIC_GC_PAUSE)) /* Many short pauses are what steady allocation costs. */
        return is_lighter(effect, cause) ||
               (finding_is_of(cause, EVENT_ALLOC) && finding_added_share(cause) >= HOG_SHARE &&
                time_range_length_ms(effect->longest_pause) < SECOND_MS &&
                2 * time_range_length_ms(cause->time) >= time_range_length_ms(effect->time));
    return finding_is_of(cause, EVENT_HEAP "," EVENT_OLD_OBJECTS) || is_lighter(effect, cause);
}

/* Even a small hog uses up the room for bursts of load. The waits then come and go while it lasts. */
static bool is_queued_behind(const struct finding *wait, const struct finding *hog)
{
    if (hog->found - hog->usual >= HOG_NS_PER_SECOND)
        return wait->time.from_ms >= hog->time.from_ms;
    return wait->time.from_ms > hog->time.from_ms && wait->has_ended && wait->time.to_ms <= hog->time.to_ms;
}

static bool is_event_effect(const struct finding *effect, const struct finding *cause)
{
    if (are_same_code(effect, cause))
        return is_lighter(effect, cause);
    if (effect->kind == FINDING_EVERYTHING)
        return effect->found < effect->usual || finding_is_of(cause, METRIC_CPU_THROTTLED) ||
               (is_lighter(effect, cause) &&
                (cause->kind == FINDING_EVERYTHING || finding_is_of(cause, METRIC_GC_PAUSE)));
    if (is_wait(effect) && is_cpu_hog(cause))
        return is_queued_behind(effect, cause);
    if (is_wait(effect) &&
        (finding_is_of(cause, METRIC_CPU_THROTTLED "," METRIC_GC_PAUSE) || cause->kind == FINDING_EVERYTHING))
        return finding_is_of(cause, METRIC_CPU_THROTTLED) || is_lighter(effect, cause);
    if (effect->is_in_runtime && finding_is_of(effect, EVENT_CPU)) /* That is usually the garbage collector. */
        return finding_is_of(cause, EVENT_ALLOC "," EVENT_HEAP) && !cause->is_in_runtime;
    return effect->is_in_runtime && is_lighter(effect, cause);
}

static bool is_effect_of(const struct finding *effect, const struct finding *cause)
{
    int64_t slack_ms = is_start(cause) || is_start(effect) ? MINUTE_MS : WINDOW_GROUP_MS;

    if (strcmp(effect->service, cause->service) != 0 ||
        time_range_is_inverted(time_range_overlap(time_range_widened(effect->time, slack_ms), cause->time)))
        return false;
    if (!effect->event || !cause->event)
        return is_effect_with_outage(effect, cause);
    return effect->kind == FINDING_METRIC ? is_metric_effect(effect, cause) : is_event_effect(effect, cause);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    const char *const first[] = {a->service, a->event, a->function}, *const second[] = {b->service, b->event,
                                                                                        b->function};
    int order = a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->kind, b->kind);

    for (size_t i = 0; !order && i < COUNT_OF(first); i++)
        order = strcmp(first[i] ? first[i] : "", second[i] ? second[i] : "");
    return order;
}

static const struct finding *root_of(const struct finding *finding)
{
    while (finding->cause)
        finding = finding->cause;
    return finding;
}

size_t findings_rank(struct inquiry *inquiry, size_t limit)
{
    struct finding *all = inquiry->findings.items;
    size_t count = inquiry->findings.count, kept = 0, group_count = 0;
    struct finding *ranked = arena_array(inquiry->arena, count, sizeof *ranked);
    bool *is_listed = arena_array(inquiry->arena, count, sizeof *is_listed);

    if (!count || !ranked || !is_listed)
        return 0;
    qsort(all, count, sizeof *all, compare_findings);
    for (struct finding *effect = all; effect < all + count; effect++)
        for (const struct finding *cause = all; cause < all + count && !effect->cause; cause++)
            if (root_of(cause) != effect && is_effect_of(effect, cause))
                effect->cause = cause;

    /* A group takes the place of its heaviest member. */
    for (size_t i = 0; i < count; i++) {
        const struct finding *root = root_of(&all[i]), *head = &ranked[kept];
        if (is_listed[root - all])
            continue;
        is_listed[root - all] = true;
        if (++group_count > limit && limit)
            continue;
        ranked[kept++] = *root;
        for (size_t other = 0, effects = 0; other < count && effects < MAX_EFFECTS; other++) {
            if (&all[other] == root || root_of(&all[other]) != root)
                continue;
            ranked[kept] = all[other];
            ranked[kept++].cause = head;
            effects++;
        }
    }
    memcpy(all, ranked, kept * sizeof *all);
    for (size_t i = 0; i < kept; i++)
        all[i].cause = all[i].cause ? all + (all[i].cause - ranked) : NULL;
    inquiry->findings.count = kept;
    return limit && group_count > limit ? group_count - limit : 0;
}
