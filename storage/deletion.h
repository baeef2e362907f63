/* storage/deletion.h: deletes stored data, for `stackwell delete` and for maintenance. Watermarks stay, so input that
 * was read before is not stored again. */
#pragma once

#include "storage/segment_reader.h"
#include "storage/writer.h"

struct deletion {
    const char *service;
    struct time_range range; /* The windows that end in it are deleted. With TIME_RANGE_ALL, so are the gaps. */

    /* deletion_run() sets these. */
    size_t segment_count;     /* This many segments have lost some or all of their windows. */
    size_t damaged_count;     /* This many lie partly in the range, and stay because they cannot be read. */
    struct time_range extent; /* The data that was deleted lay in this time. */
};

/* Deletes from one segment in each transaction, so it can run beside a daemon and be interrupted. A range that is
 * deleted becomes a gap. It blocks. */
bool deletion_run(struct deletion *deletion, struct writer *writer, struct error *err);

/* The rest is private to this folder, and runs in a store task. */

/* Deletes a segment. The sealed segments of an hour share one summary, so they and it are deleted together. With
 * `is_loss`, windows that were still to be forwarded become a gap. */
void store_drop_segment(struct store *store, const struct segment_entry *segment, bool is_loss);
/* Deletes the windows of a segment that end in `range`. */
bool store_delete_windows(struct store *store, struct segment_entry *segment, struct time_range range,
                          struct error *err);
