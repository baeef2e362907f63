/* host/helper/go_executable.c: Go's linker gives every program a section with its build information, and a table of its
 * functions, which the runtime needs and stripping keeps. The names in that table are separated by NULs. */
#include "host/helper/go_executable.h"

#include <gelf.h>
#include <unistd.h>

#include "core/text.h"

#define BLOCK_BYTES (64 * KIB)

/* The package's initializer registers its handlers, so the linker never drops it. */
static const char pprof_function[] = "\0net/http/pprof.init";

static bool section_has_pprof(int fd, const GElf_Shdr *section)
{
    const size_t length = sizeof pprof_function - 1;
    char block[BLOCK_BYTES];

    /* The blocks overlap, so that the name cannot fall between two. */
    for (uint64_t at = 0; at < section->sh_size; at += sizeof block - length) {
        ssize_t size = pread(fd, block, MIN(sizeof block, section->sh_size - at), (off_t)(section->sh_offset + at));
        if (size <= 0)
            return false;
        if (memmem(block, (size_t)size, pprof_function, length))
            return true;
    }
    return false;
}

bool go_executable_examine(int fd, bool *links_pprof)
{
    elf_version(EV_CURRENT);

    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Shdr header, functions = {0}, relocated = {0};
    bool is_go = false;
    size_t names = 0;

    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (!name)
            continue;
        is_go |= strcmp(name, ".go.buildinfo") == 0 || strcmp(name, ".note.go.buildid") == 0;
        if (text_ends_with(name, ".gopclntab"))
            functions = header;
        else if (strcmp(name, ".data.rel.ro") == 0)
            relocated = header;
    }
    elf_end(elf);
    /* An external linker merges the table of a position-independent program into the other section. */
    *links_pprof = is_go && section_has_pprof(fd, functions.sh_size ? &functions : &relocated);
    return is_go;
}
