/* storage/segment/columns.h: the container that the head and the body of a block share: a checksum, a version, and
 * compressed columns of varints. docs/storage.md says what each column holds. It is private to this folder. */
#pragma once

#include "storage/segment/block.h"

/* The order of these columns is part of the stored format. */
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

/* A leaf has samples and no child. A link has one child and no samples. A fork is any other node, and is rare. */
enum node_shape { SHAPE_LEAF, SHAPE_LINK, SHAPE_FORK, SHAPE_COUNT };

/* A read past the end sets `failed` and yields 0, as do all reads after it. So a decoder checks once, at the end. */
struct column_reader {
    const uint8_t *next, *end;
    bool failed;
};

/* Appends a varint (LEB128). A failure shows in `arena`. */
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

/* Appends a signed number in zigzag coding, which keeps small negative numbers short. It is passed as unsigned, so that
 * the difference of any two numbers can wrap around. */
static inline void column_put_signed(struct arena *arena, byte_array *column, uint64_t difference)
{
    column_put(arena, column, difference << 1 ^ -(difference >> 63));
}

static inline uint64_t column_take_signed(struct column_reader *column)
{
    uint64_t number = column_take(column);

    return number >> 1 ^ -(number & 1);
}

/* Compresses `columns` into one part of a block, in `arena`. For a body, `head` is its packed head, whose checksum
 * seeds the body's, so that parts of two blocks cannot be mixed. For a head, `head` is empty. */
bool columns_pack(const byte_array *columns, size_t count, struct bytes head, struct arena *arena, struct bytes *packed,
                  struct error *err);
/* Verifies a part's checksum and version. `head` has the same meaning as for columns_pack(). */
bool columns_check(struct bytes packed, struct bytes head, struct error *err);
/* Returns the compressed columns of a part that has passed columns_check(). */
struct bytes columns_of(struct bytes packed);
/* Decompresses the next `count` columns into `arena`, and advances `*rest`, which starts as the result of
 * columns_of(). */
bool columns_unpack(struct bytes *rest, struct arena *arena, struct column_reader *columns, size_t count,
                    struct error *err);
