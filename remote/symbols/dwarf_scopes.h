/* remote/symbols/dwarf_scopes.h: finds the function, inlined or not, that holds each of many addresses. It walks each
 * unit that has any of them once, where libdw's own look-up would walk one for every address. For the helper only. */
#pragma once

#include <elfutils/libdw.h>

#include "core/arena.h"

struct scope {
    Dwarf_Die die;
    uint32_t caller;  /* The scope that it is inlined into, or 0. */
    const char *name; /* NULL until it is needed. */
    int first_line;
};

struct place {
    uint64_t address;
    uint32_t index; /* In the input. */
    uint32_t scope; /* The innermost, or 0. */
    uint32_t unit;  /* The scope of the unit that has its line, or 0. */
};

/* Start with the first three members set. Scope 0 is none. */
struct dwarf_scopes {
    struct arena *arena;
    struct place *places; /* In order of address. */
    size_t place_count;
    ARRAY(struct scope) scopes;
};

/* Accepts NULL. What is damaged is passed over. */
void dwarf_scopes_find(struct dwarf_scopes *found, Dwarf *dwarf);
