/* remote/symbols/symbol_table.h: the functions in an ELF file's symbol tables, by address. For the helper only. */
#pragma once

#include <gelf.h>

#include "core/arena.h"

struct function_symbol {
    uint64_t address, end;
    const char *name; /* The file's. */
    uint32_t rank;    /* Among those at one address, the lowest is used. */
};

typedef ARRAY(struct function_symbol) symbol_table;

/* Accepts NULL for either file. */
symbol_table symbol_table_read(Elf *first, Elf *second, struct arena *arena);
/* NULL unless a function holds the address: the nearest export of a stripped file would be a wrong name. */
const char *symbol_table_find(const symbol_table *table, uint64_t address);
