/* remote/symbols/endpoint.h: the resolver that asks a process's own /symbol or /symbolz handler for function names. The
 * answers hold only for the process that is running, so ask right after its profile has arrived. One thread at a time
 * may use a resolver. */
#pragma once

#include "remote/http_settings.h"
#include "remote/symbols/resolver.h"
#include "remote/symbols/settings.h"

struct endpoint_resolver {
    struct resolver resolver;
    const struct symbol_endpoint *address;
    const struct symbol_settings *settings;
    const struct http_settings *http; /* The credentials and TLS settings for the endpoint, or NULL. */
    struct backoff backoff;
    bool uses_get;      /* The server has refused a POST. */
    size_t batch_count; /* The most addresses that one request asks for. */
};

/* Borrows its arguments. */
struct endpoint_resolver endpoint_resolver_make(const struct symbol_endpoint *address,
                                                const struct symbol_settings *settings);
