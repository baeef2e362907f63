/* exchange/pyroscope/querier_choice.h: turns the fields of a request that choose data into a scope and a view, so that
 * every call counts the same samples as a report would. */
#pragma once

#include "exchange/pyroscope/querier.h"
#include "exchange/pyroscope/querier_catalog.h"
#include "query/summary.h"

/* A max_nodes from this value up counts as no limit, so the tree is not pruned. */
#define UNLIMITED_NODES (INT32_MAX / 16)

/* The fields that the calls share. One that a call lacks is zero. All of them are borrowed. */
struct criteria {
    const char *type_id, *selector;
    struct time_range range;
    const Pyro__StackSelector *stacks;
    struct string_list profile_ids, span_ids, trace_ids;
    bool gives_pprof; /* Only a call that gives a pprof profile can honour go_pgo. */
};

/* These initializers set the members that every request has. */
#define CRITERIA_OF(request) \
    (request)->profile_typeid, (request)->label_selector, querier_range((request)->start, (request)->end)

/* Start with all zeros, but for any `options` and the selection's `wants_steps`. It must not move. */
struct choice {
    struct selection selection;
    struct scope scope;
    struct view_options options;
    struct view view; /* It lives in the dataset's answer arena. */
    struct type_texts type;
    bool is_empty; /* Nothing is chosen, and the scope must not be read. */
};

/* A profile type that no series has gives an empty choice, and no error. Call choice_release() even if this fails. */
bool choice_make(struct choice *choice, struct dataset *dataset, const struct criteria *criteria, struct error *err);
/* Reads a choice that is not empty into a finished summary. With a `max_nodes` of 0, that has every stack. */
bool choice_summarize(struct choice *choice, struct dataset *dataset, size_t max_nodes, struct summary *summary,
                      struct error *err);
void choice_release(struct choice *choice);

/* Returns the id by which a later request can choose one window, in `arena`. Like Pyroscope's, it has the form of a
 * UUID. `series_key` is the observation_labelled_key() of the window's series. */
const char *profile_id_of(uint64_t series_key, int64_t end_ms, struct arena *arena);
