/* core/string_table.h: each distinct string once, under a small id. Every string in it is valid text. */
#pragma once

#include "core/table.h"

struct string_table {
    struct arena *arena;
    ARRAY(struct bytes) strings; /* Each is followed by a NUL. Id 0 is the empty string. */
    struct index index;
    byte_array scratch;
};

/* False if the arena fails. */
bool string_table_init(struct string_table *table, struct arena *arena);
/* Copies `text`, made valid as text_append_valid() does. Returns 0 if the arena fails. */
uint32_t string_table_intern(struct string_table *table, struct bytes text);

static inline uint32_t string_table_add(struct string_table *table, const char *text)
{
    return string_table_intern(table, bytes_of(text));
}

static inline const char *string_table_get(const struct string_table *table, uint32_t id)
{
    return (const char *)table->strings.items[id].data;
}
