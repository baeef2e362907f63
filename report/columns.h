/* report/columns.h: a table for the terminal, with each column as wide as its widest cell. */
#pragma once

#include <stdio.h>

#include "core/arena.h"

#define COLUMNS_MAX 16

/* Start with the first two members set, and the rest zero. A failure shows in the arena. */
struct columns {
    struct arena *arena;
    const char *alignments; /* It has 'l' or 'r' for each column, and at most COLUMNS_MAX of them. */
    ARRAY(const char *) cells;
};

/* Cells fill the rows from left to right. They are borrowed, and may hold any text. */
void columns_add(struct columns *table, const char *const *cells, size_t count);
void columns_write(const struct columns *table, FILE *out);

#define COLUMNS_ADD(table, ...) \
    columns_add(table, (const char *const[]){__VA_ARGS__}, COUNT_OF(((const char *const[]){__VA_ARGS__})))
