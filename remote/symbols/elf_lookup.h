/* remote/symbols/elf_lookup.h: looks addresses up in ELF files, in a process of its own. A debug file can be larger
 * than the daemon's whole budget, or made to crash its reader; this way neither touches collection. Calls block. */
#pragma once

#include "remote/symbols/elf_file.h"
#include "remote/symbols/resolver.h"

/* The program is run again with this as its only argument, and must then return elf_helper_main(). */
#define ELF_HELPER_ARGUMENT "--elf-helper"

/* Sets the inquiry's answers. One lookup runs at a time; others wait. */
bool elf_lookup(const struct module_files *files, struct lookup *lookup, struct error *err);

/* The helper reads 64-bit addresses from standard input. For each it writes its frames, as in struct symbol, and a NUL.
 * It says what went wrong on standard error. A file that there is not is /dev/null. */
enum { ELF_HELPER_BEST_FD = 3, ELF_HELPER_BINARY_FD, ELF_HELPER_SHARED_FD, ELF_HELPER_FD_COUNT };

int elf_helper_main(void);
