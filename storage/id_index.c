/* storage/id_index.c: the index is a list of 32-bit hashes, which is searched from end to end. That is a twentieth of
 * what the ids take in a plain segment, and it is written at the end of one table. An index that is sorted by id would
 * rewrite a page for each id.
 *
 * A plain segment has a row for each profile that brought new ids, and a block has one row. A blob starts with the
 * XXH32 checksum of the rest, and all its numbers are little-endian. */
#include "storage/id_index.h"

#include <endian.h>
#include <stdlib.h>
#include <xxhash.h>

#include "storage/format_1.h"
#include "storage/json_rows.h"

#define ROW_BYTES 20 /* A row takes about this much besides its hashes. */

/* A key's place here is its bit in a row's `keys`, and the seed of its hashes. */
static const char *const id_keys[] = {ATTRIBUTE_SPAN_ID, ATTRIBUTE_TRACE_ID};

static unsigned place_of(const char *key)
{
    return strcmp(key, id_keys[0]) != 0;
}

static uint32_t hash_id(struct bytes id, unsigned place)
{
    return htole32((uint32_t)XXH3_64bits_withSeed(id.data, id.size, place));
}

static int compare_hashes(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

struct id_index_row id_index_make(const struct string_table *strings, size_t first, struct arena *arena)
{
    struct id_index_row row = {0};
    id_array words = {0};
    size_t count = 1;

    for (size_t i = first; i < strings->strings.count; i++) {
        for (unsigned place = 0; place < COUNT_OF(id_keys); place++) {
            struct bytes id = attributes_find_id(string_table_get(strings, (uint32_t)i), id_keys[place]);
            if (id.size && !words.count)
                array_add(arena, &words, 0); /* This is the place of the checksum. */
            if (id.size)
                array_add(arena, &words, hash_id(id, place));
            row.keys |= id.size ? 1U << place : 0;
        }
    }
    if (arena->failure || !words.count)
        return (struct id_index_row){0};
    /* The spans of a trace repeat its id, and sorting brings the repeats together. */
    qsort(words.items + 1, words.count - 1, sizeof *words.items, compare_hashes);
    for (size_t i = 1; i < words.count; i++)
        if (i == 1 || words.items[i] != words.items[count - 1])
            words.items[count++] = words.items[i];
    words.items[0] = htole32(XXH32(words.items + 1, (count - 1) * sizeof *words.items, 0));
    row.hashes = (struct bytes){(const uint8_t *)words.items, count * sizeof *words.items};
    return row;
}

int64_t id_index_save(struct database *db, int64_t segment_id, size_t first, struct id_index_row row)
{
    if (!row.keys)
        return 0;
    DB_RUN(db, "INSERT OR FAIL INTO _id_index (id, keys, hashes) VALUES (:id, :keys, :hashes)",
           INTEGER(":id", tree_row_id(segment_id, (uint32_t)first)), INTEGER(":keys", row.keys),
           BLOB(":hashes", row.hashes));
    return ROW_BYTES + (int64_t)row.hashes.size;
}

void id_index_delete(struct database *db, int64_t segment_id)
{
    DB_RUN(db, "DELETE FROM _id_index WHERE id BETWEEN :first AND :last", TREE_ROW_RANGE(segment_id));
}

/* Format 1 has no attributes, and a file that has not been migrated lacks the table. */
bool id_index_has_key(struct database *db, int64_t segment_id, const char *key)
{
    return !format_1_is_whole_file(db) &&
           DB_INTEGER(db, "SELECT 1 FROM _id_index WHERE id BETWEEN :first AND :last AND keys & :bit LIMIT 1",
                      TREE_ROW_RANGE(segment_id), INTEGER(":bit", 1U << place_of(key)));
}

/* `wanted` is sorted. A blob that is damaged may have any hash. */
static bool blob_may_have(const uint8_t *blob, size_t size, const uint32_t *wanted, size_t count)
{
    uint32_t word;

    if (size < sizeof word)
        return true;
    memcpy(&word, blob, sizeof word);
    if (le32toh(word) != XXH32(blob + sizeof word, size - sizeof word, 0))
        return true;
    for (size_t at = sizeof word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, blob + at, sizeof word);
        if (count == 1 ? word == *wanted : bsearch(&word, wanted, count, sizeof word, compare_hashes) != NULL)
            return true;
    }
    return false;
}

bool id_index_may_have(struct database *db, int64_t segment_id, const struct wanted_ids *ids)
{
    uint32_t *wanted = calloc(ids->values.count, sizeof *wanted);
    bool may_have = !wanted;
    struct error ignored;

    for (size_t i = 0; wanted && i < ids->values.count; i++)
        wanted[i] = hash_id(bytes_of(ids->values.items[i]), place_of(ids->key));
    if (wanted && !format_1_is_whole_file(db)) {
        qsort(wanted, ids->values.count, sizeof *wanted, compare_hashes);
        sqlite3_stmt *row =
            DB_QUERY(db, "SELECT hashes FROM _id_index WHERE id BETWEEN :first AND :last", TREE_ROW_RANGE(segment_id));
        while (!may_have && db_step(db, row)) {
            const uint8_t *blob = sqlite3_column_blob(row, 0);
            may_have = blob_may_have(blob, (size_t)sqlite3_column_bytes(row, 0), wanted, ids->values.count);
        }
    }
    free(wanted);
    return !db_check(db, &ignored) || may_have;
}
