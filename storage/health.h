/* storage/health.h: the rows behind the `gaps` and `targets` views. Call the writing functions in a store task. */
#pragma once

#include "core/gap.h"
#include "core/target_status.h"
#include "storage/store.h"

/* True if that made a new row. */
bool store_add_gap(struct store *store, const struct gap *gap);
/* From any thread: how many of gap_reasons[reason] this store has committed, as new rows or to lengthen one. */
size_t store_gap_count(const struct store *store, size_t reason);
/* For a loss that turned out to be none. */
void store_withdraw_gap(struct store *store, const char *service, const char *reason, const char *subject);
/* Takes the time that a late chunk covers out of the gap that was recorded for it. */
void store_fill_missed_chunk(struct store *store, const char *service, int64_t start_ms, int64_t end_ms);

void store_put_target(struct store *store, const struct target_status *status);
void store_delete_target(struct store *store, const struct target_status *status);
/* The result lives in `arena`. */
target_status_array store_find_targets(struct store *store, struct arena *arena);
