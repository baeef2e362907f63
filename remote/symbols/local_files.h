/* remote/symbols/local_files.h: the resolver that reads ELF files on this host. A profile is not trusted to name a
 * file: only the configured paths are searched, and then the usual places for the debug file of what was found there.
 * Calls block, and several threads may share one resolver. */
#pragma once

#include "remote/symbols/elf_file.h"
#include "remote/symbols/resolver.h"
#include "remote/symbols/settings.h"

struct file_resolver {
    struct resolver resolver;
    const struct symbol_settings *settings;
};

/* Borrows `settings`. */
struct file_resolver file_resolver_make(const struct symbol_settings *settings);

/* Adds to `files` what the configured paths have for the lookup's module. Sets the module's build id if it had none. */
void local_files_find(const struct symbol_settings *settings, struct lookup *lookup, struct module_files *files);
/* Sets `files->shared_debug`, if dwz has moved some of the DWARF to a shared file and that file is on this host. */
void local_files_find_shared(const struct symbol_settings *settings, struct module_files *files);
