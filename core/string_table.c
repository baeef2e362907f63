/* core/string_table.c: an array of strings with a hash index, like a TABLE but with keys of any length. Only valid text
 * is stored, so a string that is found needs no validation, and each distinct valid string is validated once. */
#include "core/string_table.h"

#include <xxhash.h>

#include "core/text.h"

bool string_table_init(struct string_table *table, struct arena *arena)
{
    *table = (struct string_table){.arena = arena};
    array_add(arena, &table->strings, bytes_of(""));
    return table->strings.count == 1;
}

/* Returns the slot that holds `text`, or the free slot where it belongs. */
static struct index_slot *find_slot(const struct string_table *table, struct bytes text, uint32_t *hash)
{
    *hash = (uint32_t)XXH3_64bits_withSeed(text.data, text.size, hash_seed);
    for (uint32_t at = *hash;; at++) {
        struct index_slot *slot = &table->index.slots[at & (table->index.capacity - 1)];
        if (!slot->id_plus_one ||
            (slot->hash == *hash && bytes_equal(table->strings.items[slot->id_plus_one - 1], text)))
            return slot;
    }
}

uint32_t string_table_intern(struct string_table *table, struct bytes text)
{
    uint32_t hash;

    if (!text.size || !array_reserve(table->arena, &table->strings, 1) ||
        !index_reserve(table->arena, &table->index, table->strings.count))
        return 0;

    struct index_slot *slot = find_slot(table, text, &hash);
    if (!slot->id_plus_one && !text_is_valid(text)) { /* The table may already have its repaired form. */
        table->scratch.count = 0;
        text_append_valid(table->arena, &table->scratch, text);
        text = byte_array_view(&table->scratch);
        slot = find_slot(table, text, &hash);
    }
    if (!slot->id_plus_one) {
        const char *copy = arena_copy(table->arena, text);
        if (!copy)
            return 0;
        table->strings.items[table->strings.count++] = (struct bytes){(const uint8_t *)copy, text.size};
        table->text_bytes += text.size;
        *slot = (struct index_slot){hash, (uint32_t)table->strings.count};
    }
    return slot->id_plus_one - 1;
}

uint32_t string_table_find(const struct string_table *table, struct bytes text)
{
    uint32_t hash, id_plus_one = table->index.capacity ? find_slot(table, text, &hash)->id_plus_one : 0;

    return id_plus_one ? id_plus_one - 1 : 0;
}

uint32_t string_table_append(struct string_table *table, struct bytes text)
{
    if (!array_reserve(table->arena, &table->strings, 1))
        return 0;
    table->text_bytes += text.size;
    table->strings.items[table->strings.count] = text;
    return (uint32_t)table->strings.count++;
}
