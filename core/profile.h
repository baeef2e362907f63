/* core/profile.h: the one model of profile data, between the decoders, the store and the reports.
 *
 * A series has windows of time, and a window has samples: a count and a value for each stack and thread. Text is held
 * as ids in the tree's string table. All of it lives in the arena given to profile_init(). */
#pragma once

#include "core/call_tree.h"
#include "core/events.h"
#include "core/labels.h"

/* The most that one target or import can ask for. */
#define SAMPLE_LABELS_MAX_COUNT 8
#define EXTRA_EVENTS_MAX_COUNT 32

struct series {
    uint32_t service, instance, labels, event, unit;
    uint16_t kind;
    uint16_t has_counts; /* False if the producer gave only values. */
};

struct window {
    uint32_t series;
    bool idle; /* It says only that the time was observed: no event fell in it. */
    int64_t start_ms, end_ms;
    /* When the source was watching. A JFR window runs only from its first event to its last; this is the rest. */
    int64_t observed_start_ms, observed_end_ms;
    int64_t period_ns; /* The time that one sample stands for, or 0. */
};

struct sample {
    uint32_t window;
    uint32_t thread; /* 0 unless split by thread. */
    uint32_t node;
    int64_t count, value;
};

struct amount {
    int64_t value, count;
};

struct function_sums {
    struct amount self, cumulative;
};

/* What a function has in all the windows of a profile that have the event, unit and period of `window`. */
struct function_total {
    uint32_t window, name;
    struct function_sums sums;
};

/* Where a sample type of a pprof file went. */
struct column {
    uint32_t name, event;
    bool is_count;
};

struct profile {
    struct arena *arena;
    struct call_tree tree;
    struct origin origin; /* Of the series that profile_series() adds. */
    TABLE(struct series) series;
    ARRAY(struct window) windows;
    ARRAY(struct sample) samples;
    ARRAY(struct function_total) function_totals; /* Only for a reader that has asked for them, in place of stacks. */
    ARRAY(struct column) columns;
    uint32_t default_event; /* The one that the file asks to be shown, or 0. */
};

/* `origin` may be NULL. */
bool profile_init(struct profile *profile, struct arena *arena, const struct origin *origin, struct error *err);
/* A series of the profile's origin, for profile_intern_series(). */
struct series profile_series(struct profile *profile, const char *event, const char *unit, enum kind kind);
/* These three return NO_ID if the arena fails. */
uint32_t profile_copy_series(struct profile *into, const struct profile *from, struct series series);
uint32_t profile_intern_series(struct profile *profile, const struct series *series);
uint32_t profile_add_window(struct profile *profile, const struct window *window);

/* By window, thread and node. */
void samples_sort(struct sample *samples, size_t count);
/* What each count is multiplied by to give its value, or 0 if no one number does that. */
int64_t samples_common_factor(const struct sample *samples, size_t count);
/* Sorts the samples by window, thread and node, adds up equal ones and drops those that are zero. Fails if the arena
 * has, or if a window's total does not fit in 63 bits. */
bool profile_normalize(struct profile *profile, struct error *err);
/* Removes the windows for which `drop` is true, with their samples. */
void profile_drop_windows(struct profile *profile, const bool *drop);
/* Appends the windows of `from`, without their samples. `copy` is from its tree to that of `into`. */
void profile_copy_windows(struct profile *into, const struct profile *from, struct tree_copy *copy);
/* Appends the windows and samples of `from`. */
bool profile_merge(struct profile *into, const struct profile *from, struct error *err);
/* Shortens gauge windows so that none starts before the previous snapshot of its series. */
void profile_trim_gauges(struct profile *profile);

static inline void amount_add(struct amount *sum, struct amount added)
{
    sum->value = add_saturating(sum->value, added.value);
    sum->count = add_saturating(sum->count, added.count);
}

static inline bool amount_is_zero(struct amount amount)
{
    return !(amount.value | amount.count);
}

static inline const char *profile_string(const struct profile *profile, uint32_t id)
{
    return call_tree_string(&profile->tree, id);
}

static inline struct origin profile_origin_of(const struct profile *profile, const struct series *series)
{
    return (struct origin){profile_string(profile, series->service), profile_string(profile, series->instance),
                           profile_string(profile, series->labels)};
}

static inline const struct series *profile_window_series(const struct profile *profile, size_t window)
{
    return &profile->series.items[profile->windows.items[window].series];
}

/* In a normalized profile, the index after the last sample of `window`, whose samples start at `first`. */
static inline size_t profile_window_end(const struct profile *profile, size_t window, size_t first)
{
    while (first < profile->samples.count && profile->samples.items[first].window == window)
        first++;
    return first;
}

/* How much of stored data is read. */
enum read_depth {
    READ_SAMPLES,
    READ_FUNCTIONS, /* As READ_TOTALS with `function_totals`, where those are at hand. Else as READ_SAMPLES. */
    READ_TOTALS,    /* Each window gets one sample, of node 0. */
    READ_FRAMES,    /* No windows or nodes. */
};

/* Takes profiles that are read in parts. A part is valid only during the call. */
struct consumer {
    bool (*take)(struct consumer *consumer, const struct profile *part, struct error *err);
    enum read_depth least_depth; /* It may be given more. */
};

/* Says which series to read. */
struct series_filter {
    const char *event;
    const char *service; /* Unless NULL, it includes no other. */
    bool (*includes)(const struct series_filter *filter, const struct profile *profile, const struct series *series);
};
