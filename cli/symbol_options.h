/* cli/symbol_options.h: turns --binary, --debuginfod and --symbols into a symbolizer, for `import` and the reports. */
#pragma once

#include "cli/arguments.h"
#include "ingest/command_symbolizer.h"

/* Start with all zeros. It must not move once it is open, because the symbolizer borrows the other members. */
struct symbol_options {
    struct symbol_settings settings;
    struct symbol_endpoint endpoint;
    struct command_symbolizer symbolizer;
};

static inline bool has_symbol_options(const struct arguments *arguments)
{
    return arguments->binaries.count || arguments->debuginfod.count || arguments->symbols;
}

/* Fails unless each path is a folder or an ELF file. */
bool check_binaries(struct string_list paths, struct error *err);
/* Borrows from `arguments`. Afterwards pass the symbolizer in `options` to command_symbolizer_close(), even on
 * failure. */
bool symbol_options_open(struct symbol_options *options, struct arguments *arguments, struct error *err);
