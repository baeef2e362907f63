/* storage/missed_chunks.h: finds and removes the gaps of the reason "missed_chunk". Call these in a store task. */
#pragma once

#include "core/gap.h"
#include "core/times.h"
#include "storage/store.h"

struct missed_chunk_gap {
    int64_t id;
    struct gap gap;
};

typedef ARRAY(struct missed_chunk_gap) missed_chunk_gap_array;

/* Lists the service's gaps that overlap or touch `range`. They live in `arena`, and borrow `service`. */
missed_chunk_gap_array store_find_missed_chunks(struct store *store, const char *service, struct time_range range,
                                                struct arena *arena);
void store_delete_missed_chunk(struct store *store, const struct missed_chunk_gap *missed);
