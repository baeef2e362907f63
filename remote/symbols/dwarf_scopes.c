#include "remote/symbols/dwarf_scopes.h"

#include <dwarf.h>

#define MAX_NESTING 1024

static size_t first_place_from(const struct dwarf_scopes *found, uint64_t address)
{
    size_t low = 0, high = found->place_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (found->places[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Makes `die` the unit or the scope of the places that it holds. Returns its scope, or 0 if it holds none. */
static uint32_t claim(struct dwarf_scopes *found, Dwarf_Die *die, bool is_unit, uint32_t unit, uint32_t caller)
{
    uint32_t id = (uint32_t)found->scopes.count;
    Dwarf_Addr base, start, end;
    bool holds_any = false;

    if (!array_reserve(found->arena, &found->scopes, 1))
        return 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        /* The linker leaves code that it has discarded at address 0. */
        for (size_t i = first_place_from(found, start); start && i < found->place_count; i++) {
            struct place *place = &found->places[i];
            if (place->address >= end)
                break;
            /* Several units can describe one copy of an inline function. The first keeps it. */
            if (is_unit ? place->unit != 0 : place->unit != unit)
                continue;
            *(is_unit ? &place->unit : &place->scope) = id;
            holds_any = true;
        }
    }
    if (holds_any)
        found->scopes.items[found->scopes.count++] = (struct scope){*die, caller};
    return holds_any ? id : 0;
}

/* A function can lie within a namespace, a type, or another function that holds none of the places. */
static void walk_children(struct dwarf_scopes *found, Dwarf_Die *parent, uint32_t unit, uint32_t caller, int nesting)
{
    Dwarf_Die die;

    if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        uint32_t scope;
        switch (dwarf_tag(&die)) {
        case DW_TAG_subprogram:
            if (!dwarf_hasattr(&die, DW_AT_declaration))
                walk_children(found, &die, unit, claim(found, &die, false, unit, 0), nesting + 1);
            break;
        case DW_TAG_inlined_subroutine:
            scope = claim(found, &die, false, unit, caller);
            if (scope)
                walk_children(found, &die, unit, scope, nesting + 1);
            break;
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
        case DW_TAG_enumeration_type:
            walk_children(found, &die, unit, caller, nesting + 1);
            break;
        default:
            break;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
}

void dwarf_scopes_find(struct dwarf_scopes *found, Dwarf *dwarf)
{
    Dwarf_Die die, split_die;
    uint8_t type;

    array_add(found->arena, &found->scopes, (struct scope){0});
    for (Dwarf_CU *unit = NULL; dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL) == 0;) {
        uint32_t scope = type == DW_UT_compile || type == DW_UT_skeleton ? claim(found, &die, true, 0, 0) : 0;
        if (!scope)
            continue;
        bool is_split = type == DW_UT_skeleton &&
                        dwarf_cu_info(unit, NULL, NULL, NULL, &split_die, NULL, NULL, NULL) == 0 && split_die.addr;
        walk_children(found, is_split ? &split_die : &die, scope, 0, 0);
    }
}
