/* query/explain/outages.c: has two kinds of evidence. The daemon records a gap when a scrape fails or a counter starts
 * again. Nobody records that a JVM has restarted or that a sender has stopped, so those are read from the holes in the
 * times at which each instance was observed. */
#include "query/explain/outages.h"

#include <math.h>
#include <stdlib.h>

/* At most this many of the latest gaps are looked at. */
#define MAX_GAPS 1000
/* A hole counts if it is this many times as long as the usual pause between its instance's profiles. */
#define HOLE_FACTOR 3
/* A shorter hole than this is a restart if it is in a JVM's recording, and otherwise nothing. */
#define LEAST_SILENCE_MS (45 * SECOND_MS)
/* An instance that was observed for less than this is a profile or two that somebody has imported. */
#define LEAST_OBSERVED_MS (30 * SECOND_MS)
/* The chunks of one JVM follow each other within a millisecond, and no JVM starts in less than this. */
#define LEAST_RESTART_MS 100
/* Holes that are shorter than this on average are restarts, and not pauses between profiles. */
#define LEAST_PAUSE_MS (10 * SECOND_MS)

/* A gap is ranked by its own length. A start or a restart has none, and counts for the range, up to this length. */
#define RESTART_MS (10 * MINUTE_MS)
/* Each kind of outage is ranked like this many cores. */
#define GAP_CORES 0.5
#define RESTART_CORES 0.1
#define LOSS_CORES 0.02
#define STARTED_CORES 0.01

/* These leave a hole in the data, but are no fault of the service. */
static const char *losses[] = {GAP_NOT_RUNNING, GAP_MISSED_CHUNK, GAP_UNFINISHED_CHUNK,
                               GAP_UNREADABLE,  GAP_BAD_INPUT,    GAP_TOO_LARGE};
/* These lose no samples. */
static const char *harmless[] = {GAP_UNDEFINED_REFERENCE, GAP_NOT_FORWARDED, GAP_DISCOVERY};

static struct time_range range_of(const struct inquiry *inquiry)
{
    return inquiry->source.selections[SIDE_NOW].range;
}

/* What began before this time is the usual state of things, and no news. */
static int64_t before_range_ms(const struct inquiry *inquiry)
{
    return range_of(inquiry).from_ms - MAX(time_range_length_ms(range_of(inquiry)), MINUTE_MS);
}

static bool takes_part_of(struct time_range hole, struct time_range range)
{
    return 2 * time_range_length_ms(time_range_overlap(hole, range)) >=
           MIN(LEAST_SILENCE_MS, time_range_length_ms(range));
}

static bool times_touch(struct time_range a, struct time_range b)
{
    return !time_range_is_inverted(time_range_overlap(a, b));
}

static double cores_of(const struct finding *finding)
{
    if (finding->kind != FINDING_GAP)
        return finding->kind == FINDING_RESTART ? RESTART_CORES : STARTED_CORES;
    if (finding->reason)
        return gap_is_failed_scrape(finding->reason) ? GAP_CORES : LOSS_CORES;
    /* One instance of many may just have been scaled away. */
    return GAP_CORES / (double)finding->instance_count;
}

static void add_outage(struct inquiry *inquiry, const struct survey *survey, struct finding finding)
{
    struct time_range range = range_of(inquiry);
    int64_t counted_ms = finding.kind == FINDING_GAP ? time_range_length_ms(time_range_overlap(finding.time, range))
                                                     : MIN(time_range_length_ms(range), RESTART_MS);
    uint64_t key = string_table_find(&survey->names, bytes_of(finding.service));
    uint32_t service = table_find(&survey->services, &key);

    finding.instance_count = service == NO_ID ? 1 : survey->services.items[service].instances.count;
    finding.affected_count = 1;
    finding.occurrences = MAX(finding.occurrences, 1);
    finding.latest_ms = finding.time.to_ms;
    finding.weight = cores_of(&finding) * (double)counted_ms / SECOND_MS;
    array_add(inquiry->arena, &inquiry->findings, finding);
}

static int compare_kinds(const struct finding *a, const struct finding *b)
{
    int order = strcmp(a->service, b->service);

    return order ? order : COMPARE(a->kind, b->kind);
}

static int compare_outages(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    int order = compare_kinds(a, b);

    order = order ? order : strcmp(a->instance, b->instance);
    return order ? order : COMPARE(a->time.from_ms, b->time.from_ms);
}

/* Merges the findings from `first` on into one of each kind for each service. That has the time of the earliest. */
static void merge_outages(struct inquiry *inquiry, size_t first)
{
    struct finding *all = inquiry->findings.items;
    size_t count = inquiry->findings.count, kept = first;

    if (count == first)
        return;
    qsort(all + first, count - first, sizeof *all, compare_outages);
    for (size_t i = first, end; i < count; i = end) {
        struct finding earliest = all[i], sum = all[i];
        for (end = i + 1; end < count && compare_kinds(&all[end], &sum) == 0; end++) {
            earliest = all[end].time.from_ms < earliest.time.from_ms ? all[end] : earliest;
            sum.affected_count += strcmp(all[end].instance, all[end - 1].instance) != 0;
            sum.occurrences += all[end].occurrences;
            sum.latest_ms = MAX(sum.latest_ms, all[end].latest_ms);
            sum.weight = fmax(sum.weight, all[end].weight);
        }
        earliest.affected_count = MIN(sum.affected_count, sum.instance_count);
        earliest.occurrences = sum.occurrences;
        earliest.latest_ms = sum.latest_ms;
        /* A process that keeps restarting is in more trouble than many that each restart once. */
        earliest.weight =
            sum.weight * (sum.kind == FINDING_RESTART ? (double)sum.occurrences / (double)sum.affected_count : 1);
        all[kept++] = earliest;
    }
    inquiry->findings.count = kept;
}

static struct time_range time_of_gap(const struct gap *gap)
{
    return (struct time_range){gap->start_ms, gap->end_ms};
}

static bool gap_concerns(const struct gap *gap, const char *service, const char *instance)
{
    return (!*gap->service || strcmp(gap->service, service) == 0) &&
           (!*gap->instance || strcmp(gap->instance, instance) == 0);
}

static bool is_harmless(const struct gap *gap)
{
    return string_list_has((struct string_list){harmless, COUNT_OF(harmless)}, gap->reason);
}

/* A gap starts at the last scrape that succeeded, so its first seconds may have been healthy. */
static void judge_gap(struct inquiry *inquiry, const struct survey *survey, const struct gap *gap)
{
    struct time_range range = range_of(inquiry), time = time_of_gap(gap);
    struct finding finding = {FINDING_GAP, gap->service, gap->instance, .time = time, .reason = gap->reason};
    int64_t inside_ms = time_range_length_ms(time_range_overlap(time, range));
    bool is_failure =
        gap_is_failed_scrape(gap->reason) ||
        (string_list_has((struct string_list){losses, COUNT_OF(losses)}, gap->reason) && takes_part_of(time, range));

    if (strcmp(gap->reason, GAP_RESTART) == 0) {
        finding.kind = FINDING_RESTART;
        finding.occurrences = (size_t)MAX(gap->count, 1);
        if (gap->end_ms <= range.to_ms || 2 * inside_ms >= time_range_length_ms(range))
            add_outage(inquiry, survey, finding);
    } else if (is_failure && gap->start_ms > before_range_ms(inquiry) &&
               (gap->end_ms <= range.to_ms ||
                2 * inside_ms >= MIN(time_range_length_ms(range), time_range_length_ms(time)))) {
        add_outage(inquiry, survey, finding);
    } else if (!is_harmless(gap)) {
        inquiry_add_blind_spot(inquiry, gap->service,
                               arena_printf(inquiry->arena,
                                            "Some data is missing or incomplete, with the reason \"%s\". "
                                            "`stackwell targets` says more.",
                                            gap->reason));
    }
}

static bool is_explained_by_gap(gap_array gaps, const char *service, const char *instance, struct time_range time)
{
    for (size_t i = 0; i < gaps.count; i++)
        if (gap_concerns(&gaps.items[i], service, instance) && !is_harmless(&gaps.items[i]) &&
            times_touch(time_of_gap(&gaps.items[i]), time))
            return true;
    return false;
}

/* Returns how long a hole must be to be unusual. Many holes mean that the instance is profiled at intervals. */
static int64_t least_hole_ms(const struct coverage *coverage, int64_t least_ms)
{
    const struct time_range *spans = coverage->spans.items;
    int64_t sum_ms = 0, longest_ms = 0, count = (int64_t)coverage->spans.count - 1;

    for (int64_t i = 0; i < count; i++) {
        sum_ms += spans[i + 1].from_ms - spans[i].to_ms;
        longest_ms = MAX(longest_ms, spans[i + 1].from_ms - spans[i].to_ms);
    }
    return count > 1 && sum_ms / count >= LEAST_PAUSE_MS
               ? MAX(least_ms, HOLE_FACTOR * (sum_ms - longest_ms) / (count - 1))
               : least_ms;
}

/* A restart belongs to the range in which it ended. A silence must take a good part of the range. */
static bool is_news(const struct inquiry *inquiry, const struct finding *hole)
{
    struct time_range range = range_of(inquiry);

    if (hole->time.from_ms <= before_range_ms(inquiry))
        return false;
    if (hole->kind == FINDING_RESTART)
        return hole->time.to_ms > range.from_ms && hole->time.to_ms <= range.to_ms;
    return takes_part_of(hole->time, range);
}

static void search_holes(struct inquiry *inquiry, const struct survey *survey, struct finding finding,
                         const struct coverage *coverage, bool is_recording, gap_array gaps)
{
    const struct time_range *spans = coverage->spans.items;
    int64_t least_ms = least_hole_ms(coverage, is_recording ? LEAST_RESTART_MS : LEAST_SILENCE_MS), observed_ms = 0;

    for (size_t i = 0; i < coverage->spans.count; i++) {
        bool is_last = i + 1 == coverage->spans.count;
        /* After its last data, an instance is missing only for as long as others go on. */
        finding.time = (struct time_range){spans[i].to_ms, is_last ? survey->extent.to_ms : spans[i + 1].from_ms};

        bool is_short = time_range_length_ms(finding.time) < LEAST_SILENCE_MS;
        finding.kind = is_short ? FINDING_RESTART : FINDING_GAP;
        finding.is_open = is_last;
        observed_ms += time_range_length_ms(spans[i]);
        if (time_range_length_ms(finding.time) >= least_ms && !(is_last && is_short) &&
            (is_recording || observed_ms >= LEAST_OBSERVED_MS) && is_news(inquiry, &finding) &&
            !is_explained_by_gap(gaps, finding.service, finding.instance, finding.time))
            add_outage(inquiry, survey, finding);
    }
}

static void search_instance(struct inquiry *inquiry, const struct survey *survey,
                            const struct surveyed_instance *instance, gap_array gaps)
{
    bool is_recording = instance->recorded.spans.count;
    const struct coverage *coverage = is_recording ? &instance->recorded : &instance->observed;
    struct finding finding = {FINDING_STARTED, survey->services.items[instance->service].name, instance->name};
    struct time_range range = range_of(inquiry);

    if (!coverage->spans.count)
        return;
    /* Where all the data begins, every instance is new. */
    finding.time.from_ms = finding.time.to_ms = coverage->spans.items->from_ms;
    if (finding.time.from_ms > MAX(range.from_ms, survey->extent.from_ms + LEAST_SILENCE_MS) &&
        finding.time.from_ms <= range.to_ms)
        add_outage(inquiry, survey, finding);
    search_holes(inquiry, survey, finding, coverage, is_recording, gaps);
}

bool search_outages(struct inquiry *inquiry, const struct survey *survey, struct error *err)
{
    struct selection selection = inquiry->source.selections[SIDE_NOW];
    struct scope scope = scope_of_everything(&selection);
    size_t first = inquiry->findings.count;
    gap_array gaps;

    if (!dataset_gaps(inquiry->source.datasets[SIDE_NOW], &scope, MAX_GAPS, &gaps, err))
        return false;
    for (size_t i = gaps.count; i-- > 0;)
        judge_gap(inquiry, survey, &gaps.items[i]);
    for (size_t i = 0; i < survey->instances.count; i++)
        search_instance(inquiry, survey, &survey->instances.items[i], gaps);
    merge_outages(inquiry, first);
    return true;
}
