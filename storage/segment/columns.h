/* storage/segment/columns.h: the two parts of a block, as checksummed and compressed columns of varints.
 * docs/storage.md gives the format. Private to the block codec. */
#pragma once

#include "storage/segment/block.h"

enum head_column { HEAD_STRINGS, HEAD_SERIES, HEAD_WINDOWS, HEAD_TOTALS, HEAD_COLUMN_COUNT };

enum body_column {
    BODY_STRINGS,
    BODY_DIGEST,
    BODY_MAPPINGS,
    BODY_FRAME_TEXTS,
    BODY_FRAME_ADDRESSES,
    BODY_FRAME_LINES,
    BODY_NODES,
    BODY_FORKS,
    BODY_NEW_CALLS,
    BODY_GROUPS,
    BODY_STACKS,
    BODY_COUNTS,
    BODY_VALUES,
    BODY_COLUMN_COUNT
};

/* What lies below a node. Nearly all are one of the first two. */
enum node_shape { SHAPE_LEAF, SHAPE_LINK, SHAPE_FORK, SHAPE_COUNT };

/* Once it has failed, every read yields 0. */
struct column_reader {
    const uint8_t *next, *end;
    bool failed;
};

void column_put(struct arena *arena, byte_array *column, uint64_t number);

static inline uint64_t column_take(struct column_reader *column)
{
    uint64_t number = 0;

    for (int shift = 0; shift < 64 && column->next < column->end; shift += 7) {
        uint8_t byte = *column->next++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    *column = (struct column_reader){column->end, column->end, true};
    return 0;
}

/* Differences wrap, so any two numbers have one. */
static inline void column_put_signed(struct arena *arena, byte_array *column, uint64_t difference)
{
    column_put(arena, column, difference << 1 ^ -(difference >> 63));
}

static inline uint64_t column_take_signed(struct column_reader *column)
{
    uint64_t number = column_take(column);

    return number >> 1 ^ -(number & 1);
}

/* `head` is empty for the head itself. A body's checksum also covers its head's. The results live in `arena`. */
bool columns_pack(const byte_array *columns, size_t count, struct bytes head, struct arena *arena, struct bytes *packed,
                  struct error *err);
bool columns_check(struct bytes packed, struct bytes head, struct error *err);
/* Takes the next `count` columns off `*rest`, which starts as what columns_of() gives for a part that has been checked.
 */
bool columns_unpack(struct bytes *rest, struct arena *arena, struct column_reader *columns, size_t count,
                    struct error *err);
struct bytes columns_of(struct bytes packed);
