/* server/access.h: decides who may use the HTTP server, by the Host header and by a token. The checks only read a
 * struct access, which the daemon owns and replaces on the loop thread at a reload. */
#pragma once

#include <sys/socket.h>

#include "server/settings.h"

#define TOKEN_MIN_BYTES 8
#define TOKEN_MAX_BYTES 512

struct access {
    struct sockaddr_storage address; /* The server listens here. */
    bool is_loopback;
    char token[TOKEN_MAX_BYTES + 1]; /* It is empty if no token is needed, and padded with zeros. */
    struct string_list allowed_hosts;
    char host_name[256]; /* This is the machine's own name. */
};

/* Reads the token. Refuses an address beyond loopback that has no token, unless the settings allow anonymous use. It
 * borrows from `settings`, and blocks. */
bool access_init(struct access *access, const struct server_settings *settings, struct error *err);
/* This check stops DNS rebinding, in which a site points its own name at this machine and then reads from it through a
 * visitor's browser. `host_header` may be NULL. */
bool access_allows_host(const struct access *access, const char *host_header);
/* `presented` may be NULL. The time that this takes does not reveal how much of it is right. */
bool access_allows_token(const struct access *access, const char *presented);
