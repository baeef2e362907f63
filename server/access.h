/* server/access.h: who may use the HTTP server. */
#pragma once

#include <sys/socket.h>

#include "server/settings.h"

#define TOKEN_MIN_BYTES 8
#define TOKEN_MAX_BYTES 512

struct access {
    struct sockaddr_storage address;
    bool is_loopback;
    char token[TOKEN_MAX_BYTES + 1]; /* Empty if there is none. */
    struct string_list allowed_hosts;
    char host_name[256];
};

/* Reads the token, and refuses an address beyond loopback that nothing guards. Borrows from `settings`. Blocks. */
bool access_init(struct access *access, const struct server_settings *settings, struct error *err);
/* A site that points its own name at this machine could otherwise read from it, through a browser that runs here. */
bool access_allows_host(const struct access *access, const char *host_header);
/* `presented` may be NULL. The time that it takes does not depend on where they differ. */
bool access_allows_token(const struct access *access, const char *presented);
