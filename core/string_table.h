/* core/string_table.h: stores each distinct string once, under a small id, so that equal strings have equal ids. Every
 * string in a table is valid text (core/text.h). The arena owns the strings, and they never move. */
#pragma once

#include "core/table.h"

struct string_table {
    struct arena *arena;
    ARRAY(struct bytes) strings; /* Indexed by id. Each string is followed by a NUL, and id 0 is the empty string. */
    struct index index;
    size_t text_bytes;  /* This is the length of all the strings together. */
    byte_array scratch; /* Invalid text is repaired here before it is stored. */
};

/* Returns false if the arena fails. */
bool string_table_init(struct string_table *table, struct arena *arena);
/* Returns the id of `text`. New text is copied, and repaired by text_append_valid(). Returns 0 if the arena fails. */
uint32_t string_table_intern(struct string_table *table, struct bytes text);
/* Returns the id of `text`, or 0 if the table lacks it. */
uint32_t string_table_find(const struct string_table *table, struct bytes text);
/* Adds valid text that is followed by a NUL and lasts as long as the table, without copying or indexing it. That suits
 * a table that is only read by id afterwards. Returns 0 if the arena fails. */
uint32_t string_table_append(struct string_table *table, struct bytes text);

static inline uint32_t string_table_add(struct string_table *table, const char *text)
{
    return string_table_intern(table, bytes_of(text));
}

static inline const char *string_table_get(const struct string_table *table, uint32_t id)
{
    return (const char *)table->strings.items[id].data;
}

/* Adds the text, and returns the table's own copy of it. That is empty if the arena fails. */
static inline const char *string_table_keep(struct string_table *table, const char *text)
{
    return string_table_get(table, string_table_add(table, text));
}
