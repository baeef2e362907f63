/* remote/symbols/downloads.h: a folder of ELF files by build id, within a size. Several processes may share it. Calls
 * block. */
#pragma once

#include "remote/symbols/settings.h"
#include "remote/http_client.h"
#include "remote/symbols/elf_file.h"

struct wanted_file {
    const char *build_id; /* It is valid. */
    const char *kind;     /* "debuginfo" or "executable". */
};

/* False if it is not there. */
bool downloads_open(const struct symbol_settings *settings, struct wanted_file wanted, struct elf_file *file);
/* Makes `request`, which lacks only its body, and keeps the reply if it is the file that was asked for. To make room,
 * the files that were used longest ago go. */
bool downloads_fetch(const struct symbol_settings *settings, struct wanted_file wanted, struct http_request *request,
                     const atomic_bool *cancelled, struct elf_file *file, struct error *err);
/* Brings the folder within its size. */
void downloads_trim(const struct symbol_settings *settings);
/* The largest file that can be kept. */
int64_t downloads_max_bytes(const struct symbol_settings *settings);
