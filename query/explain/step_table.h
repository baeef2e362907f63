/* query/explain/step_table.h: one event of one service, read into the steps of a base and a range. It has a row for
 * each function, or if its view has groups, for each of those. It also has the totals of each instance.
 *
 * An exposure is the observed time in seconds, added up over the instances. For a gauge it is the number of snapshots,
 * each of which counts only at the moment when it was taken. So an amount divided by its exposure is the rate or the
 * level of one average instance. */
#pragma once

#include "query/explain/series.h"
#include "query/side.h"
#include "query/summary.h"

struct step_row {
    float *amounts[MEASURE_KIND_COUNT]; /* Each has a value for every step, or is NULL if all are 0. */
    /* The first is the sum of its samples, and the second that of their squares. */
    double sum, sum_of_squares;
};

struct step_instance {
    uint64_t key;
    const char *name;
    struct exposed *points;
};

/* What a table is read from. It borrows all of this. */
struct step_source {
    struct dataset *datasets[SIDE_COUNT];
    struct selection selections[SIDE_COUNT]; /* The plan gives them their ranges. */
    struct view_options view;
};

/* It must not move. */
struct step_table {
    struct walk walk;
    struct arena arena;
    struct step_source source;
    struct step_plan plan;
    struct view view;
    size_t side; /* This side is being read. */

    bool is_gauge;
    const char *unit; /* It is NULL if neither side has any samples. */
    bool is_thinned;  /* Some of its data has been thinned. */
    bool has_negative;
    struct exposed *totals;
    double sum, sum_of_squares;
    ARRAY(struct step_row) rows; /* It is indexed by the view's frames, or by its groups. */
    TABLE(struct step_instance) instances;
};

/* Call step_table_release() even if this fails. A failure that is about the input concerns only this event. */
bool step_table_read(struct step_table *table, const struct step_source *source, const struct step_plan *plan,
                     struct error *err);
/* Adds up the stacks of a stretch of the range, with the table's frames. */
bool step_table_summarize(struct step_table *table, struct stretch stretch, struct scope *scope,
                          struct summary *summary, struct error *err);
void step_table_release(struct step_table *table);

/* Fills in a point for each step, with the exposures of the totals. With `as_share`, their amounts are the exposures.
 */
void step_table_points(const struct step_table *table, uint32_t row, enum measure_kind kind, bool as_share,
                       struct exposed *points);
/* Returns how many instances were observed in a stretch. */
size_t step_table_count_instances(const struct step_table *table, struct stretch stretch);
