/* storage/outbox.h: what each destination has yet to be sent.
 *
 * The windows of a segment keep their order for good, through sealing and naming. So a cursor into each segment that
 * has any unsent is the whole queue, and nothing is stored twice. */
#pragma once

#include "core/gap.h"
#include "storage/reader.h"
#include "storage/store.h"

struct outbox_cursor {
    int64_t id; /* With a window's place, it names that window for good. */
    int64_t segment_id;
    int64_t window; /* The first that is not sent in full. */
    int64_t sample; /* How many of its samples are, in an order that the sender must keep. */
};

/* Some windows of one segment. */
struct outbox_batch {
    struct outbox_cursor cursor; /* Its id is 0 if nothing is unsent. */
    int64_t backlog;             /* The windows that are unsent in all. */
    const char *service;
    int64_t hour_end_ms, window_count; /* Of the segment. */
    struct profile profile;
    size_t first_window; /* The one of `profile` that the cursor is at. */
};

/* These run in a store task. A name that is new has all that is stored to send. One that is not listed keeps its place.
 */
void store_set_destinations(struct store *store, struct string_list names);
void store_move_cursor(struct store *store, const struct outbox_cursor *cursor);

/* The next to send, from the latest hour that has any. It lives in `arena`. If the segment cannot be read, all but the
 * profile is set. */
bool reader_unsent(struct reader *reader, const char *destination, struct arena *arena, struct outbox_batch *batch,
                   struct error *err);
