#include "remote/symbols/symbol_table.h"

#include <stdlib.h>

/* Hand-written assembly often states no size. It then reaches to the next function, or the end of its section. */
static uint64_t end_of_unsized(Elf *elf, const GElf_Sym *symbol, uint32_t table_type)
{
    GElf_Shdr section;

    return table_type == SHT_SYMTAB && gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section)
               ? section.sh_addr + section.sh_size
               : symbol->st_value;
}

static void read_section(Elf *elf, Elf_Data *data, const GElf_Shdr *header, struct arena *arena, symbol_table *table)
{
    GElf_Ehdr file_header;
    GElf_Sym symbol;
    /* On 32-bit Arm the lowest bit says which instruction set a function uses. */
    uint64_t mask = gelf_getehdr(elf, &file_header) && file_header.e_machine == EM_ARM ? ~UINT64_C(1) : UINT64_MAX;

    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF || !name || !*name)
            continue;
        uint64_t address = symbol.st_value & mask;
        uint32_t rank = (uint32_t)!symbol.st_size << 31 | (uint32_t)(GELF_ST_BIND(symbol.st_info) == STB_LOCAL) << 30 |
                        (uint32_t)table->count;
        uint64_t end = symbol.st_size ? address + symbol.st_size : end_of_unsized(elf, &symbol, header->sh_type);
        array_add(arena, table, (struct function_symbol){address, end, name, rank});
    }
}

static void read_file(Elf *elf, struct arena *arena, symbol_table *table)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            read_section(elf, elf_getdata(section, NULL), &header, arena, table);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct function_symbol *a = left, *b = right;

    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(b->rank, a->rank);
}

symbol_table symbol_table_read(Elf *first, Elf *second, struct arena *arena)
{
    symbol_table table = {0};

    read_file(first, arena, &table);
    read_file(second, arena, &table);
    if (table.count)
        qsort(table.items, table.count, sizeof *table.items, compare_symbols);
    return table;
}

const char *symbol_table_find(const symbol_table *table, uint64_t address)
{
    size_t low = 0, high = table->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && address < table->items[low - 1].end ? table->items[low - 1].name : NULL;
}
