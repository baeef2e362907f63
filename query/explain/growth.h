/* query/explain/growth.h: searches one table for functions that have grown, and for a change in all of them. */
#pragma once

#include "query/explain/finding.h"
#include "query/explain/yardsticks.h"

/* Start with the first two members set. It must not move. */
struct growth_search {
    struct inquiry *inquiry;
    struct subject *subject;
    struct step_table table;
    const struct yardstick *yardstick;
    bool is_work;
    struct stretch base, range;
    struct exposed *rates, *shares; /* These have the points of the function that is being looked at. */
    size_t first_finding;           /* The search's own findings start at this index of the inquiry's. */
};

/* Reads the table, and adds what it finds to the inquiry. If the table has no unit, it has no samples, and the members
 * after it are not set. Call step_table_release() even if this fails. */
bool growth_search_run(struct growth_search *search, const struct step_source *source, struct error *err);
/* Returns the totals of the table as a series. */
struct series_view growth_total_series(const struct growth_search *search);
/* Returns a finding of the search's event. The exposures of `series` must be times. */
struct finding growth_finding(const struct growth_search *search, enum finding_kind kind,
                              const struct series_view *series, const struct contrast *contrast);

static inline const char *growth_event(const struct growth_search *search)
{
    return search->table.source.selections[SIDE_NOW].event;
}
