/* storage/health.h: the rows behind the `gaps` and `targets` views. Call all but store_gap_count() in a store task. No
 * function keeps a pointer into its arguments. */
#pragma once

#include "core/gap.h"
#include "core/target_status.h"
#include "storage/store.h"

/* Records a gap. Returns true if it is a new incident, and false if it only lengthens or repeats a stored one. */
bool store_add_gap(struct store *store, const struct gap *gap);
/* Adds a gap that has a subject, unless it is there already. Unlike store_add_gap(), this does not count as a loss in
 * the metrics. It is for a gap that is expected to be withdrawn, or that remains of one that was counted. */
void store_add_uncounted_gap(struct store *store, const struct gap *gap);
/* Returns how many gaps of gap_reasons[reason] this store has committed, as new rows or to lengthen one. Any thread may
 * call this. */
size_t store_gap_count(const struct store *store, size_t reason);
/* Deletes the gap about `subject`, for data that has turned out not to be lost. */
void store_withdraw_gap(struct store *store, const char *service, const char *reason, const char *subject);

/* A target is identified by its service, instance and source. */
void store_put_target(struct store *store, const struct target_status *status);
void store_delete_target(struct store *store, const struct target_status *status);
/* Returns the end of the newest plain window that has ended by `now_ms`, or 0. */
int64_t store_find_newest_window_ms(struct store *store, int64_t now_ms);
/* Returns, for each stored target, until when its time is accounted for, by its data or by the gaps of its failures.
 * That is at most `now_ms`, unless the clock has gone back, and is 0 if the target was never tried. The result lives in
 * `arena`, and is NULL if that fails. */
int64_t *store_find_last_tries_ms(struct store *store, target_status_array targets, int64_t now_ms,
                                  struct arena *arena);
/* Lists all targets. The result lives in `arena`. */
target_status_array store_find_targets(struct store *store, struct arena *arena);
