/* remote/symbols/local_files.h: names from ELF files on this host. Only what lies in the configured paths is opened,
 * whatever a profile says. Callable from any thread. */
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

/* Adds to `files` what the paths have for the inquiry's module, and sets its build id if it had none. */
void local_files_find(const struct symbol_settings *settings, struct lookup *lookup, struct module_files *files);
/* Adds the file that dwz has split off, if one is needed and is here. */
void local_files_find_shared(const struct symbol_settings *settings, struct module_files *files);
