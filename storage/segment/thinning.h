/* storage/segment/thinning.h: reduces the blocks of one service and hour to a small fraction of their size.
 *
 * Each series keeps its total exactly, in one window for the hour. A gauge keeps its mean, and a metric a window for
 * each minute. Threads and request ids are dropped. A rare attribute value becomes LABEL_OTHER. A rare stack keeps the
 * frames that it shares with enough others, and then ends in FRAME_OTHER. The result has `function_totals` for what
 * was cut off, so that each function's totals stay exact.
 *
 * It does no I/O, and any thread may call it. */
#pragma once

#include "storage/segment/builder.h"

struct thinning {
    const struct block *blocks;
    size_t block_count;
    /* A node is kept if the stacks through it have at least their event's total divided by this. */
    int64_t parts;
    /* Unless this is NULL, it has windows that were thinned before. No new window of a gauge reaches across one. */
    const struct profile *earlier;

    size_t failed_block; /* After an ERROR_DAMAGE, this is the index of the block that has it. */
};

/* Adds the thinned windows to `builder`. */
bool thinning_run(struct thinning *thinning, struct block_builder *builder, struct error *err);
