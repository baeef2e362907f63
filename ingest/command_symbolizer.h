/* ingest/command_symbolizer.h: symbolizes the profiles that a command reads. Unlike the daemon it waits for every
 * answer, and keeps the answers in memory instead of the symbol cache. The calls block, and serve one thread at a
 * time. */
#pragma once

#include "ingest/health_buffer.h"
#include "remote/symbols/endpoint.h"
#include "remote/symbols/symbolizer.h"

struct command_symbolizer {
    struct symbolizer symbolizer;
    struct endpoint_resolver endpoint;
    struct arena arena;
    struct symbols symbols;        /* It has every address that was met so far, and lives in `arena`. */
    size_t symbolized_frame_count; /* This many frames of those profiles came with symbols. */
};

/* Borrows its arguments. It must not move until command_symbolizer_close(). */
void command_symbolizer_init(struct command_symbolizer *command, const struct symbol_settings *settings,
                             const struct symbol_endpoint *endpoint);
/* Warns if most frames were left unsymbolized. Accepts a symbolizer that is all zeros. */
void command_symbolizer_close(struct command_symbolizer *command);
/* Points `*profile` to a symbolized copy in `arena`. It leaves it as it is if `command` is NULL, no frame needs
 * symbols, or no resolver is configured. A resolver that fails is no error: it becomes a gap in `health`, or a warning
 * if that is NULL. */
bool command_symbolizer_apply(struct command_symbolizer *command, const struct profile **profile, size_t max_depth,
                              struct arena *arena, struct health_buffer *health, struct error *err);
