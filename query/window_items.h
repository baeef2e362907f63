/* query/window_items.h: lists the single windows of a selection, or the spans of a trace in each, with their totals.
 * Nothing is kept from one part to the next, so a range can have any number of spans. */
#pragma once

#include "query/dataset.h"
#include "query/view.h"

/* A span is identified by this many keys, which count towards GROUP_MAX_KEYS. */
#define SPAN_KEY_COUNT 3
/* Pyroscope's SDKs give the name of a span under this key. */
#define KEY_SPAN_NAME "span_name"

/* What one group has in one window, or one span of that group. Its strings last only while it is being visited. */
struct window_item {
    const char *values[GROUP_MAX_KEYS]; /* These are of the group. A value is empty if the group lacks that key. */
    struct origin origin;
    uint64_t series_key; /* It is the observation_labelled_key() of the window's series. */
    int64_t end_ms, value;
    const char *span_id, *trace_id, *span_name; /* Each is empty if it is unknown, or if spans were not asked for. */
};

struct item_visitor {
    /* Returning false stops the read. */
    bool (*visit)(struct item_visitor *visitor, const struct window_item *item, struct error *err);
    bool wants_spans; /* Samples that have no span id are then left out. */
};

/* Visits the items of the windows that end in the scope's range, in no particular order. With `wants_spans`, `options`
 * must leave room for SPAN_KEY_COUNT more keys. */
bool window_items_read(struct dataset *dataset, const struct scope *scope, const struct view_options *options,
                       struct item_visitor *visitor, struct error *err);
