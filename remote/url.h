/* remote/url.h: parses the URLs of targets and servers, and derives others from them. Results live in the given arena.
 * Callable from any thread. No error message repeats a URL, because it may hold a password. */
#pragma once

#include "core/arena.h"

struct url {
    const char *whole;         /* The normalized URL, with any credentials. */
    const char *shown;         /* The URL without user, password, query and fragment, so that it is safe to log. */
    const char *host_and_port; /* If the URL has no port, this has the default of its scheme. */
    const char *path;
};

/* Whether `text` starts with a scheme and "://", and so is not a path. */
bool url_has_scheme(const char *text);
/* Accepts only http and https. A URL with no scheme is http, and ":6060" means that port of localhost. */
bool url_parse(const char *text, struct arena *arena, struct url *url, struct error *err);
/* Returns `url` with another path and, unless `parameter` is NULL, one more query parameter. */
const char *url_derive(const struct url *url, const char *path, const char *parameter, struct arena *arena);
/* Returns `url` with another path and no query. */
const char *url_without_query(const struct url *url, const char *path, struct arena *arena);
