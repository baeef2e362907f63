/* query/selection.h: a selection is what the user asked for. A scope is that selection resolved against the series that
 * exist, so that it has one kind and one unit, and its values can be added up. */
#pragma once

#include "core/attributes.h"
#include "core/profile.h"
#include "core/selector.h"
#include "query/presence.h"

/* A member that is NULL does not restrict the selection. */
struct selection {
    struct time_range range;
    const char *service, *instance;
    bool excludes_instance; /* All instances but that one are selected. */
    struct selector *selector;
    const char *event; /* It can be a list (core/events.h). */
    bool use_counts;   /* The event's counts are added up, and not its values. */
    bool wants_time;   /* Counts of samples must become time, through their sampling period. */
    bool prefers_time; /* Counts of samples become time only if all their periods are known. */
    bool wants_steps;  /* It will be cut into steps, for which the windows around the range count too. */
    /* The selector's keys may also be those of samples (query/sample_keys.h). Resolving the selection defers those. */
    bool selects_samples;
    uint64_t series_key; /* Unless this is 0, only series with this observation_labelled_key() are selected. */
};

/* Returns the only service that the selection can have, or NULL if it can have several. */
static inline const char *selection_service(const struct selection *selection)
{
    return selection->service ? selection->service : selector_service(selection->selector);
}

/* Whether the selection has the service, the instance and the labels of a series. */
bool selection_has_origin(const struct selection *selection, const struct profile *profile,
                          const struct series *series);

/* A scope borrows from its selection and from the catalog. */
struct scope {
    struct series_filter filter; /* Its event is the one that was chosen. */
    const struct selection *selection;
    enum kind kind;
    const char *unit;
    bool has_counts;          /* All of its series have counts. */
    bool is_also_time;        /* It counts samples, and all their periods are known. */
    bool rate_is_cores;       /* It measures CPU time. */
    struct time_range extent; /* The selected data spans this range. It is inverted if there is none. */
    char services[256];       /* This lists as many of the services as fit. */
    size_t service_count;
    const struct profile *catalog;   /* It has all the series of the scope, or is NULL. */
    const struct presence *presence; /* A gauge always has one, and a delta while it is cut into steps. */
    struct time_range reach;         /* Only windows that end in this range can count. */
    struct wanted_ids ids;           /* If these have values, no sample without one of them can count. */
    char note[1024];                 /* It has the warnings for the user, or is empty. */
    /* A report may set these, to what the runtimes have measured meanwhile and to the sentences that say so. */
    const struct process_facts *facts;
    struct string_list remarks;
};

/* A catalog has a window for each series and time that exist, and needs no samples. query/resolve.c takes the
 * following steps in order, with the catalogs that each needs. */

/* Returns the best event of which the selected series have data at any time in `catalog`, or NULL if there is none.
 * Sets `is_final` if no further data could offer a better one. */
const char *selection_best_event(const struct selection *selection, const struct profile *catalog, bool *is_final);
/* Makes the scope of an empty selection. */
void scope_init(struct scope *scope, const struct selection *selection, const char *event);
/* Chooses among the kinds of the windows that end in `range`. Returns false if there are no such windows. */
bool scope_choose_kind(struct scope *scope, const struct profile *catalog, struct time_range range);
/* Completes the scope from the windows that end in `range`, or for a gauge, that overlap it. Fails if they cannot be
 * added up. */
bool scope_survey(struct scope *scope, const struct profile *catalog, struct time_range range, struct error *err);
/* Adds a note if the selection's range is narrower than the windows that it touches. */
void scope_note_narrow_range(struct scope *scope, const struct profile *catalog);

/* Call it once for each service. */
void scope_add_service(struct scope *scope, const char *service);
void scope_add_note(struct scope *scope, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Makes a scope for copying data, which includes every kind and unit. Only its filter and its selection are set. */
struct scope scope_of_everything(const struct selection *selection);

/* The scope's rates are in this unit per second. */
static inline const char *scope_rate_unit(const struct scope *scope)
{
    return scope->is_also_time ? UNIT_NS : scope->unit;
}

/* Returns the factor that converts the window's values to the scope's unit, or 0 if they cannot be converted. */
int64_t scope_factor(const struct scope *scope, const struct profile *profile, size_t window);
