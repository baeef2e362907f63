/* remote/http_settings.h: how to reach a server, and who to be there. All zeros is plain HTTP. Strings are borrowed. */
#pragma once

#include "core/bytes.h"

#define HTTP_MAX_HEADERS 32

/* Given as text, or as a file that is read for each request. */
struct secret {
    const char *text, *file;
};

struct http_settings {
    struct secret user, password;
    const char *authorization_type;
    struct secret credentials;
    const char *ca_file, *cert_file, *key_file, *server_name;
    const char *proxy_url, *unix_socket;
    struct string_list headers; /* Each is "Name: value". */
    bool skips_verification;
};

static inline bool secret_is_set(struct secret secret)
{
    return secret.text || secret.file;
}
