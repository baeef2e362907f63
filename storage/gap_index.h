/* storage/gap_index.h: remembers the latest gap of each kind, so that the daemon can lengthen one of 10,000 open gaps
 * without reading the others. The table's own index is by time alone. A kind is a service, an instance, an event and a
 * reason. Gaps that have a subject are left out. Only the files of this folder use it, in a task.
 *
 * An entry is only a hint, as its row may have been deleted or rolled back. But its end is an upper bound for all gaps
 * of its kind that this connection has read or written. A gap that another process adds is not seen, and so is not
 * lengthened. */
#pragma once

#include "core/gap.h"
#include "core/sqlite.h"

struct latest_gap {
    uint64_t kind; /* This is a hash. */
    int64_t id, end_ms;
};

/* A struct that is all zeros is an index that has yet to be loaded. */
struct gap_index {
    struct arena arena;
    TABLE(struct latest_gap) latest;
    bool is_loaded;
    int64_t horizon_ms; /* Gaps that end at or before this time may be missing. */
};

/* Returns false if no gap of the same kind as `gap` ends at or after `from_ms`. Otherwise one may, and `*likely_id` is
 * the row to try first, or 0. */
bool gap_index_find(struct gap_index *index, struct database *db, const struct gap *gap, int64_t from_ms,
                    int64_t *likely_id);
/* Takes note that the row `id` is of the same kind as `gap`, and ends no earlier. */
void gap_index_note(struct gap_index *index, const struct gap *gap, int64_t id);
/* Call this when the connection is closed, or when many of the notes have been rolled back. */
void gap_index_clear(struct gap_index *index);
