/* storage/extension/details.h: the rows of the tables `functions`, `calls` and `frames`. Some samples of one window
 * become several such rows, which have the samples' other columns in common. All memory is in one arena, where a
 * failure shows. */
#pragma once

#include "core/calls.h"
#include "core/function_totals.h"

enum detail_kind { DETAIL_FUNCTIONS, DETAIL_CALLS, DETAIL_FRAMES };

struct detail_row {
    uint32_t name;   /* This is the string id of the function or the callee. */
    uint32_t caller; /* Only a call has this name. */
    uint32_t node;   /* Only a frame has this, and a depth. */
    uint32_t depth;
    struct function_sums sums; /* A call or a frame has only the cumulative ones. */
};

/* Start with the first three members set, and the rest zero. */
struct details {
    enum detail_kind kind;
    const struct profile *part;
    struct arena *arena;
    ARRAY(struct detail_row) rows;

    /* These are private, and are made when they are first needed. */
    struct chain_tree tree;
    struct call_table calls;
    struct function_counter counter;
};

/* Replaces the rows with those of the part's samples from `first` to `end`. For frames, that is one sample. */
void details_make(struct details *details, size_t first, size_t end);
/* Whether a frame's function and line are on its stack once before, nearer to the root. */
bool details_is_repeat(const struct details *details, const struct detail_row *row);
