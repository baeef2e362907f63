/* query/selection.h: a selection is what the user asked for. A scope is that selection resolved against the series that
 * exist, so that it has one event, one kind and one unit, and its values can be added up. */
#pragma once

#include "core/profile.h"
#include "core/selector.h"
#include "core/times.h"

/* A member that is NULL does not restrict the selection. */
struct selection {
    struct time_range range;
    const char *service;
    struct selector *selector;
    const char *event;
    bool use_counts;   /* The event's counts are added up, and not its values. */
    bool wants_time;   /* Counts of samples must become time, through their sampling period. */
    bool prefers_time; /* Counts of samples become time only if all their periods are known. */
};

/* A scope borrows from its selection and from the catalog. */
struct scope {
    struct series_filter filter; /* Its event is the one that was chosen. */
    const struct selection *selection;
    enum kind kind;
    const char *unit;
    bool has_counts;          /* All of its series have counts. */
    bool is_also_time;        /* It counts samples, and all their periods are known. */
    struct time_range extent; /* The selected data spans this range. It is inverted if there is none. */
    char services[256];       /* This lists as many of the services as fit. */
    size_t service_count;
    char note[256]; /* It is a warning for the user, or empty. */
};

/* `catalog` has a window for each series and time that exist, and needs no samples. If nothing is selected, this sets
 * `is_empty` and succeeds, with a scope that selects nothing. It fails if what is selected cannot be added up. */
bool scope_resolve(struct scope *scope, const struct selection *selection, const struct profile *catalog,
                   bool *is_empty, struct error *err);

/* Makes a scope for copying data, which includes every kind and unit. Only its filter and its selection are set. */
struct scope scope_of_everything(const struct selection *selection);

/* A window is in the range (from, to] if its end is. */
static inline bool scope_has_time(const struct scope *scope, const struct window *window)
{
    return window->end_ms > scope->selection->range.from_ms && window->end_ms <= scope->selection->range.to_ms;
}

/* The scope's rates are in this unit per second. */
static inline const char *scope_rate_unit(const struct scope *scope)
{
    return scope->is_also_time ? UNIT_NS : scope->unit;
}

/* Returns the factor that converts the window's values to the scope's unit, or 0 if they cannot be converted. */
int64_t scope_factor(const struct scope *scope, const struct profile *profile, size_t window);
/* Returns an array that says for each window of `profile` whether it is selected, or NULL if the arena fails. */
bool *scope_windows(const struct scope *scope, const struct profile *profile, struct arena *arena);
