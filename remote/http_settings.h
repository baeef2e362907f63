/* remote/http_settings.h: how to reach an HTTP server, and how to authenticate to it. Targets, discovery and forwarding
 * all take these settings. Settings that are all zeros mean plain HTTP. The strings are borrowed. */
#pragma once

#include "core/schema.h"
#include "host/process.h"

#define HTTP_MAX_HEADERS 32

/* A secret is given either as text, or as a file that is read anew for each request. */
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
    /* No configuration key sets this. If it is set, each request goes to that socket of a discovered process and
     * nowhere else, whatever the URL's host and port are. */
    struct process_socket process_socket;
};

static inline bool secret_is_set(struct secret secret)
{
    return secret.text || secret.file;
}

/* The keys of a struct http_settings, for a KEY_GROUP. */
extern const struct key http_settings_keys[];
/* Refuses keys that contradict each other. */
bool http_settings_check(const struct http_settings *settings, struct error *err);
