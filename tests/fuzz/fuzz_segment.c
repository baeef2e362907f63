/* What lies behind the checksums of a segment. The input is its columns, each after its size in two bytes. The first
 * two also stand for the packed rows of a plain segment. */
#include <endian.h>
#include <xxhash.h>

#include "storage/packed_rows.h"
#include "storage/segment/columns.h"
#include "storage/sql.h"
#include "tests/fuzz/fuzz.h"

static byte_array take_column(struct bytes *rest, struct arena *arena)
{
    size_t prefix = MIN(rest->size, 2), size = prefix == 2 ? rest->data[0] | (size_t)rest->data[1] << 8 : 0;
    byte_array column = {0};

    byte_array_append(arena, &column, rest->data + prefix, MIN(size, rest->size - prefix));
    *rest = (struct bytes){rest->data + prefix + column.count, rest->size - prefix - column.count};
    return column;
}

static struct bytes body_of(void *block)
{
    return ((struct block *)block)->body;
}

static void read_sealed(const byte_array *columns, size_t choice, struct arena *arena)
{
    struct block block;
    struct error err;

    REQUIRE(columns_pack(columns, HEAD_COLUMN_COUNT, (struct bytes){0}, arena, &block.head, &err) &&
            columns_pack(columns + HEAD_COLUMN_COUNT, BODY_COLUMN_COUNT, block.head, arena, &block.body, &err));
    for (enum read_depth depth = READ_SAMPLES; depth <= READ_FUNCTIONS; depth++) {
        struct segment_request request = {depth, TIME_RANGE_ALL};
        struct profile profile;
        if (fuzz_accepts(profile_init(&profile, arena, NULL, &err) &&
                             block_decode(block.head, body_of, &block, &request, &profile, &err),
                         &err))
            fuzz_check_profile(&profile, choice);
    }
}

static void put_blob(struct database *db, const char *sql, byte_array blob, struct arena *arena)
{
    uint32_t checksum = htole32((uint32_t)XXH3_64bits(blob.items, blob.count));

    byte_array_append(arena, &blob, &checksum, sizeof checksum);
    DB_RUN(db, sql, INTEGER(":id", 1), BLOB(":data", byte_array_view(&blob)));
}

static void read_plain(const byte_array *columns, size_t choice, struct arena *arena)
{
    static struct database db;
    struct profile profile;
    struct error err;

    if (!db.connection && sqlite3_open(":memory:", &db.connection) == SQLITE_OK)
        db_execute(&db, sql_schema_1);
    db_run(&db, "BEGIN", NULL);
    put_blob(&db, sql_add_packed_tree, columns[0], arena);
    put_blob(&db, sql_add_packed_samples, columns[1], arena);
    REQUIRE(db_check(&db, &err));
    if (profile_init(&profile, arena, NULL, &err)) {
        struct series series = profile_series(&profile, EVENT_CPU, UNIT_NS, KIND_DELTA);
        profile_add_window(&profile, &(struct window){profile_intern_series(&profile, &series), false, 0, 1, 0, 1});
        packed_tree_load(&db, 1, &profile.tree, true);
        struct tree_size size = tree_size_of(&profile.tree);
        packed_samples_load(&db, 1, 0, &size, &profile);
        if (fuzz_accepts(db_check(&db, &err) && arena_check(arena, &err), &err))
            fuzz_check_profile(&profile, choice);
    }
    db_run(&db, "ROLLBACK", NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {.limit_bytes = FUZZ_LIMIT_BYTES};
    byte_array columns[HEAD_COLUMN_COUNT + BODY_COLUMN_COUNT];
    struct bytes rest = {data, size};

    for (size_t i = 0; i < COUNT_OF(columns); i++)
        columns[i] = take_column(&rest, &arena);
    read_sealed(columns, size, &arena);
    read_plain(columns, size, &arena);
    arena_release(&arena);
    return 0;
}
