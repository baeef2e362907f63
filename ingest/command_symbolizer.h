/* ingest/command_symbolizer.h: names for the addresses that a command meets. It waits for every answer, and remembers
 * them until it ends. Calls block. */
#pragma once

#include "ingest/health_buffer.h"
#include "remote/symbols/endpoint.h"
#include "remote/symbols/symbolizer.h"

struct command_symbolizer {
    struct symbolizer symbolizer;
    struct endpoint_resolver endpoint;
    struct arena arena;
    struct symbols symbols;
    size_t named_frame_count; /* Those that came with a name. */
};

/* Borrows its arguments. It must not move until command_symbolizer_close(). */
void command_symbolizer_init(struct command_symbolizer *names, const struct symbol_settings *settings,
                             const struct symbol_endpoint *endpoint);
/* Warns if most addresses were left without a name. Accepts one that is all zeros. */
void command_symbolizer_close(struct command_symbolizer *names);
/* Leaves `*profile` alone if there is nothing to name or `names` is NULL, and otherwise points it to a copy in `arena`.
 * A resolver that fails is a gap in `journal`, or only a warning if that is NULL. */
bool command_symbolizer_apply(struct command_symbolizer *names, const struct profile **profile, size_t max_depth,
                              struct arena *arena, struct health_buffer *health, struct error *err);
