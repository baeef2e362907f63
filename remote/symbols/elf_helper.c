/* remote/symbols/elf_helper.c: the helper process that elf_lookup() starts. elf_lookup.h describes its input and
 * output.
 *
 * It sorts the addresses, and walks each DWARF compilation unit that holds any of them once, noting the innermost
 * function or inlined call at each address. libdw's own lookup would walk a unit again for every address. The frames of
 * an address are then the chain from that scope out to its function. Where DWARF has no function, the ELF symbol tables
 * give the name. */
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
#define MAX_NESTING 1024 /* Bounds the recursion on damaged DWARF. */

/* Symbol tables. */

struct function_symbol {
    uint64_t address, end;
    const char *name; /* Points into the ELF file's string table. */
    uint32_t rank;    /* Of several symbols at one address, the one with the lowest rank is used. */
};

typedef ARRAY(struct function_symbol) symbol_table;

/* Hand-written assembly often states no size. Such a function reaches to the next one, or to the end of its section.
 * That holds only in a full symbol table: among the exports alone, the next function may be missing. */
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
        /* A symbol with a size is preferred, then one that is not local, and then the earlier one. */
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

/* The preferred symbol of an address sorts last, which is the one that symbol_table_find() arrives at. */
static int compare_symbols(const void *left, const void *right)
{
    const struct function_symbol *a = left, *b = right;

    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(b->rank, a->rank);
}

/* Returns the functions of both files, sorted by address. Either file may be NULL. */
static symbol_table symbol_table_read(Elf *first, Elf *second, struct arena *arena)
{
    symbol_table table = {0};

    read_file(first, arena, &table);
    read_file(second, arena, &table);
    if (table.count)
        qsort(table.items, table.count, sizeof *table.items, compare_symbols);
    return table;
}

/* Returns NULL unless a function contains the address. In a stripped file, the nearest export would be a wrong name. */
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

/* A compilation unit, a function or an inlined call that contains at least one of the addresses. */
struct scope {
    Dwarf_Die die;
    uint32_t caller;  /* The scope that it is inlined into, or 0. */
    const char *name; /* This is NULL until name_scope() sets it and `first_line`. */
    int first_line;
};

/* One of the addresses that were asked for. */
struct place {
    uint64_t address;
    uint32_t index; /* Its position in the input. */
    uint32_t scope; /* The innermost function or inlined call that contains it, or 0. */
    uint32_t unit;  /* The compilation unit whose line table covers it, or 0. */
};

/* Start with the first three members set. Scopes are referred to by index, and index 0 means none. */
struct dwarf_scopes {
    struct arena *arena;
    struct place *places; /* These are sorted by address. */
    size_t place_count;
    ARRAY(struct scope) scopes;
};

/* The index of the first place at or after `address`. */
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

/* Makes `die` the unit, or the innermost scope, of the places in its address ranges. Returns its new scope, or 0 if it
 * contains no place. The walk goes from the outside in, so an inner scope overwrites the outer one. */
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

/* Claims places for the functions and inlined calls under `parent`. A function can be nested in a namespace, a type, or
 * another function that itself contains no place, so those are entered too. */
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

/* Sets the unit and the scope of each place. `dwarf` may be NULL, and damaged parts of it are skipped. */
static void dwarf_scopes_find(struct dwarf_scopes *found, Dwarf *dwarf)
{
    Dwarf_Die die, split_die;
    uint8_t type;

    array_add(found->arena, &found->scopes, (struct scope){0});
    for (Dwarf_CU *unit = NULL; dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL) == 0;) {
        uint32_t scope = type == DW_UT_compile || type == DW_UT_skeleton ? claim(found, &die, true, 0, 0) : 0;
        if (!scope)
            continue;
        /* With -gsplit-dwarf the unit is only a skeleton, and its functions are in a .dwo file. */
        bool is_split = type == DW_UT_skeleton &&
                        dwarf_cu_info(unit, NULL, NULL, NULL, &split_die, NULL, NULL, NULL) == 0 && split_die.addr;
        walk_children(found, is_split ? &split_die : &die, scope, 0, 0);
    }
}

/* Writing the frames. */

/* A name or a path in the form in which it is written out. It is keyed by the address of the file's string, so each
 * string is demangled only once. */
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

/* Returns the printable form of `text`, or "" if that is NULL. If `folder` is NULL, the text is a function's name, and
 * is demangled. Otherwise it is a path, and a relative one is joined to `folder`. */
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
    if (!folder) /* A symbol may end in "@VERSION", which the demangler does not accept. */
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

    if (!name)
        name = text_attribute(&scope->die, DW_AT_MIPS_linkage_name);
    if (!name && symbol && bytes_start_with(bytes_of(symbol), "_Z"))
        name = symbol;
    if (!name)
        name = text_attribute(&scope->die, DW_AT_name);
    scope->name = show(helper, name ? name : symbol, NULL);
    if (dwarf_decl_line(&scope->die, &scope->first_line) != 0)
        scope->first_line = 0;
}

/* The line in the caller at which the inlined call `die` stands. */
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

/* Writes the frames of one address. The innermost frame's line comes from the line table, and each outer frame's line
 * is the call site of the frame inside it. */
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

/* Reads all the addresses, and writes their frames in the order in which they came. */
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

/* Limits what a hostile file can make this process use, and makes it end with its parent. */
static void confine(void)
{
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    if (score >= 0) { /* If memory runs out, the kernel should kill this process and not the daemon. */
        dprintf(score, "1000");
        close(score);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){OUTPUT_MAX_BYTES, OUTPUT_MAX_BYTES});
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* Sanitizers map far more than the limit. */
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

    bool ok = arena_check(&helper.arena, &err);
    if (ok && (fflush(stdout) != 0 || ferror(stdout)))
        ok = error_errno(&err, "write the symbols");
    if (!ok)
        fputs(err.message, stderr);
    arena_release(&helper.arena);
    dwarf_end(dwarf);
    dwarf_end(shared);
    elf_end(binary);
    elf_end(best);
    return !ok;
}
