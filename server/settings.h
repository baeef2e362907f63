/* server/settings.h: where the HTTP server listens, and who may use it. The strings are borrowed. */
#pragma once

#include "core/schema.h"

#define DEFAULT_LISTEN "127.0.0.1:4044"

struct server_settings {
    const char *listen; /* This is an address, "off", or NULL for the default. */
    const char *token, *token_file;
    const char *cert_file, *key_file;
    bool allow_anonymous;
    struct string_list allowed_hosts;
};

/* The keys `listen` and `http`, for a KEY_GROUP at the top of the configuration. */
extern const struct key server_settings_keys[];

static inline bool server_is_enabled(const struct server_settings *settings)
{
    return !settings->listen || strcmp(settings->listen, "off") != 0;
}
