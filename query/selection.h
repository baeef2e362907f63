/* query/selection.h: what the user asked for, and which of the series that exist that comes to. */
#pragma once

#include "core/profile.h"
#include "core/selector.h"
#include "core/times.h"

/* Any member but the range may be NULL. */
struct selection {
    struct time_range range;
    const char *service;
    struct selector *selector;
    const char *event;
    bool use_counts;   /* The `samples` of the event, and not its value. */
    bool wants_time;   /* Sample counts are to become time, through their period. */
    bool prefers_time; /* The same, but only if all their periods are known. */
};

/* A selection, resolved. It borrows from the selection and the catalog. */
struct scope {
    struct series_filter filter; /* Its event is the one chosen. */
    const struct selection *selection;
    enum kind kind;
    const char *unit;
    bool has_counts;          /* All of its series do. */
    bool is_also_time;        /* It counts samples, and all their periods are known. */
    struct time_range extent; /* Of the data. */
    char services[256];       /* Their names, as many as fit. */
    size_t service_count;
    char note[256]; /* What the user should know about the choice, or empty. */
};

/* `catalog` has a window for each series and time that exist; samples are not needed. Sets `is_empty`, and no error, if
 * nothing is selected; the scope is then one that selects nothing. Fails if what is selected cannot be added up. */
bool scope_resolve(struct scope *scope, const struct selection *selection, const struct profile *catalog,
                   bool *is_empty, struct error *err);

/* For a copy: whatever the selection names, of any kind and unit. Only its filter and selection may be used. */
struct scope scope_of_everything(const struct selection *selection);

static inline bool scope_has_time(const struct scope *scope, const struct window *window)
{
    return window->end_ms > scope->selection->range.from_ms && window->end_ms <= scope->selection->range.to_ms;
}

/* The unit of its rates, for each second. */
static inline const char *scope_rate_unit(const struct scope *scope)
{
    return scope->is_also_time ? UNIT_NS : scope->unit;
}

/* What a sample's value is multiplied by to be in the scope's unit. */
int64_t scope_factor(const struct scope *scope, const struct profile *profile, size_t window);
/* For each window of `profile`, whether it is selected. NULL if the arena fails. */
bool *scope_windows(const struct scope *scope, const struct profile *profile, struct arena *arena);
