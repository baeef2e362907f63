/* The process that elf_lookup() starts. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/demangle.h"
#include "remote/symbols/elf_lookup.h"

#define HEAP_MAX_BYTES (4096 * MIB)
#define OUTPUT_MAX_BYTES (512 * MIB)
#define MAX_NESTING 1024

/* Symbol tables. */

struct function_symbol {
    uint64_t address, end;
    const char *name; /* The file's. */
    uint32_t rank;    /* Among those at one address, the lowest is used. */
};

typedef ARRAY(struct function_symbol) symbol_table;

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

static symbol_table symbol_table_read(Elf *first, Elf *second, struct arena *arena)
{
    symbol_table table = {0};

    read_file(first, arena, &table);
    read_file(second, arena, &table);
    if (table.count)
        qsort(table.items, table.count, sizeof *table.items, compare_symbols);
    return table;
}

static const char *symbol_table_find(const symbol_table *table, uint64_t address)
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

/* DWARF scopes. */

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

static void dwarf_scopes_find(struct dwarf_scopes *found, Dwarf *dwarf)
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

/* Writing the frames. */

/* A name or a path, made ready once for each string of the file. */
struct known_text {
    struct text_key {
        const char *text, *folder;
    } key;
    const char *shown;
};

struct helper {
    struct arena arena;
    symbol_table symbols;
    struct dwarf_scopes found;
    TABLE(struct known_text) texts;
};

struct source_line {
    const char *file;
    int line;
};

static const char *make_printable(struct arena *arena, const char *text)
{
    struct demangled printable;

    text_printable(printable.text, sizeof printable.text, bytes_of(text));
    return arena_printf(arena, "%s", printable.text);
}

/* A path has a folder, which may be empty, and a name has none. */
static const char *show(struct helper *helper, const char *text, const char *folder)
{
    struct text_key key = {text, folder};
    uint32_t id = text ? table_intern(&helper->arena, &helper->texts, &key) : NO_ID;
    struct demangled demangled;

    if (id == NO_ID)
        return "";
    const char **shown = &helper->texts.items[id].shown;
    if (*shown)
        return *shown;
    if (!folder) /* A symbol may end in its version. */
        text = demangle(arena_printf(&helper->arena, "%.*s", (int)strcspn(text, *text == '_' ? "@" : ""), text),
                        &demangled);
    else if (*folder && *text != '/' && !bytes_start_with(bytes_of(text), folder))
        text = arena_printf(&helper->arena, "%s/%s", folder, text);
    return *shown = make_printable(&helper->arena, text);
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static int number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;

    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 && number <= INT_MAX ? (int)number : 0;
}

/* A C++ function with no linkage name, such as a static one or a lambda, has its scope and types only in its symbol. */
static void name_scope(struct helper *helper, struct scope *scope, uint64_t address)
{
    const char *name = text_attribute(&scope->die, DW_AT_linkage_name);
    const char *symbol = scope->caller ? NULL : symbol_table_find(&helper->symbols, address);

    name = name ? name : text_attribute(&scope->die, DW_AT_MIPS_linkage_name);
    name = name || !symbol || !bytes_start_with(bytes_of(symbol), "_Z") ? name : symbol;
    name = name ? name : text_attribute(&scope->die, DW_AT_name);
    scope->name = show(helper, name ? name : symbol, NULL);
    if (dwarf_decl_line(&scope->die, &scope->first_line) != 0)
        scope->first_line = 0;
}

static struct source_line call_site_of(Dwarf_Die *die)
{
    Dwarf_Die unit;
    Dwarf_Files *files;
    struct source_line site = {NULL, number_attribute(die, DW_AT_call_line)};

    if (dwarf_diecu(die, &unit, NULL, NULL) && dwarf_getsrcfiles(&unit, &files, NULL) == 0)
        site.file = dwarf_filesrc(files, (size_t)number_attribute(die, DW_AT_call_file), NULL, NULL);
    return site;
}

/* printf() would take a third of this process's time. */
static void write_number(int number, char follower)
{
    char digits[16], *at = digits + sizeof digits;

    *--at = follower;
    for (number = MAX(number, 0); at == digits + sizeof digits - 1 || number; number /= 10)
        *--at = (char)('0' + number % 10);
    fwrite_unlocked(at, 1, (size_t)(digits + sizeof digits - at), stdout);
}

static void write_frame(const char *name, const char *file, int line, int first_line)
{
    fputs_unlocked(*name ? name : FRAME_UNKNOWN, stdout);
    putchar_unlocked('\t');
    fputs_unlocked(file, stdout);
    putchar_unlocked('\t');
    write_number(line, '\t');
    write_number(first_line, '\n');
}

static void write_place(struct helper *helper, const struct place *place)
{
    struct scope *scopes = helper->found.scopes.items;
    Dwarf_Die *unit = place->unit ? &scopes[place->unit].die : NULL;
    Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, place->address) : NULL;
    const char *folder = unit ? text_attribute(unit, DW_AT_comp_dir) : NULL;
    struct source_line at = {0};

    folder = folder ? folder : "";
    if (row && dwarf_lineno(row, &at.line) == 0)
        at.file = dwarf_linesrc(row, NULL, NULL);
    const char *symbol = place->scope ? NULL : symbol_table_find(&helper->symbols, place->address);
    if (symbol)
        write_frame(show(helper, symbol, NULL), show(helper, at.file, folder), at.line, 0);

    uint32_t id = place->scope;
    for (size_t count = 0; id && count < SYMBOL_MAX_FRAMES; count++, id = scopes[id].caller) {
        struct scope *scope = &scopes[id];
        if (!scope->name)
            name_scope(helper, scope, place->address);
        write_frame(scope->name, show(helper, at.file, folder), at.line, scope->first_line);
        if (scope->caller)
            at = call_site_of(&scope->die);
    }
    putchar_unlocked('\0');
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(((const struct place *)left)->address, ((const struct place *)right)->address);
}

static int compare_indexes(const void *left, const void *right)
{
    return COMPARE(((const struct place *)left)->index, ((const struct place *)right)->index);
}

static void answer(struct helper *helper, Dwarf *dwarf)
{
    ARRAY(struct place) places = {0};
    bool is_in_order = true;

    for (uint64_t address; fread(&address, sizeof address, 1, stdin) == 1;) {
        struct place place = {address, (uint32_t)places.count};
        is_in_order &= !places.count || places.items[places.count - 1].address <= address;
        array_add(&helper->arena, &places, place);
    }
    if (!is_in_order)
        qsort(places.items, places.count, sizeof *places.items, compare_addresses);
    helper->found = (struct dwarf_scopes){&helper->arena, places.items, places.count};
    dwarf_scopes_find(&helper->found, dwarf);
    if (!is_in_order)
        qsort(places.items, places.count, sizeof *places.items, compare_indexes);
    for (size_t i = 0; i < places.count && helper->found.scopes.items && !helper->arena.failure; i++)
        write_place(helper, &places.items[i]);
}

static void confine(void)
{
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    if (score >= 0) { /* If memory runs out, this process is to go and not the daemon. */
        dprintf(score, "1000");
        close(score);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){OUTPUT_MAX_BYTES, OUTPUT_MAX_BYTES});
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    setrlimit(RLIMIT_DATA, &(struct rlimit){HEAP_MAX_BYTES, HEAP_MAX_BYTES});
#endif
}

int elf_helper_main(void)
{
    struct helper helper = {0};
    struct error err;

    confine();
    elf_version(EV_CURRENT);
    Elf *best = elf_begin(ELF_HELPER_BEST_FD, ELF_C_READ_MMAP, NULL);
    Elf *binary = elf_begin(ELF_HELPER_BINARY_FD, ELF_C_READ_MMAP, NULL);
    Dwarf *dwarf = dwarf_begin_elf(best, DWARF_C_READ, NULL), *shared = dwarf_begin(ELF_HELPER_SHARED_FD, DWARF_C_READ);
    if (dwarf && shared)
        dwarf_setalt(dwarf, shared);
    helper.symbols = symbol_table_read(best, binary, &helper.arena);
    answer(&helper, dwarf);

    bool ok = arena_check(&helper.arena, &err) &&
              ((fflush(stdout) == 0 && !ferror(stdout)) || error_errno(&err, "write the names"));
    if (!ok)
        fputs(err.message, stderr);
    arena_release(&helper.arena);
    dwarf_end(dwarf);
    dwarf_end(shared);
    elf_end(binary);
    elf_end(best);
    return !ok;
}
