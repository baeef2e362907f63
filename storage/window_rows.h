/* storage/window_rows.h: series, windows and samples as rows. Private to this folder. */
#pragma once

#include "core/profile.h"
#include "storage/tree_rows.h"

/* From columns 1 to 7 of a row. */
struct series series_row_read(sqlite3_stmt *row, struct profile *profile);
/* Returns 0 if there is none and `add` is false. */
int64_t series_row_find(struct database *db, const struct profile *profile, const struct series *series, bool add);

/* Adds the window in `row` to `profile` with its samples, unless `series` is NO_ID. The tree is the segment's, and had
 * the size `stored`. If that is NULL, one sample of node 0 holds the window's totals. */
void window_rows_load(struct database *db, sqlite3_stmt *row, uint32_t series, const struct tree_size *stored,
                      struct profile *profile);
/* With no samples. Returns its id. */
int64_t window_row_add(struct database *db, int64_t segment_id, int64_t series_id, const struct window *window,
                       struct amount total);
/* The samples have the segment's ids, and are in order of thread and node. */
void window_rows_save(struct database *db, int64_t segment_id, int64_t series_id, const struct window *window,
                      const struct sample *samples, size_t sample_count);

/* The segment has no rows yet. `profile` is normalized. */
void segment_rows_save(struct database *db, int64_t segment_id, const struct profile *profile);
/* All but its own row. */
void segment_rows_delete(struct database *db, int64_t segment_id);
