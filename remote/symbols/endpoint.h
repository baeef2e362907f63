/* remote/symbols/endpoint.h: names from a process's own /symbol or /symbolz. They hold only for the process that is
 * running, so ask right after its profile came. One thread at a time. */
#pragma once

#include "remote/http_settings.h"
#include "remote/symbols/settings.h"
#include "remote/symbols/resolver.h"

struct endpoint_resolver {
    struct resolver resolver;
    const struct symbol_endpoint *address;
    const struct symbol_settings *settings;
    const struct http_settings *http; /* NULL for none. */
    struct backoff backoff;
    bool uses_get;
    size_t batch_count;
};

/* Borrows its arguments. */
struct endpoint_resolver endpoint_resolver_make(const struct symbol_endpoint *address,
                                                const struct symbol_settings *settings);
