/* storage/retention.h: the small steps that keep a database within its policy. Call these in a store task. */
#pragma once

#include "storage/policy.h"
#include "storage/segment_reader.h"
#include "storage/store.h"

typedef ARRAY(int64_t) id_list;

struct maintenance_rules {
    struct storage_policy policy;
    int64_t now_ms;
    int64_t grace_ms;      /* A segment that this store has written to within so long is not old yet. */
    const id_list *failed; /* Segments to leave alone. */
};

/* The next thing to do. The segment is closed if it is to be sealed. */
struct duty {
    enum { DUTY_NONE, DUTY_SEAL, DUTY_DROP } kind;
    bool is_for_room; /* And not for its age. With DUTY_NONE: there is no room, and no segment left. */
    struct segment_entry segment;
};

struct duty store_find_duty(struct store *store, const struct maintenance_rules *rules, struct arena *arena);
/* A sealed segment takes the others of its hour, and their summary, with it. */
void store_drop_segment(struct store *store, const struct segment_entry *segment);
/* Deletes the series and label values that no segment needs, and the gaps up to `until_ms` that none is as old as. */
void store_prune(struct store *store, int64_t now_ms, int64_t until_ms);
/* Gives some free pages back to the file system. Returns whether there were any. */
bool store_vacuum_step(struct store *store, int64_t least_pages);
/* Checks the first block whose id is above `*cursor`, and records a gap if it is damaged. Moves the cursor, to 0 at the
 * end. */
bool store_check_next_block(struct store *store, int64_t *cursor, struct error *err);
/* `damage` came from reading the segment. */
void store_note_damage(struct store *store, const struct segment_entry *segment, const struct error *damage);
