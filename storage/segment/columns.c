/* storage/segment/columns.c: a part is an 8-byte checksum of the rest, a version byte, and a tag and a zstd frame for
 * each column that is not empty. Similar numbers compress better together, and a reader skips the columns that it does
 * not need or know. Version 1 has no tags: it has all the columns that there were, in order. */
#include "storage/segment/columns.h"

#include <endian.h>
#include <limits.h>
#include <xxhash.h>
#include <zstd.h>

#include "core/leb128.h"

#define FORMAT_VERSION 2
#define UNTAGGED_VERSION 1
#define PREFIX_BYTES 9 /* The checksum and the version take this much. */
/* A column that claims to be larger than this counts as damaged. */
#define COLUMN_MAX_BYTES (1024 * MIB)

/* These settings compress well, but hold the compressor's memory to about 3 MiB. */
static const struct {
    ZSTD_cParameter name;
    int value;
} compression[] = {{ZSTD_c_compressionLevel, 16}, {ZSTD_c_windowLog, 20}, {ZSTD_c_hashLog, 17}, {ZSTD_c_chainLog, 18}};

void column_put(struct arena *arena, byte_array *column, uint64_t number)
{
    leb128_append(arena, column, number);
}

/* Returns the checksum that a part starts with, or 0 for an empty part. */
static uint64_t stated_checksum(struct bytes packed)
{
    uint64_t checksum = 0;

    if (packed.size >= PREFIX_BYTES)
        memcpy(&checksum, packed.data, sizeof checksum);
    return le64toh(checksum);
}

static uint64_t checksum_of(struct bytes packed, struct bytes head)
{
    return XXH3_64bits_withSeed(packed.data + sizeof(uint64_t), packed.size - sizeof(uint64_t), stated_checksum(head));
}

bool columns_pack(const byte_array *columns, size_t count, struct bytes head, struct arena *arena, struct bytes *packed,
                  struct error *err)
{
    static const uint8_t prefix[PREFIX_BYTES] = {[PREFIX_BYTES - 1] = FORMAT_VERSION};
    ZSTD_CCtx *context = ZSTD_createCCtx();
    byte_array out = {0};
    bool ok = context;

    byte_array_append(arena, &out, prefix, PREFIX_BYTES);
    for (size_t i = 0; ok && i < COUNT_OF(compression); i++)
        ZSTD_CCtx_setParameter(context, compression[i].name, compression[i].value);
    for (size_t i = 0; ok && i < count; i++) {
        if (!columns[i].count)
            continue;
        column_put(arena, &out, i);
        size_t bound = ZSTD_compressBound(columns[i].count);
        if (!array_reserve(arena, &out, bound))
            break;
        size_t size = ZSTD_compress2(context, out.items + out.count, bound, columns[i].items, columns[i].count);
        ok = !ZSTD_isError(size);
        out.count += ok ? size : 0;
    }
    ZSTD_freeCCtx(context);
    if (!arena_check(arena, err) || !out.items)
        return false;
    *packed = byte_array_view(&out);
    uint64_t checksum = htole64(checksum_of(*packed, head));
    memcpy(out.items, &checksum, sizeof checksum);
    return ok || error_set(err, ERROR_SYSTEM, "out of memory");
}

bool columns_check(struct bytes packed, struct bytes head, struct error *err)
{
    if (packed.size < PREFIX_BYTES || checksum_of(packed, head) != stated_checksum(packed))
        return error_set(err, ERROR_DAMAGE, "its checksum is wrong");
    uint8_t version = packed.data[PREFIX_BYTES - 1];
    return version == FORMAT_VERSION || version == UNTAGGED_VERSION ||
           error_set(err, ERROR_DAMAGE, "its format is unknown");
}

static bool unpack_one(ZSTD_DCtx *context, struct bytes frame, struct arena *arena, struct column_reader *column,
                       struct error *err)
{
    unsigned long long size = ZSTD_getFrameContentSize(frame.data, frame.size);

    if (size > COLUMN_MAX_BYTES)
        return error_set(err, ERROR_DAMAGE, "a column is too large");
    uint8_t *data = arena_resize(arena, NULL, size);
    if (!data)
        return arena_error(arena, err);
    if (ZSTD_decompressDCtx(context, data, size, frame.data, frame.size) != size)
        return error_set(err, ERROR_DAMAGE, "a column cannot be decompressed");
    *column = (struct column_reader){data, data + size};
    return true;
}

bool columns_unpack(struct bytes packed, uint32_t wanted, struct arena *arena, struct column_reader *columns,
                    struct error *err)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    struct column_reader in = {packed.data + PREFIX_BYTES, packed.data + packed.size};
    bool has_tags = packed.data[PREFIX_BYTES - 1] != UNTAGGED_VERSION;
    bool ok = context || error_set(err, ERROR_SYSTEM, "out of memory");

    for (uint64_t position = 0; ok && column_has_more(&in); position++) {
        uint64_t tag = has_tags ? column_take(&in) : position;
        struct bytes frame = {in.next, ZSTD_findFrameCompressedSize(in.next, (size_t)(in.end - in.next))};
        ok = !ZSTD_isError(frame.size) || error_set(err, ERROR_DAMAGE, "a column is cut short");
        if (ok && tag < CHAR_BIT * sizeof wanted && wanted & COLUMN_BIT(tag))
            ok = unpack_one(context, frame, arena, &columns[tag], err);
        in.next += ok ? frame.size : 0;
    }
    ZSTD_freeDCtx(context);
    return ok;
}
