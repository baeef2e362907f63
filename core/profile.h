/* core/profile.h: the one model of profile data. Decoders produce it, the store writes and reads it, and reports and
 * exporters consume it. It has three levels:
 *
 *     series   what was measured, and where    the CPU time of instance a1 of the service "api"
 *     window   a span of time in one series    from 03:10:00 to 03:10:10
 *     sample   one stack in one window         main > parse > read, seen 12 times, for 120 ms
 *
 * Each level is a flat array. A sample refers to its window, and a window to its series, by index. Stacks are node ids
 * in the profile's call tree, and all text is ids in that tree's string table, so an id means nothing in another
 * profile.
 *
 * The arena that profile_init() was given owns all of a profile. One thread at a time may change a profile. A function
 * here that has no `err` leaves a failed allocation for the caller to find with arena_check(). */
#pragma once

#include "core/call_tree.h"
#include "core/events.h"
#include "core/labels.h"
#include "core/times.h"

/* The most sample labels, and the most extra JFR events, that one target or one import can ask for. */
#define SAMPLE_LABELS_MAX_COUNT 8
#define EXTRA_EVENTS_MAX_COUNT 32

/* A JFR window is one second long. Whatever would be too slow or too noisy for each second, such as forwarding and
 * statistics, goes by groups of windows: those that end in the same aligned span of this length. */
#define WINDOW_GROUP_MS (10 * SECOND_MS)

/* No window was observed for longer than this after its end. */
#define OBSERVED_PAST_END_MS HOUR_MS

/* The whole struct is the key of a table, so it must have no padding. That is why `has_counts` is not a bool. */
struct series {
    uint32_t service, instance, labels; /* The string ids of its origin. */
    uint32_t event, unit; /* The string ids of the event's name, and of the unit of the samples' values. */
    uint16_t kind;        /* An enum kind, which says how the values relate to time. */
    uint16_t has_counts;  /* False if the producer gave only values. */
};

/* A span of time in one series. Times are Unix milliseconds. */
struct window {
    uint32_t series;
    bool idle; /* The window records only that the source was observed: no event happened in it. */
    int64_t start_ms, end_ms;
    /* The time for which the source was observed. It can be wider than the window, because a JFR window runs only from
     * its first event to its last. */
    int64_t observed_start_ms, observed_end_ms;
    int64_t period_ns; /* The time that one sample stands for, or 0. */
    /* A thinned window stands for up to an hour of windows, and its rare stacks are cut short. Its source was not
     * observed for `paused_ms` of its observed time, which is the sum of the pauses between those windows. */
    bool is_thinned;
    uint32_t paused_ms;
};

/* The sum of all the events in one window that have the same stack, thread and attributes. */
struct sample {
    uint32_t window;
    uint32_t thread;     /* The string id of the thread's name, or 0 if the data is not split by thread. */
    uint32_t attributes; /* The string id of its set of attributes (core/attributes.h), or 0 if it has none. */
    uint32_t node;       /* The stack, as a node of the call tree. */
    int64_t count;       /* How many events there were, such as timer ticks or allocated objects. */
    int64_t value;       /* How much they measured together, in the unit of the series. */
};

typedef ARRAY(struct sample) sample_array;

/* The value and the count of any number of samples, added up. */
struct amount {
    int64_t value, count;
};

/* The same for a gauge's samples, each multiplied by the time that it stands for. */
struct wide_amount {
    int128_t value, count;
};

struct function_sums {
    struct amount self;       /* The samples in which the function is the leaf. */
    struct amount cumulative; /* The samples that have the function anywhere in their stack, each counted once. */
};

/* The sums of one function that the stacks of the profile's samples do not show. They cover the whole class of
 * `window`: all the windows with its event, kind, unit and period. For a gauge, each snapshot is multiplied by its
 * length, which is in seconds if it is thinned, and otherwise in milliseconds. */
struct function_total {
    uint32_t window;
    uint32_t name; /* The string id of the function's name. */
    struct function_sums sums;
};

/* Records which event a sample type of a pprof file became, so that a user can select it by its pprof name. */
struct column {
    uint32_t name, event; /* The string ids of the sample type, such as "alloc_objects", and of the event. */
    bool is_count;        /* The column became the samples' counts, and not their values. */
};

/* How much of the stored data a reader decodes. Less is faster. */
enum read_depth {
    READ_SAMPLES,   /* Everything is read: each sample, with its stack. */
    READ_FUNCTIONS, /* This is READ_TOTALS plus `function_totals` where those are stored, and READ_SAMPLES elsewhere. */
    READ_OVERVIEW,  /* This is READ_FUNCTIONS plus `overview` where that is stored, and READ_SAMPLES elsewhere. */
    READ_TOTALS,    /* Each window gets one sample, with node 0, that holds its total. */
    READ_FRAMES,    /* Only the frames of the call tree are read, with no windows and no nodes. */
};

struct profile {
    struct arena *arena;
    struct call_tree tree;
    struct origin origin; /* profile_series() gives this origin to a new series. Its strings are borrowed. */
    TABLE(struct series) series;
    ARRAY(struct window) windows;
    sample_array samples;
    /* READ_FUNCTIONS fills this in, in place of stacks. So does thinned data, for the parts of stacks that it has lost.
     */
    ARRAY(struct function_total) function_totals;
    /* READ_OVERVIEW fills this in, in place of stacks. Each sample is a sum over the class of its window, as a function
     * total is. Frames have only names, and light stacks end in FRAME_OTHER (core/graft.h). */
    sample_array overview;
    enum read_depth depth; /* A reader has read this much. */
    ARRAY(struct column) columns;
    uint32_t default_event; /* The string id of the event that the file asks to have shown, or 0. */
};

/* Makes an empty profile in `arena`. Borrows the strings of `origin`. A NULL origin has empty names and no labels. */
bool profile_init(struct profile *profile, struct arena *arena, const struct origin *origin, struct error *err);
/* Describes a series of the profile's origin, with counts. The caller may adjust it, and adds it with
 * profile_intern_series(). */
struct series profile_series(struct profile *profile, const char *event, const char *unit, enum kind kind);
/* Returns the index of `series`, which it adds if it is new. Returns NO_ID if the arena fails. */
uint32_t profile_intern_series(struct profile *profile, const struct series *series);
/* Does the same in `into` for a series whose string ids are those of `from`. */
uint32_t profile_copy_series(struct profile *into, const struct profile *from, struct series series);
/* Appends a window, and returns its index. Returns NO_ID if the arena fails or the window's series is NO_ID. */
uint32_t profile_add_window(struct profile *profile, const struct window *window);

/* Appends a window of a metric, with its value. */
void profile_add_metric(struct profile *profile, const struct window *window, int64_t value);
/* Sorts the windows by series, and then by time. The samples are left unsorted. */
void profile_sort_windows(struct profile *profile);

/* Orders by window, then by thread, by attributes and by node. */
static inline int sample_compare(const struct sample *a, const struct sample *b)
{
    if (a->window != b->window)
        return COMPARE(a->window, b->window);
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    return a->attributes != b->attributes ? COMPARE(a->attributes, b->attributes) : COMPARE(a->node, b->node);
}

/* Returns a sample of the tree that `copy` reads, with the ids of the tree that it writes. Its window stays. */
static inline struct sample sample_translate(struct tree_copy *copy, struct sample sample)
{
    sample.thread = tree_copy_string(copy, sample.thread);
    sample.attributes = tree_copy_string(copy, sample.attributes);
    sample.node = tree_copy_node(copy, sample.node);
    return sample;
}

/* Sorts in the order of sample_compare(). */
void samples_sort(struct sample *samples, size_t count);
/* Returns the positive number by which every count is multiplied to give its value, or 0 if there is no such number. */
int64_t samples_common_factor(const struct sample *samples, size_t count);
/* Makes the profile "normalized": its samples are sorted, no two are equal by sample_compare(), and none is
 * zero. Fails if the arena has failed, or if the total of a window does not fit in 63 bits. */
bool profile_normalize(struct profile *profile, struct error *err);
/* Removes each window i for which `drop[i]` is true, with its samples. The other windows keep their order, but are
 * renumbered. */
void profile_drop_windows(struct profile *profile, const bool *drop);
/* Removes the windows of one kind, in the same way. */
void profile_drop_kind(struct profile *profile, enum kind kind);
/* Moves a window to `series`, which it adds if it is new. The old series stays in the table. */
void profile_move_window(struct profile *profile, size_t window, const struct series *series);
/* Moves a window to the series that is like its own, but of this kind. */
void profile_set_kind(struct profile *profile, size_t window, enum kind kind);
/* Appends the windows of `from`, with their series but without their samples. `copy` must translate the tree of `from`
 * into that of `into`. */
void profile_copy_windows(struct profile *into, const struct profile *from, struct tree_copy *copy);
/* Appends the windows and the samples of `from`. Windows stay separate, even if they cover the same time. */
bool profile_merge(struct profile *into, const struct profile *from, struct error *err);

/* The sums saturate, and never overflow. */
static inline void amount_add(struct amount *sum, struct amount added)
{
    sum->value = add_saturating(sum->value, added.value);
    sum->count = add_saturating(sum->count, added.count);
}

static inline void amount_subtract(struct amount *sum, struct amount taken)
{
    sum->value = clamp_to_int64((int128_t)sum->value - taken.value);
    sum->count = clamp_to_int64((int128_t)sum->count - taken.count);
}

static inline void wide_amount_add(struct wide_amount *sum, struct wide_amount added)
{
    sum->value += added.value;
    sum->count += added.count;
}

static inline struct wide_amount sample_weighted(const struct sample *sample, int64_t weight)
{
    return (struct wide_amount){(int128_t)sample->value * weight, (int128_t)sample->count * weight};
}

/* The quotient is rounded, and saturates. `divisor` is positive. */
static inline struct amount wide_amount_divide(struct wide_amount amount, int64_t divisor)
{
    return (struct amount){clamp_to_int64(divide_rounding(amount.value, divisor)),
                           clamp_to_int64(divide_rounding(amount.count, divisor))};
}

/* Adds `part` to a running sum, and returns what the sum's rounded quotient has gained. So the rounded parts add up to
 * the rounded whole. */
static inline struct amount wide_amount_take_share(struct wide_amount *running, struct wide_amount part,
                                                   int64_t divisor)
{
    struct wide_amount before = *running;

    wide_amount_add(running, part);
    return (struct amount){
        clamp_to_int64(divide_rounding(running->value, divisor) - divide_rounding(before.value, divisor)),
        clamp_to_int64(divide_rounding(running->count, divisor) - divide_rounding(before.count, divisor))};
}

static inline bool amount_is_zero(struct amount amount)
{
    return !(amount.value | amount.count);
}

static inline const char *profile_string(const struct profile *profile, uint32_t id)
{
    return call_tree_string(&profile->tree, id);
}

/* The result borrows the profile's strings. */
static inline struct origin profile_origin_of(const struct profile *profile, const struct series *series)
{
    return (struct origin){profile_string(profile, series->service), profile_string(profile, series->instance),
                           profile_string(profile, series->labels)};
}

static inline const struct series *profile_window_series(const struct profile *profile, size_t window)
{
    return &profile->series.items[profile->windows.items[window].series];
}

/* Returns the period by which a window's values become time, or 0 if their unit needs none. Windows that differ in
 * this cannot be added up. */
static inline int64_t profile_window_scale_ns(const struct profile *profile, size_t window)
{
    bool counts_samples =
        strcmp(profile_string(profile, profile_window_series(profile, window)->unit), UNIT_SAMPLES) == 0;

    return counts_samples ? profile->windows.items[window].period_ns : 0;
}

static inline struct time_range window_span(const struct window *window)
{
    return (struct time_range){window->start_ms, window->end_ms};
}

/* A window that is not a gauge's is in the range (from, to] if its end is. */
static inline bool window_ends_in(const struct window *window, struct time_range range)
{
    return window->end_ms > range.from_ms && window->end_ms <= range.to_ms;
}

static inline bool windows_are_in_one_group(const struct window *a, const struct window *b)
{
    return a->series == b->series && divide_up(a->end_ms, WINDOW_GROUP_MS) == divide_up(b->end_ms, WINDOW_GROUP_MS);
}

/* What is read from one segment is either all thinned, or not at all. */
static inline bool profile_is_thinned(const struct profile *profile)
{
    return profile->windows.count && profile->windows.items[0].is_thinned;
}

/* Returns the part of a window that is sure to have been observed, as one span of the right length. */
static inline struct time_range window_observed(const struct window *window)
{
    return (struct time_range){window->observed_start_ms + window->paused_ms, window->observed_end_ms};
}

/* Returns the index after the last sample of `window`, whose samples start at `first`. The profile must be
 * normalized. */
static inline size_t profile_window_end(const struct profile *profile, size_t window, size_t first)
{
    while (first < profile->samples.count && profile->samples.items[first].window == window)
        first++;
    return first;
}

/* Receives data that is read in parts, so that all of it never has to be in memory at once. */
struct consumer {
    /* Each part is a profile with its own ids, and is valid only during the call. Returning false stops the read. */
    bool (*consume)(struct consumer *consumer, const struct profile *part, struct error *err);
    enum read_depth least_depth; /* The least detail that the consumer needs. It may be given more. */
    /* Says whether function totals or an overview can stand in for the samples of `part`, which has only totals so far.
     * `classes` has a number for each window, and windows with one number would be added up. NULL accepts any. */
    bool (*accepts_sums)(struct consumer *consumer, const struct profile *part, const uint8_t *classes);
    /* The reader sets this: nothing in this part or a later one was observed after that time. 0 means unknown. */
    int64_t horizon_ms;
};

/* Tells a reader which series to read. */
struct series_filter {
    const char *event;
    const char *service; /* Unless this is NULL, the filter includes no series of any other service. */
    bool (*includes)(const struct series_filter *filter, const struct profile *profile, const struct series *series);
};

/* Returns an array in `arena` that says for each window whether `filter` includes its series, or NULL if that fails. */
bool *profile_filter_windows(const struct profile *profile, const struct series_filter *filter, struct arena *arena);
