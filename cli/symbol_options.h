/* cli/symbol_options.h: --binary, --debuginfod and --symbols. */
#pragma once

#include "cli/arguments.h"
#include "ingest/command_symbolizer.h"

/* All zeros is closed. It must not move while it is open. */
struct symbol_options {
    struct symbol_settings settings;
    struct symbol_endpoint endpoint;
    struct command_symbolizer names;
};

static inline bool has_symbol_options(const struct arguments *arguments)
{
    return arguments->binaries.count || arguments->debuginfod.count || arguments->symbols;
}

/* Refuses a file that is missing or is not ELF. */
bool check_binaries(struct string_list paths, struct error *err);
/* Close `names` of the result, even if this fails. */
bool symbol_options_open(struct symbol_options *command, struct arguments *arguments, struct error *err);
