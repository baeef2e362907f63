/* server/access.c: which Host headers are allowed depends on the address that the server listens on.
 *
 *   On loopback                       "localhost", loopback addresses, and http.allowed_hosts
 *   Beyond loopback, with no token    also any other IP address, and the machine's own name
 *   Beyond loopback, with a token     any
 *
 * An IP address is safe to allow, because DNS rebinding needs a name that the attacker controls. */
#include "server/access.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>
#include <unistd.h>

#include "core/files.h"
#include "core/text.h"
#include "core/threads.h"

#define HOST_MAX_BYTES 256

/* Copies the host of "host", "host:port" or "[ipv6]:port" to `host`. Returns what follows it, which is "" or ":port",
 * or NULL if the text is malformed. */
static const char *split_host(const char *text, char host[HOST_MAX_BYTES])
{
    bool has_brackets = *text == '[';
    const char *start = has_brackets ? text + 1 : text;
    size_t length = strcspn(start, has_brackets ? "]" : ":");
    const char *rest = start + length;

    if (has_brackets) {
        if (*rest != ']')
            return NULL;
        rest++;
    }
    if (length >= HOST_MAX_BYTES || (*rest && *rest != ':'))
        return NULL;
    snprintf(host, HOST_MAX_BYTES, "%.*s", (int)length, start);
    return rest;
}

/* Accepts an IP address or "localhost". Other names are never looked up. */
static bool parse_host(const char *host, uint16_t port, struct sockaddr_storage *address, bool *is_loopback)
{
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};

    if (inet_pton(AF_INET, strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host, &four.sin_addr) == 1) {
        memcpy(address, &four, sizeof four);
        *is_loopback = ntohl(four.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
        return true;
    }
    if (inet_pton(AF_INET6, host, &six.sin6_addr) != 1)
        return false;
    memcpy(address, &six, sizeof six);
    *is_loopback = IN6_IS_ADDR_LOOPBACK(&six.sin6_addr);
    return true;
}

static bool parse_listen(struct access *access, const char *listen, struct error *err)
{
    char host[HOST_MAX_BYTES];
    const char *rest = split_host(listen, host);
    int64_t port;

    /* An address with no host, such as ":4044", means all interfaces. */
    if (rest && *rest && text_parse_integer(rest + 1, 0, UINT16_MAX, &port, err) &&
        parse_host(*host ? host : "0.0.0.0", (uint16_t)port, &access->address, &access->is_loopback))
        return true;
    return error_set(err, ERROR_USAGE, "listen: \"%s\" is not an IP address with a port, such as %s, or \"off\"",
                     listen, DEFAULT_LISTEN);
}

/* A token file overrides a token in the settings. White space at the end, such as a final newline, is dropped. */
static bool read_token(struct access *access, const struct server_settings *settings, struct error *err)
{
    struct arena arena = {0};
    struct bytes token = bytes_of(settings->token ? settings->token : "");
    bool ok = !settings->token_file || file_read_all(settings->token_file, MIB, &arena, &token, err);

    while (ok && token.size && isspace(token.data[token.size - 1]))
        token.size--;
    if (ok && (token.size < TOKEN_MIN_BYTES || token.size > TOKEN_MAX_BYTES || memchr(token.data, '\0', token.size)))
        ok = error_set(err, ERROR_INPUT, "the token must be text of %d to %d bytes", TOKEN_MIN_BYTES, TOKEN_MAX_BYTES);
    if (ok)
        memcpy(access->token, token.data, token.size);
    arena_release(&arena);
    return ok;
}

bool access_init(struct access *access, const struct server_settings *settings, struct error *err)
{
    const char *listen = settings->listen ? settings->listen : DEFAULT_LISTEN;

    ASSERT_MAY_BLOCK();
    *access = (struct access){.allowed_hosts = settings->allowed_hosts};
    gethostname(access->host_name, sizeof access->host_name - 1);
    if (!parse_listen(access, listen, err))
        return false;
    if ((settings->token || settings->token_file) && !read_token(access, settings, err))
        return false;
    return access->is_loopback || *access->token || settings->allow_anonymous ||
           error_set(err, ERROR_USAGE,
                     "listen: anyone who can reach %s could read the profiles; give a token (--token-file, "
                     "http.token_file), or opt out (--allow-anonymous, http.allow_anonymous)",
                     listen);
}

bool access_allows_host(const struct access *access, const char *host_header)
{
    char host[HOST_MAX_BYTES];
    struct sockaddr_storage address;
    bool is_loopback;

    if (!access->is_loopback && *access->token) /* Another site does not have the token. */
        return true;
    if (!host_header || !split_host(host_header, host))
        return false;
    for (size_t i = 0; i < access->allowed_hosts.count; i++)
        if (strcasecmp(host, access->allowed_hosts.items[i]) == 0)
            return true;
    if (parse_host(host, 0, &address, &is_loopback))
        return is_loopback || !access->is_loopback;
    return !access->is_loopback && strcasecmp(host, access->host_name) == 0;
}

bool access_allows_token(const struct access *access, const char *presented)
{
    char padded[sizeof access->token] = "";
    unsigned difference = 0;

    if (!*access->token)
        return true;
    if (!presented || strlen(presented) > TOKEN_MAX_BYTES)
        return false;
    memcpy(padded, presented, strlen(presented) + 1);
    /* The loop always covers the whole buffer, so neither the token's length nor its content affects the time. */
    for (size_t i = 0; i < sizeof padded; i++)
        difference |= (uint8_t)(padded[i] ^ access->token[i]);
    return difference == 0;
}
