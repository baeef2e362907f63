/* remote/url.h: the URLs of targets. Results live in the arena. No message repeats a URL, as it may hold a password. */
#pragma once

#include "core/arena.h"

struct url {
    const char *whole;
    const char *shown; /* Without user, password and query. */
    const char *host_and_port;
    const char *path;
};

bool url_is_one(const char *text);
/* A URL with no scheme is http. */
bool url_parse(const char *text, struct arena *arena, struct url *url, struct error *err);
/* `url` with another path and, unless it is NULL, one more query parameter. */
const char *url_derive(const struct url *url, const char *path, const char *parameter, struct arena *arena);
/* `url` with another path, and no query. */
const char *url_without_query(const struct url *url, const char *path, struct arena *arena);
