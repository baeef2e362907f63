/* server/settings.c: the server's keys. The socket and its certificate are set up once, so only the keys for access
 * control can change at a reload. */
#include "server/settings.h"

#define MAX_ALLOWED_HOSTS 32
#define AT(member) offsetof(struct server_settings, member)

static const struct key http_keys[] = {
    {"token", KEY_TEXT, AT(token)},
    {"token_file", KEY_TEXT, AT(token_file)},
    {"cert_file", KEY_TEXT, AT(cert_file), .needs_restart = true},
    {"key_file", KEY_TEXT, AT(key_file), .needs_restart = true},
    {"allow_anonymous", KEY_BOOLEAN, AT(allow_anonymous)},
    {"allowed_hosts", KEY_LIST, AT(allowed_hosts), 0, MAX_ALLOWED_HOSTS},
    {0},
};

const struct key server_settings_keys[] = {
    {"listen", KEY_TEXT, AT(listen), .needs_restart = true},
    {"http", KEY_SECTION, .keys = http_keys},
    {0},
};
