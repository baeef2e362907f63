/* query/presence.c: builds up from windows to runs, and then decides when each run begins and ends.
 *
 *     process   a series, together with those that sample labels have split off from it
 *     stretch   windows of one process that touch each other. Only its ends are kept, so steady data takes no memory
 *     run       stretches of one process that follow each other at its usual interval
 *
 * Within a run, each window stands for the time since the one before. Only a run's first and last windows need a
 * decision, because its process came at some time before the first, and went at some time after the last. */
#include "query/presence.h"

#include <stdlib.h>
#include <xxhash.h>

#include "core/processes.h"
#include "ingest/pipeline.h"
#include "query/observation.h"

/* A window is due this long after its interval has passed, because replies and pushes do not arrive on the dot. */
#define LATENESS_MS SECOND_MS
#define NO_DISTANCE TIME_MAX_MS

struct process {
    uint64_t key;
    uint64_t service;        /* It is a hash of the service's name. */
    uint32_t latest_stretch; /* During the reading, this is the index of its latest stretch plus 1. */
};

struct stretch {
    uint32_t process, run;
    int64_t start_ms;
    /* These are the ends of its first two windows and of its last two. With only one window, all four are equal. */
    int64_t first_ms, second_ms, penultimate_ms, last_ms;
};

struct run {
    uint64_t service;
    int64_t first_ms, last_ms;  /* Its first and last windows end at these times. */
    int64_t earlier_ms, due_ms; /* One more window before the first, or after the last, would have ended by then. */
    size_t first_stretch, stretch_count;
    int64_t cadence_ms; /* It is the mean distance between the ends of windows that do not touch, or 0. */
    struct time_range stands;
    const struct run *successor; /* It is the run that has replaced this one, or NULL. */
    bool has_predecessor;
};

/* Processes */

/* A JFR window runs only from its first event to its last, so a delta goes by the time that was observed. */
static struct time_range own_span(const struct presence *presence, const struct window *window)
{
    return presence->kind == KIND_GAUGE ? window_span(window)
                                        : (struct time_range){window->observed_start_ms, window->observed_end_ms};
}

/* Which process a window is from, and what time it covers. */
struct timing {
    uint64_t process;
    struct time_range span;
};

/* Returns the timing of each included window, or NULL if the arena fails. A window that a sample label has split off
 * gets the timing of the window that it was split from. */
static struct timing *find_timings(const struct presence *presence, const struct profile *part, const bool *is_included,
                                   struct arena *arena)
{
    struct timing *timings = arena_array(arena, part->windows.count, sizeof *timings);
    uint64_t *keys = arena_array(arena, part->series.count, sizeof *keys);
    const uint32_t *bases = processes_find_bases(part, is_included, arena);

    if (!timings || !keys || !bases)
        return NULL;
    for (size_t i = 0; i < part->series.count; i++)
        keys[i] = observation_labelled_key(part, &part->series.items[i]);
    for (size_t i = 0; i < part->windows.count; i++) {
        const struct window *base = &part->windows.items[bases[i]];
        if (is_included[i])
            timings[i] = (struct timing){keys[base->series], own_span(presence, base)};
    }
    return timings;
}

/* Stretches */

static void note_window_end(struct stretch *stretch, int64_t end_ms)
{
    bool is_alone = stretch->first_ms == stretch->last_ms;

    if (end_ms != stretch->first_ms) {
        int64_t second_ms = MAX(end_ms, stretch->first_ms);
        stretch->second_ms = is_alone ? second_ms : MIN(stretch->second_ms, second_ms);
        stretch->first_ms = MIN(end_ms, stretch->first_ms);
    }
    if (end_ms != stretch->last_ms) {
        int64_t penultimate_ms = MIN(end_ms, stretch->last_ms);
        stretch->penultimate_ms = is_alone ? penultimate_ms : MAX(stretch->penultimate_ms, penultimate_ms);
        stretch->last_ms = MAX(end_ms, stretch->last_ms);
    }
}

/* Makes `other` a part of `stretch`, and returns true, if the two are of one process and touch. */
static bool absorb(struct stretch *stretch, const struct stretch *other)
{
    const int64_t ends_ms[] = {other->first_ms, other->second_ms, other->penultimate_ms, other->last_ms};

    if (other->process != stretch->process || other->start_ms > stretch->last_ms || other->last_ms < stretch->start_ms)
        return false;
    stretch->start_ms = MIN(stretch->start_ms, other->start_ms);
    for (size_t i = 0; i < COUNT_OF(ends_ms); i++)
        note_window_end(stretch, ends_ms[i]);
    return true;
}

static void add_window(struct presence *presence, struct timing timing, struct bytes service)
{
    struct time_range span = timing.span;
    uint32_t id = table_intern(presence->arena, &presence->processes, &timing.process);

    if (id == NO_ID)
        return;
    struct process *process = &presence->processes.items[id];
    struct stretch added = {id, 0, span.from_ms, span.to_ms, span.to_ms, span.to_ms, span.to_ms};
    presence->longest_ms = MAX(presence->longest_ms, time_range_length_ms(span));
    if (process->latest_stretch && absorb(&presence->stretches.items[process->latest_stretch - 1], &added))
        return;
    process->service = XXH3_64bits(service.data, service.size);
    array_add(presence->arena, &presence->stretches, added);
    process->latest_stretch = (uint32_t)presence->stretches.count;
}

static bool add_part(struct consumer *consumer, const struct profile *part, struct error *err)
{
    struct presence *presence = (struct presence *)consumer;
    struct arena scratch = {0};
    const bool *is_included = profile_filter_windows(part, presence->filter, &scratch);
    const struct timing *timings = is_included ? find_timings(presence, part, is_included, &scratch) : NULL;

    for (size_t i = 0; timings && i < part->windows.count; i++)
        if (time_range_length_ms(timings[i].span))
            add_window(presence, timings[i], part->tree.strings.strings.items[profile_window_series(part, i)->service]);
    bool ok = arena_check(&scratch, err) && arena_check(presence->arena, err);
    arena_release(&scratch);
    return ok;
}

void presence_init(struct presence *presence, const struct series_filter *filter, enum kind kind, struct arena *arena)
{
    *presence = (struct presence){{add_part, READ_TOTALS}, filter, kind, arena};
}

static int compare_stretches(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;

    return a->process != b->process ? COMPARE(a->process, b->process) : COMPARE(a->start_ms, b->start_ms);
}

/* Windows can be read in any order, so some stretches turn out to touch only once they are sorted. */
static void sort_stretches(struct presence *presence)
{
    struct stretch *stretches = presence->stretches.items;
    size_t kept = 1;

    qsort(stretches, presence->stretches.count, sizeof *stretches, compare_stretches);
    for (size_t i = 1; i < presence->stretches.count; i++)
        if (!absorb(&stretches[kept - 1], &stretches[i]))
            stretches[kept++] = stretches[i];
    presence->stretches.count = kept;
}

/* Runs */

/* Returns the distance from the end of the last window before stretch `index` to the end of its first window. */
static int64_t distance_across_pause(const struct presence *presence, size_t index)
{
    const struct stretch *stretches = presence->stretches.items;

    if (index == 0 || index >= presence->stretches.count || stretches[index - 1].process != stretches[index].process)
        return NO_DISTANCE;
    return stretches[index].first_ms - stretches[index - 1].last_ms;
}

/* Returns the distance from the first window of a stretch to the next window of its process. */
static int64_t distance_after_first(const struct presence *presence, size_t index)
{
    const struct stretch *stretch = &presence->stretches.items[index];

    return stretch->second_ms > stretch->first_ms ? stretch->second_ms - stretch->first_ms
                                                  : distance_across_pause(presence, index + 1);
}

/* Returns the distance from the last window of a stretch to the previous window of its process. */
static int64_t distance_before_last(const struct presence *presence, size_t index)
{
    const struct stretch *stretch = &presence->stretches.items[index];

    return stretch->penultimate_ms < stretch->last_ms ? stretch->last_ms - stretch->penultimate_ms
                                                      : distance_across_pause(presence, index);
}

/* Whether the pause before a stretch is the usual one, as between two CPU profiles, and no window is missing. */
static bool follows_regular_pause(const struct presence *presence, size_t index)
{
    int64_t distance_ms = distance_across_pause(presence, index);

    return distance_ms <= LONGEST_PAUSE_MS &&
           2 * distance_ms < 3 * MIN(distance_before_last(presence, index - 1), distance_after_first(presence, index));
}

/* Makes a run of the stretches from `first` to `last`. */
static struct run make_run(struct presence *presence, size_t first, size_t last)
{
    const struct stretch *head = &presence->stretches.items[first], *tail = &presence->stretches.items[last];
    bool is_one_window = head->first_ms == tail->last_ms;
    int64_t first_length_ms = head->first_ms - head->start_ms;
    /* A first window's length may be a guess, so the distance to the second window counts too. */
    int64_t first_interval_ms = MAX(first_length_ms, is_one_window ? 0 : distance_after_first(presence, first));
    int64_t last_interval_ms = is_one_window ? first_length_ms : distance_before_last(presence, last);
    /* The windows of a recording are shorter than the time between its polls. */
    int64_t least_interval_ms = presence->kind == KIND_DELTA ? DEFAULT_INTERVAL_MS : 0;
    struct run run = {
        .service = presence->processes.items[head->process].service,
        .first_ms = head->first_ms,
        .last_ms = tail->last_ms,
        .earlier_ms = head->first_ms - MAX(first_interval_ms, least_interval_ms),
        .due_ms = tail->last_ms + MAX(last_interval_ms, least_interval_ms) + LATENESS_MS,
        .first_stretch = first,
        .stretch_count = last - first + 1,
        .stands = {head->start_ms, tail->last_ms},
    };

    for (size_t i = first + 1; i <= last; i++) {
        run.cadence_ms += distance_across_pause(presence, i);
        presence->longest_ms = MAX(presence->longest_ms, distance_across_pause(presence, i));
    }
    run.cadence_ms /= (int64_t)MAX(last - first, 1);
    return run;
}

static void find_runs(struct presence *presence)
{
    for (size_t i = 0, first = 0; i < presence->stretches.count; i++) {
        struct stretch *stretch = &presence->stretches.items[i];
        struct time_range span = {stretch->start_ms, stretch->last_ms};
        stretch->run = (uint32_t)presence->runs.count;
        coverage_add(&presence->observed, presence->arena, span);
        if (i > first)
            span.from_ms = stretch[-1].last_ms;
        coverage_add(&presence->data, presence->arena, span);
        if (!follows_regular_pause(presence, i + 1)) {
            array_add(presence->arena, &presence->runs, make_run(presence, first, i));
            first = i + 1;
        }
    }
    coverage_merge(&presence->observed);
    coverage_merge(&presence->data);
}

/* The beginnings and ends of runs */

/* The first windows of all runs, or their last windows. */
struct edges {
    struct edge {
        int64_t time_ms;
        int64_t interval_ms; /* It only breaks ties. */
        struct run *run;
    } * items;
    size_t count;
};

static int compare_edge_times(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;

    return a->time_ms != b->time_ms ? COMPARE(a->time_ms, b->time_ms) : COMPARE(a->interval_ms, b->interval_ms);
}

static int compare_edge_services(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;

    return a->run->service != b->run->service ? COMPARE(a->run->service, b->run->service) : compare_edge_times(a, b);
}

/* Pairs each run that ends with the first run of its service that begins soon enough afterwards to have replaced it. */
static void find_replacements(struct edges firsts, struct edges lasts)
{
    qsort(firsts.items, firsts.count, sizeof *firsts.items, compare_edge_services);
    qsort(lasts.items, lasts.count, sizeof *lasts.items, compare_edge_services);
    for (size_t i = 0, j = 0; i < lasts.count && j < firsts.count;) {
        struct run *old = lasts.items[i].run, *new = firsts.items[j].run;
        int order = COMPARE(old->service, new->service);
        bool is_late_enough = order ? order < 0 : new->first_ms > old->last_ms;
        bool is_soon_enough = order ? order > 0 : new->earlier_ms <= old->due_ms;
        /* Unless one was missing while the other was seen, they may be two processes that were seen once, in turn. */
        bool were_apart = new->earlier_ms >= old->first_ms || old->due_ms <= new->last_ms;
        if (is_late_enough && is_soon_enough && were_apart) {
            old->successor = new;
            new->has_predecessor = true;
        }
        i += is_late_enough;
        j += is_soon_enough || !is_late_enough;
    }
}

/* Returns how many of the edges, which are in order of time, are at or before `time_ms`. */
static size_t count_until(struct edges edges, int64_t time_ms)
{
    size_t low = 0, high = edges.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (edges.items[middle].time_ms <= time_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns the latest time, up to `time_ms`, at which any run had its last window. */
static int64_t latest_last_ms(struct edges lasts, int64_t time_ms)
{
    size_t count = count_until(lasts, time_ms);

    return count ? lasts.items[count - 1].time_ms : TIME_MIN_MS;
}

/* Whether some run goes on through `time_ms`, so that a process which existed then would have been seen. */
static bool was_collecting(struct edges firsts, struct edges lasts, int64_t time_ms)
{
    return count_until(firsts, time_ms) > count_until(lasts, time_ms);
}

/* A run hands over to its successor at the latest last window before the successor's first. That is one and the same
 * moment for all the processes of a service that is replaced at once, so it does not matter which is paired with which.
 * A run with no such partner goes on for as long as the data does, if it is not known to have been absent. */
static void settle_run(struct presence *presence, struct run *run, struct edges firsts, struct edges lasts)
{
    if (run->successor)
        run->stands.to_ms = latest_last_ms(lasts, run->successor->first_ms - 1);
    else if (!was_collecting(firsts, lasts, run->due_ms))
        run->stands.to_ms = latest_last_ms(lasts, run->due_ms);
    if (run->has_predecessor)
        run->stands.from_ms = latest_last_ms(lasts, run->first_ms - 1);
    else if (!was_collecting(firsts, lasts, run->earlier_ms))
        run->stands.from_ms = latest_last_ms(lasts, run->earlier_ms);
    run->stands.from_ms = MAX(run->stands.from_ms, coverage_after(&presence->data, run->stands.from_ms)->from_ms);
    presence->longest_ms =
        MAX(presence->longest_ms, MAX(run->first_ms - run->stands.from_ms, run->stands.to_ms - run->last_ms));
}

static void settle_runs(struct presence *presence)
{
    size_t count = presence->runs.count;
    struct edges firsts = {arena_array(presence->arena, count, sizeof(struct edge)), count};
    struct edges lasts = {arena_array(presence->arena, count, sizeof(struct edge)), count};
    int64_t latest_due_ms = TIME_MIN_MS;

    if (presence->arena->failure)
        return;
    for (size_t i = 0; i < count; i++) {
        struct run *run = &presence->runs.items[i];
        firsts.items[i] = (struct edge){run->first_ms, run->first_ms - run->earlier_ms, run};
        lasts.items[i] = (struct edge){run->last_ms, run->due_ms - run->last_ms, run};
        latest_due_ms = MAX(latest_due_ms, run->due_ms);
    }
    find_replacements(firsts, lasts);
    qsort(firsts.items, count, sizeof *firsts.items, compare_edge_times);
    qsort(lasts.items, count, sizeof *lasts.items, compare_edge_times);
    for (size_t i = 0; i < count; i++)
        settle_run(presence, &presence->runs.items[i], firsts, lasts);
    if (presence->kind == KIND_GAUGE)
        presence->awaited = (struct time_range){lasts.items[count - 1].time_ms, latest_due_ms};
}

bool presence_finish(struct presence *presence, struct error *err)
{
    if (presence->stretches.count) {
        sort_stretches(presence);
        find_runs(presence);
        settle_runs(presence);
    }
    return arena_check(presence->arena, err);
}

/* Placing windows */

/* This is for bsearch(). Of the key, only `process` and `last_ms` are set. It matches the stretch of that process in
 * which a window ends at that time. */
static int compare_with_stretch(const void *key, const void *item)
{
    const struct stretch *wanted = key, *stretch = item;

    if (wanted->process != stretch->process)
        return COMPARE(wanted->process, stretch->process);
    return (wanted->last_ms > stretch->last_ms) - (wanted->last_ms < stretch->first_ms);
}

static struct placement place(const struct presence *presence, struct timing timing)
{
    struct time_range own = timing.span;
    struct stretch wanted = {.process = table_find(&presence->processes, &timing.process), .last_ms = own.to_ms};
    const struct stretch *stretch = wanted.process != NO_ID && time_range_length_ms(own)
                                        ? bsearch(&wanted, presence->stretches.items, presence->stretches.count,
                                                  sizeof wanted, compare_with_stretch)
                                        : NULL;

    if (!stretch)
        return (struct placement){0};
    const struct run *run = &presence->runs.items[stretch->run];
    struct placement placement = {own, own, .run = stretch->run, .cadence_ms = run->cadence_ms};
    if (own.from_ms == stretch->start_ms && stretch->first_ms > run->first_ms)
        placement.filled.from_ms = stretch[-1].last_ms;
    placement.stands = (struct time_range){own.to_ms == run->first_ms ? run->stands.from_ms : placement.filled.from_ms,
                                           own.to_ms == run->last_ms ? run->stands.to_ms : own.to_ms};
    return placement;
}

struct placement *presence_place(const struct presence *presence, const struct profile *part, const bool *is_included,
                                 struct arena *arena)
{
    struct placement *placements = arena_array(arena, part->windows.count, sizeof *placements);
    const struct timing *timings = find_timings(presence, part, is_included, arena);

    if (!placements || !timings)
        return NULL;
    for (size_t i = 0; i < part->windows.count; i++)
        if (is_included[i])
            placements[i] = place(presence, timings[i]);
    return placements;
}

struct time_range presence_range(const struct presence *presence, struct time_range range)
{
    struct time_range awaited = presence->awaited;
    bool is_awaited = range.from_ms >= awaited.from_ms && time_range_length_ms(time_range_overlap(range, awaited));

    return is_awaited ? (struct time_range){awaited.from_ms - 1, awaited.from_ms} : range;
}

/* Snapshots that are imported or pushed one by one stand for the usual interval, even if they are further apart. Their
 * pauses count only in a range that has nothing else, or the first snapshot would have less weight than the others. */
const struct coverage *presence_data(const struct presence *presence, struct time_range range)
{
    const struct time_range *span = coverage_after(&presence->observed, range.from_ms);
    bool was_observed = span != coverage_end(&presence->observed) && span->from_ms < range.to_ms;

    return presence->kind == KIND_GAUGE && was_observed ? &presence->observed : &presence->data;
}

int64_t presence_weight_ms(const struct presence *presence, struct time_range stands, struct time_range range)
{
    range = presence_range(presence, range);
    return coverage_within_ms(presence_data(presence, range), time_range_overlap(stands, range));
}

int64_t presence_run_weight_ms(const struct presence *presence, uint32_t run, struct time_range range,
                               int64_t *observed_ms)
{
    const struct stretch *low = &presence->stretches.items[presence->runs.items[run].first_stretch];
    const struct stretch *end = low + presence->runs.items[run].stretch_count;

    for (const struct stretch *high = end; low != high;) {
        const struct stretch *middle = low + (high - low) / 2;
        if (middle->last_ms > range.from_ms)
            high = middle;
        else
            low = middle + 1;
    }
    for (*observed_ms = 0; low != end && low->start_ms < range.to_ms; low++)
        *observed_ms +=
            time_range_length_ms(time_range_overlap((struct time_range){low->start_ms, low->last_ms}, range));
    return presence_weight_ms(presence, presence->runs.items[run].stands, range);
}
