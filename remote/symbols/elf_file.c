/* remote/symbols/elf_file.c: reads an ELF file's headers with libelf, and relates a process's mappings to the file's
 * code segments. This code runs inside the daemon on files that nobody vouches for, so it reads only headers and a few
 * small sections. Symbol tables and DWARF are left to the helper process (elf_helper.c). */
#include "remote/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* libelf loads the section headers, the section names and the notes whole, and outside the memory budget. */
#define MAX_SECTIONS 65536
#define SMALL_SECTIONS_MAX_BYTES (8 * MIB)
/* This many addresses of a lookup decide whether they are virtual addresses or offsets. */
#define MAX_VOTES 256

/* A profile does not say which page size its process had, so each common one is tried. */
static const uint64_t page_sizes[] = {4 * KIB, 16 * KIB, 64 * KIB};

bool build_id_is_valid(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");

    return !text[length] && length >= 4 && length <= 2 * BUILD_ID_MAX_BYTES && length % 2 == 0;
}

static void set_build_id(struct build_id *id, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; size <= BUILD_ID_MAX_BYTES && i < size; i++)
        snprintf(id->text + 2 * i, 3, "%02x", bytes[i]);
}

/* The section holds a path, a NUL and the build id. */
static void read_shared_debug_id(struct elf_file *file, Elf_Scn *section)
{
    Elf_Data *data = elf_getdata(section, NULL);
    const uint8_t *start = data ? data->d_buf : NULL, *end_of_path = start ? memchr(start, 0, data->d_size) : NULL;

    if (end_of_path)
        set_build_id(&file->shared_debug_id, end_of_path + 1, data->d_size - (size_t)(end_of_path + 1 - start));
}

/* Sets `has_code`, `detail` and `shared_debug_id`. Returns false if the sections are damaged or too large. */
static bool read_sections(struct elf_file *file, Elf *elf)
{
    size_t count, names_index;
    uint64_t small_bytes = 0;
    GElf_Shdr header;

    if (elf_getshdrnum(elf, &count) != 0 || count > MAX_SECTIONS || elf_getshdrstrndx(elf, &names_index) != 0)
        return false;
    if (gelf_getshdr(elf_getscn(elf, names_index), &header) &&
        (header.sh_size > SMALL_SECTIONS_MAX_BYTES || header.sh_flags & SHF_COMPRESSED))
        return false;
    file->has_code = count == 0; /* A file that was stripped of its section headers is a binary. */
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names_index, header.sh_name) : NULL;
        if (!name || header.sh_type == SHT_NOBITS)
            continue;
        if (header.sh_type == SHT_NOTE || bytes_start_with(bytes_of(name), ".gnu_debuglink") ||
            strcmp(name, ".gnu_debugaltlink") == 0)
            small_bytes += MIN(header.sh_size, SMALL_SECTIONS_MAX_BYTES + 1);
        if (small_bytes > SMALL_SECTIONS_MAX_BYTES)
            return false;
        file->has_code |= (header.sh_flags & SHF_EXECINSTR) != 0;
        if (strcmp(name, ".debug_info") == 0 || strcmp(name, ".zdebug_info") == 0)
            file->detail = ELF_DWARF;
        else if (header.sh_type == SHT_SYMTAB && file->detail < ELF_SYMBOLS)
            file->detail = ELF_SYMBOLS;
        else if (strcmp(name, ".gnu_debugaltlink") == 0)
            read_shared_debug_id(file, section);
    }
    return true;
}

static void read_segments(struct elf_file *file, Elf *elf, size_t count)
{
    GElf_Phdr header;

    for (size_t i = 0; i < count && file->segment_count < ELF_MAX_CODE_SEGMENTS; i++)
        if (gelf_getphdr(elf, (int)i, &header) && header.p_type == PT_LOAD && header.p_flags & PF_X)
            file->segments[file->segment_count++] =
                (struct code_segment){header.p_offset, header.p_vaddr, header.p_memsz};
}

static bool read_headers(struct elf_file *file, Elf *elf, struct error *err)
{
    GElf_Ehdr header;
    const void *id;

    if (!elf || elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &header))
        return error_set(err, ERROR_INPUT, "it is not an ELF file");
    if (header.e_phnum == PN_XNUM || !read_sections(file, elf))
        return error_set(err, ERROR_INPUT, "its ELF headers are damaged");
    file->is_fixed = header.e_type == ET_EXEC;
    file->machine = header.e_machine;
    read_segments(file, elf, header.e_phnum);

    ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);
    if (id_size > 0)
        set_build_id(&file->build_id, id, (size_t)id_size);
    const char *link = dwelf_elf_gnu_debuglink(elf, &file->debug_link_crc);
    if (link && !strchr(link, '/'))
        snprintf(file->debug_link, sizeof file->debug_link, "%s", link);
    return true;
}

bool elf_file_open(struct elf_file *file, const char *path, struct error *err)
{
    struct stat status;

    *file = (struct elf_file){0};
    if (stat(path, &status) != 0)
        return error_errno(err, "open");
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERROR_INPUT, "it is not a regular file");
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file->fd < 0)
        return error_errno(err, "open");
    file->is_open = true;

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file->fd, ELF_C_READ, NULL); /* No mmap(): truncating a mapped file would kill us. */
    bool ok = read_headers(file, elf, err);
    elf_end(elf);
    if (!ok)
        elf_file_close(file);
    return ok;
}

void elf_file_close(struct elf_file *file)
{
    if (file->is_open)
        close(file->fd);
    *file = (struct elf_file){0};
}

/* Whether `module` is the mapping of `segment`, at any page size. If so, `start` is where the mapping starts in the
 * file's own addresses. */
static bool place_segment(const struct elf_file *file, const struct code_segment *segment, const struct module *module,
                          uint64_t *start)
{
    /* A producer that asks the dynamic linker, as jemalloc_pprof did up to 0.7, gives the segment and not its pages. */
    *start = segment->address;
    if (module->limit - module->start == segment->size && (module->start - segment->address) % page_sizes[0] == 0 &&
        (file->is_fixed ? module->start == segment->address
                        : !file->has_code || module->file_offset == segment->file_offset))
        return true;
    for (size_t i = 0; i < COUNT_OF(page_sizes); i++) {
        uint64_t mask = ~(page_sizes[i] - 1), end = (segment->address + segment->size + ~mask) & mask;
        *start = segment->address & mask;
        /* Some tools join a mapping to the one before it, so its end is more reliable than its start. */
        uint64_t mapped_end = module->limit - module->start + module->file_offset;
        bool fits;
        if (file->is_fixed)
            fits = module->limit == end;
        else if (file->has_code)
            fits = mapped_end - segment->file_offset == end - segment->address;
        else /* A debug file's offsets are wrong, so only the sizes can be compared. */
            fits = module->limit - module->start == end - *start;
        if (fits)
            return true;
    }
    return false;
}

bool elf_file_fits(const struct elf_file *file, const struct module *module)
{
    for (size_t i = 0; i < file->segment_count; i++)
        if (place_segment(file, &file->segments[i], module, &(uint64_t){0}))
            return true;
    return false;
}

void module_files_add(struct module_files *files, struct elf_file *file)
{
    struct elf_file *slot = file->has_code ? &files->binary : &files->debug;

    if (!slot->is_open || file->detail > slot->detail) {
        elf_file_close(slot);
        *slot = *file;
        *file = (struct elf_file){0};
    }
    elf_file_close(file);
}

const struct elf_file *module_files_best(const struct module_files *files)
{
    return !files->binary.is_open || files->debug.detail > files->binary.detail ? &files->debug : &files->binary;
}

/* A debug file has no usable file offsets, so the mapping's size must single out one segment. If no size fits and there
 * is only one segment, this assumes what most linkers do: that the code's address equals its offset. */
static bool address_by_debug_file(const struct elf_file *file, const struct module *module, uint64_t offset,
                                  uint64_t *address)
{
    size_t fitting = 0;

    for (size_t i = 0; i < file->segment_count; i++) {
        uint64_t start;
        if (place_segment(file, &file->segments[i], module, &start) && fitting++ == 0)
            *address = start + offset - module->file_offset;
    }
    if (fitting || file->segment_count != 1)
        return fitting == 1;
    *address = offset;
    return module->file_offset == file->segments->address ||
           (!module->file_offset && file->segments->address % page_sizes[0] == 0);
}

/* Finds the code segment that holds a virtual address or, with `is_offset`, an offset in the file. */
static const struct code_segment *find_segment(const struct elf_file *file, uint64_t number, bool is_offset)
{
    for (const struct code_segment *segment = file->segments; segment < file->segments + file->segment_count; segment++)
        if (number - (is_offset ? segment->file_offset : segment->address) < segment->size)
            return segment;
    return NULL;
}

static bool address_by_binary(const struct elf_file *binary, uint64_t offset, uint64_t *address)
{
    const struct code_segment *segment = find_segment(binary, offset, true);

    if (segment)
        *address = offset - segment->file_offset + segment->address;
    return segment;
}

/* Whether the byte at `offset` of the file can be the last of a call instruction. Only the usual forms are known. */
static bool ends_call(const struct elf_file *binary, uint64_t offset)
{
    uint8_t code[6];
    const uint8_t *end = code + sizeof code;

    if (offset < sizeof code || pread(binary->fd, code, sizeof code, (off_t)(offset + 1 - sizeof code)) != sizeof code)
        return false;
    if (binary->machine == EM_AARCH64) /* These are BL and BLR. */
        return (end[-1] & 0xfc) == 0x94 || (end[-1] == 0xd6 && end[-2] == 0x3f);
    /* These are calls of a fixed address, through the global offset table, and through a register. */
    return binary->machine == EM_X86_64 &&
           (end[-5] == 0xe8 || (end[-6] == 0xff && end[-5] == 0x15) || (end[-2] == 0xff && (end[-1] & 0xf8) == 0xd0));
}

/* Scores a stack's address as a file offset or as a virtual address: one point if it then lies in code, and another if
 * a call ends there. */
static int score_interpretation(const struct elf_file *binary, uint64_t number, bool is_offset)
{
    const struct code_segment *segment = find_segment(binary, number, is_offset);

    return segment ? 1 + ends_call(binary, is_offset ? number : number - segment->address + segment->file_offset) : 0;
}

/* A relative module has virtual addresses, as pprof reads it. The exception is version 0.8.0 of pprof_util, the library
 * inside jemalloc_pprof, which wrote offsets in the file. It left the limit at 0, but so did its successor. Their
 * addresses are the last bytes of calls, so the binary can tell which of the two it was. */
static bool has_file_offsets(const struct elf_file *binary, const struct module *module, const uint64_t *numbers,
                             size_t count)
{
    int offset_advantage = 0;

    for (size_t i = 0; !module->limit && binary->is_open && i < MIN(count, MAX_VOTES); i++)
        offset_advantage +=
            score_interpretation(binary, numbers[i], true) - score_interpretation(binary, numbers[i], false);
    return offset_advantage > 0;
}

size_t module_files_place(const struct module_files *files, const struct module *module, const uint64_t *offsets,
                          size_t count, uint64_t *addresses)
{
    bool is_virtual = module_is_relative(module) ? !has_file_offsets(&files->binary, module, offsets, count)
                                                 : module_files_best(files)->is_fixed;
    size_t placed_count = 0;

    for (size_t i = 0; i < count; i++) {
        uint64_t address = module_address(module, offsets[i]);
        bool is_placed =
            is_virtual || (files->binary.is_open ? address_by_binary(&files->binary, offsets[i], &address)
                                                 : address_by_debug_file(&files->debug, module, offsets[i], &address));
        addresses[i] = is_placed ? address : 0;
        placed_count += is_placed;
    }
    return placed_count;
}

void module_files_close(struct module_files *files)
{
    elf_file_close(&files->binary);
    elf_file_close(&files->debug);
    elf_file_close(&files->shared_debug);
}
