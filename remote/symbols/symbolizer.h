/* remote/symbols/symbolizer.h: asks the resolvers, in order, for what is due. Calls block, and may come from several
 * threads.
 */
#pragma once

#include "remote/symbols/cache.h"
#include "remote/symbols/debuginfod.h"
#include "remote/symbols/local_files.h"

struct symbolizer {
    const struct symbol_settings *settings;
    struct debuginfod_resolver debuginfod;
    struct file_resolver files;
    struct symbol_cache cache;
    bool uses_cache;
    atomic_bool cancelled;
};

/* One pass over some symbols. */
struct resolution {
    struct symbols *symbols;
    struct resolver *endpoint; /* NULL for none. */
    bool needs_build_id;       /* The processes may be long gone, so a file's name proves nothing. */

    /* The last failure of each resolver. Its reason is NULL if there was none. */
    struct resolver_failure {
        const char *reason;
        struct error error;
    } failures[RESOLVER_COUNT];
};

/* Borrows `settings`. It must not move until symbolizer_close(). */
void symbolizer_init(struct symbolizer *symbolizer, const struct symbol_settings *settings, bool uses_cache);
void symbolizer_close(struct symbolizer *symbolizer);
/* Those that are configured, as a set of RESOLVER_BIT(). */
unsigned symbolizer_resolvers(const struct symbolizer *symbolizer, bool has_endpoint);
/* Each answer reaches the cache before the next question is asked. */
void symbolizer_resolve(struct symbolizer *symbolizer, struct resolution *resolution);
/* When the next symbol is due for such a resolution, or TIME_MAX_MS. */
int64_t symbolizer_due_ms(const struct symbolizer *symbolizer, const struct resolution *resolution);
