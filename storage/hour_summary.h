/* storage/hour_summary.h: what stock sqlite3 sees in place of a block, which it cannot read. A summary has a window for
 * each series and hour, or each minute of a metric, and a sample for each thread, set of attributes and leaf function.
 * It is private to this folder.
 *
 * The sealed segments of a service and hour share one summary, which is a segment of its own. It holds only sums, so a
 * block that comes late is added to it, and one that goes is subtracted. A thinned segment has its summary to itself.
 */
#pragma once

#include "storage/segment_reader.h"

/* A gauge's sums are multiplied by the milliseconds that each snapshot stands for. The views divide to get the mean. */
struct summary_window {
    struct summary_window_key {
        int64_t series, period_ns, until_ms; /* The last is the end of its hour or minute. */
    } key;
    struct time_range span;
    int64_t covered_ms; /* This is the length of the windows that it stands for. */
    struct wide_amount sums;
};

struct summary_sample {
    struct summary_sample_key {
        uint32_t window, thread, attributes, leaf;
    } key;
    struct wide_amount sums;
};

/* A summary in memory, or a change to one. All zeros is empty. It must not move once it has been added to. */
struct hour_summary {
    struct arena arena;
    struct profile names; /* This has its strings and series. */
    TABLE(struct summary_window) windows;
    TABLE(struct summary_sample) samples;
};

/* Adds a part of a segment, or subtracts it if `sign` is -1. It does no I/O. */
bool hour_summary_add(struct hour_summary *summary, const struct profile *part, int sign, struct error *err);
/* Does the same for all of a block. */
bool hour_summary_add_block(struct hour_summary *summary, const struct segment_entry *segment,
                            const struct block *block, int sign, struct error *err);
/* Adds `summary` to the one that a sealed segment shares, or writes it as a thinned segment's own, in a store task.
 * That uses `summary` up. */
bool hour_summary_store(struct hour_summary *summary, struct database *db, const struct segment_entry *segment,
                        struct error *err);
/* Deletes the summary that a sealed segment's hour shares, if no sealed segment is left. Returns whether that is so. */
bool hour_summary_drop_if_unused(struct database *db, const struct segment_entry *segment);
void hour_summary_release(struct hour_summary *summary);
