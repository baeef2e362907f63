/* config/symbols.h: checks the places that names come from. Results live in the arena. */
#pragma once

#include "remote/url.h"
#include "remote/symbols/settings.h"

/* Checks the servers, and takes those of DEBUGINFOD_URLS if there are none and `reads_environment` is set. */
bool symbol_settings_complete(struct symbol_settings *settings, bool reads_environment, struct arena *arena,
                              struct error *err);
/* `text` is the endpoint's URL, that of a profile beside it, or a host and port. */
bool symbol_endpoint_parse(const char *text, struct arena *arena, struct symbol_endpoint *endpoint, struct error *err);
/* The endpoint that may stand beside the profile at `path` of `url`. */
struct symbol_endpoint symbol_endpoint_beside(const struct url *url, const char *path, struct arena *arena);
