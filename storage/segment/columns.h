/* storage/segment/columns.h: the container that the head and the body of a block share: a checksum, a version, and
 * tagged, compressed columns of varints. docs/storage-format.md says what each column holds. It is private to this
 * folder. */
#pragma once

#include "storage/segment/block.h"

/* These numbers are the tags of the stored format, so a new column goes at the end. */
enum head_column { HEAD_STRINGS, HEAD_SERIES, HEAD_WINDOWS, HEAD_TOTALS, HEAD_PAUSES, HEAD_COLUMN_COUNT };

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
    BODY_ATTRIBUTES,
    BODY_CHANGED_WINDOWS,
    BODY_CHANGED_STACKS,
    BODY_CHANGED_COUNTS,
    BODY_CHANGED_VALUES,
    BODY_CUT_TOTALS,
    BODY_OVERVIEW_CLASSES,
    BODY_OVERVIEW,
    BODY_COLUMN_COUNT
};

/* These make sets of columns: one alone, and all those before one. */
#define COLUMN_BIT(tag) (UINT32_C(1) << (tag))
#define COLUMNS_BEFORE(tag) (COLUMN_BIT(tag) - 1)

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

/* Compresses `columns`, whose tags are their indexes, into one part of a block, in `arena`. For a body, `head` is its
 * packed head, whose checksum seeds the body's, so that parts of two blocks cannot be mixed. For a head, `head` is
 * empty. */
bool columns_pack(const byte_array *columns, size_t count, struct bytes head, struct arena *arena, struct bytes *packed,
                  struct error *err);
/* Verifies a part's checksum and version. `head` has the same meaning as for columns_pack(). */
bool columns_check(struct bytes packed, struct bytes head, struct error *err);
/* Decompresses the set of columns `wanted` into `arena`, and skips all others. Each goes into `columns` under its tag.
 * One that the part lacks is left alone. The part must have passed columns_check(). */
bool columns_unpack(struct bytes packed, uint32_t wanted, struct arena *arena, struct column_reader *columns,
                    struct error *err);

static inline bool column_has_more(const struct column_reader *column)
{
    return column->next < column->end;
}

/* Returns how many bytes are left. */
static inline size_t column_size(const struct column_reader *column)
{
    return column->next ? (size_t)(column->end - column->next) : 0;
}
