/* remote/symbols/symbolizer.h: asks each configured resolver, in order, about the addresses that are due. Several
 * threads may share one symbolizer. Resolving blocks, so it is not for the loop thread. */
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
    atomic_bool cancelled; /* Any thread may set this to make every resolution end soon. */
};

/* One pass of the resolvers over a set of addresses. The caller fills in the first three members. */
struct resolution {
    struct symbols *symbols;
    struct resolver *endpoint; /* The profiled process's own endpoint, or NULL. */
    bool needs_build_id;       /* Skip modules with no build id: in old data, a matching file name proves nothing. */

    /* The last failure of each resolver. Its reason is NULL if there was none. */
    struct resolver_failure {
        const char *reason;
        struct error error;
    } failures[RESOLVER_COUNT];
};

/* Borrows `settings`. The symbolizer must not move until symbolizer_close(). */
void symbolizer_init(struct symbolizer *symbolizer, const struct symbol_settings *settings, bool uses_cache);
void symbolizer_close(struct symbolizer *symbolizer);
/* The resolvers that are configured, as a set of RESOLVER_BIT(). */
unsigned symbolizer_resolvers(const struct symbolizer *symbolizer, bool has_endpoint);
/* Updates the resolution's symbols. If the cache is in use, each module's answers are saved before the next lookup. */
void symbolizer_resolve(struct symbolizer *symbolizer, struct resolution *resolution);
/* The earliest time at which resolving the same symbols again could improve any of them, or TIME_MAX_MS. */
int64_t symbolizer_due_ms(const struct symbolizer *symbolizer, const struct resolution *resolution);
