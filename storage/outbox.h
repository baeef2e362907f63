/* storage/outbox.h: the queue of windows that have yet to be forwarded to each destination.
 *
 * The windows of a segment never change their order, even when it is sealed or symbolized. So the queue is only a
 * cursor into each segment that has unsent windows, and no data is stored twice. A forwarder reads a batch through a
 * reader, sends it, and moves the cursor in a store task. */
#pragma once

#include "core/gap.h"
#include "storage/reader.h"
#include "storage/store.h"

/* A cursor can record the outcome of this many bundles, from its own onwards. A bundle is the consecutive windows that
 * the sender puts in one request. */
#define OUTBOX_REACH 32

/* How far one destination has got in one segment. */
struct outbox_cursor {
    int64_t id; /* Unlike the segment's id, this never changes. Together with `window` it identifies a window. */
    int64_t segment_id;
    int64_t window;   /* This is the index in the segment of the first window that is not completely sent. */
    int64_t sample;   /* This many of that bundle's samples are sent, in an order that the sender must keep. */
    uint32_t settled; /* Bit n is set if the bundle n places later is completely sent already. */
};

/* Some unsent windows of one segment. */
struct outbox_batch {
    struct outbox_cursor cursor; /* Its id is 0 if nothing is unsent. */
    int64_t backlog;             /* This counts the destination's unsent windows in all segments. */
    const char *service;
    int64_t hour_end_ms, window_count; /* These describe the whole segment. */
    /* The batch ends at the same window each time that it is read, so a retry can make the same bundles. If this is
     * false, as for a cursor of format 1, each window must be a bundle by itself. */
    bool may_bundle;
    struct profile profile; /* Its first window is the one that the cursor is at. */
};

/* Sets the configured destinations, in a store task. A new name gets everything that is stored queued for it. A name
 * that is no longer listed keeps its cursors, in case it comes back. */
void store_set_destinations(struct store *store, struct string_list names);
/* Records how much has been sent, in a store task. */
void store_move_cursor(struct store *store, const struct outbox_cursor *cursor);
/* Keeps the segment from being symbolized, which reorders its samples, until the next store_move_cursor(). Call it in a
 * store task, before the first part of a window is sent. Returns false if the segment has changed, or is gone. */
bool store_hold_sample_order(struct store *store, const struct outbox_cursor *cursor);

/* Reads the next batch to send, from the latest hour that has one. It lives in `arena`. If the segment cannot be read,
 * this fails, but sets all of `batch` except its profile. */
bool reader_unsent(struct reader *reader, const char *destination, struct arena *arena, struct outbox_batch *batch,
                   struct error *err);
