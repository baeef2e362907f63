/* storage/unsymbolized.h: the segments whose frames may yet get a name. Call these in a store task. */
#pragma once

#include "core/profile.h"
#include "storage/segment_reader.h"
#include "storage/store.h"

struct unsymbolized_segment {
    struct segment_entry entry; /* Its id is 0 for none. */
    const char *instance;       /* One of its service. */
    int64_t since_ms;           /* When it first had such a frame. */
    int64_t claimed_ms;         /* When it is due again if nothing more is said. */
    struct profile stacks;      /* Only its frames are there. */
};

/* Takes one that is due for another try. It lives in `arena`. */
bool store_claim_unsymbolized(struct store *store, struct arena *arena, struct unsymbolized_segment *segment,
                              struct error *err);
/* Makes `symbolized` a normalized copy of `stored` in `arena`, with better symbols and the same windows and totals. */
typedef bool symbolize_function(void *context, const struct profile *stored, struct arena *arena,
                                struct profile *symbolized, struct error *err);
/* Rewrites the segment with what `symbolize` makes of it. The segment's id changes. */
bool store_symbolize_segment(struct store *store, struct unsymbolized_segment *segment, symbolize_function *symbolize,
                             void *context, struct error *err);
void store_postpone_unsymbolized(struct store *store, const struct unsymbolized_segment *segment, int64_t retry_ms);
/* Makes those due that hold anything after `since_ms`. */
void store_wake_unsymbolized(struct store *store, int64_t since_ms);
