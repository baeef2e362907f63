/* remote/symbols/elf_lookup.h: looks addresses up in ELF files, in a helper process. A debug file can be larger than
 * the daemon's whole memory budget, or be made to crash its reader. In a separate process, neither harms collection. */
#pragma once

#include "remote/symbols/elf_file.h"
#include "remote/symbols/resolver.h"

/* The program is run again with this as its only argument, and must then return elf_helper_main(). */
#define ELF_HELPER_ARGUMENT "--elf-helper"

/* Sets the lookup's answers. It blocks, so it is not for the loop thread. One helper runs at a time, and other callers
 * wait for it. */
bool elf_lookup(const struct module_files *files, struct lookup *lookup, struct error *err);

/* The helper reads 64-bit addresses from standard input. For each it writes the frames, in the form of struct symbol,
 * and a NUL. It reports a failure on standard error. It inherits the ELF files as these descriptors, with /dev/null in
 * the place of a missing one. */
enum { ELF_HELPER_BEST_FD = 3, ELF_HELPER_BINARY_FD, ELF_HELPER_SHARED_FD, ELF_HELPER_FD_COUNT };

int elf_helper_main(void);
