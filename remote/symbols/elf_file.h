/* remote/symbols/elf_file.h: what the headers of an ELF file say: which build it is, what it holds, and where its code
 * goes in memory. Calls block. */
#pragma once

#include <limits.h>

#include "remote/symbols/symbols.h"

#define BUILD_ID_MAX_BYTES 64
#define ELF_MAX_CODE_SEGMENTS 16

struct build_id {
    char text[2 * BUILD_ID_MAX_BYTES + 1]; /* Lower-case hex, or empty. */
};

/* All zeros is closed. */
struct elf_file {
    bool is_open;
    int fd;
    struct build_id build_id;
    struct build_id shared_debug_id; /* Of the file into which dwz has moved some of its DWARF. */
    char debug_link[NAME_MAX + 1];
    uint32_t debug_link_crc;
    enum { ELF_EXPORTS_ONLY, ELF_SYMBOLS, ELF_DWARF } detail;
    bool has_code; /* A separate debug file has none, and its file offsets are wrong. */
    bool is_fixed; /* Not position-independent. */
    struct code_segment {
        uint64_t file_offset, address, size;
    } segments[ELF_MAX_CODE_SEGMENTS];
    size_t segment_count;
};

/* Whether it is fit for a path or a URL. */
bool build_id_is_valid(const char *text);

/* Opens nothing but a regular file. On failure `file` is closed. */
bool elf_file_open(struct elf_file *file, const char *path, struct error *err);
void elf_file_close(struct elf_file *file);
/* Whether the mapping has just the size and place that one of the file's code segments would give it. */
bool elf_file_fits(const struct elf_file *file, const struct module *module);

/* The files of one build. All zeros is none. */
struct module_files {
    struct elf_file binary, debug; /* With code, and without. */
    struct elf_file shared_debug;
};

/* Keeps `file`, or closes it if it adds nothing. */
void module_files_add(struct module_files *files, struct elf_file *file);
/* The one with most detail. It is closed if there is none. */
const struct elf_file *module_files_best(const struct module_files *files);
/* The address that symbols and DWARF use for an offset of the module. False if the files cannot tell. */
bool module_files_address(const struct module_files *files, const struct module *module, uint64_t offset,
                          uint64_t *address);
void module_files_close(struct module_files *files);
