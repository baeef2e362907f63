#include "remote/curl_options.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/arena.h"
#include "core/scanner.h"

#define SECRET_MAX_BYTES (16 * KIB)

static void append(struct curl_slist **list, const char *item)
{
    struct curl_slist *longer = curl_slist_append(*list, item);

    *list = longer ? longer : *list;
}

void curl_lists_add_header(struct curl_lists *lists, const char *header)
{
    append(&lists->headers, header);
}

void curl_lists_free(struct curl_lists *lists)
{
    curl_slist_free_all(lists->headers);
    curl_slist_free_all(lists->connect_to);
}

/* Its text, or its file's as that is now, in `arena`. "" if it is not set. */
static bool secret_read(struct secret secret, struct arena *arena, const char **value, struct error *err)
{
    uint8_t block[SECRET_MAX_BYTES];
    struct bytes line = bytes_of("");

    *value = secret.text ? secret.text : "";
    if (!secret.file)
        return true;
    int fd = open(secret.file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = fd < 0 ? -1 : read(fd, block, sizeof block);
    if (size < 0)
        error_errno(err, secret.file);
    if (fd >= 0)
        close(fd);
    if (size < 0)
        return false;

    struct bytes text = {block, (size_t)size};
    scan_line(&text, &line);
    *value = arena_printf(arena, "%.*s", (int)line.size, line.data);
    return (line.size && scan_end(&text) && size < (ssize_t)sizeof block && !strchr(*value, '\r')) ||
           error_set(err, ERROR_INPUT, "%s: it must hold one line, of less than 16 KiB", secret.file);
}

static const char *part_of(CURLU *url, CURLUPart which, struct arena *arena)
{
    char *part = NULL;

    curl_url_get(url, which, &part, CURLU_DEFAULT_PORT * (which == CURLUPART_PORT));
    const char *copy = arena_printf(arena, "%s", part ? part : "");
    curl_free(part);
    return copy;
}

static bool is_loopback(const char *host)
{
    return bytes_start_with(bytes_of(host), "127.") || strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}

/* The name that the certificate must have takes the host's place in the URL, and leads to that host. */
static void set_address(const struct http_request *request, const struct http_settings *settings, CURL *easy,
                        struct curl_lists *lists, struct arena *arena)
{
    CURLU *url = curl_url();

    curl_url_set(url, CURLUPART_URL, request->url, 0);
    const char *host = part_of(url, CURLUPART_HOST, arena);
    if (settings->server_name) {
        append(&lists->connect_to, arena_printf(arena, "%s::%s:", settings->server_name, host));
        curl_url_set(url, CURLUPART_HOST, settings->server_name, 0);
    }
    curl_easy_setopt(easy, CURLOPT_URL, settings->server_name ? part_of(url, CURLUPART_URL, arena) : request->url);
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, lists->connect_to);
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, settings->unix_socket);
    if (settings->proxy_url || !request->may_use_proxy || is_loopback(host)) {
        curl_easy_setopt(easy, CURLOPT_PROXY, settings->proxy_url ? settings->proxy_url : "");
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    }
    curl_url_cleanup(url);
}

static void set_tls(const struct http_settings *settings, CURL *easy)
{
    if (settings->ca_file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, settings->ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L); /* So that a new file takes effect. */
    }
    curl_easy_setopt(easy, CURLOPT_SSLCERT, settings->cert_file);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, settings->key_file);
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, ""); /* Or an encrypted key would be asked about on the terminal. */
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, (long)!settings->skips_verification);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 2L * !settings->skips_verification);
}

static bool set_identity(const struct http_settings *settings, CURL *easy, struct curl_lists *lists,
                         struct arena *arena, struct error *err)
{
    const char *user, *password, *credentials;

    if (!secret_read(settings->user, arena, &user, err) || !secret_read(settings->password, arena, &password, err) ||
        !secret_read(settings->credentials, arena, &credentials, err))
        return false;
    if (*user || *password) {
        curl_easy_setopt(easy, CURLOPT_USERNAME, user);
        curl_easy_setopt(easy, CURLOPT_PASSWORD, password);
    }
    if (*credentials)
        append(&lists->headers,
               arena_printf(arena, "Authorization: %s %s",
                            settings->authorization_type ? settings->authorization_type : "Bearer", credentials));
    for (size_t i = 0; i < settings->headers.count; i++)
        append(&lists->headers, settings->headers.items[i]);
    return true;
}

static const struct http_settings *settings_of(const struct http_request *request)
{
    static const struct http_settings plain;

    return request->settings ? request->settings : &plain;
}

bool http_settings_apply(const struct http_request *request, CURL *easy, struct curl_lists *lists, struct error *err)
{
    struct arena arena = {0};

    set_address(request, settings_of(request), easy, lists, &arena);
    set_tls(settings_of(request), easy);
    bool ok = set_identity(settings_of(request), easy, lists, &arena, err) && arena_check(&arena, err);
    arena_release(&arena);
    return ok;
}

bool http_request_has_secrets(const struct http_request *request)
{
    const struct http_settings *settings = settings_of(request);

    return strchr(request->url, '@') || secret_is_set(settings->password) || secret_is_set(settings->credentials) ||
           settings->headers.count;
}

static const char *origin_of(CURLU *url, struct arena *arena)
{
    const char *scheme = part_of(url, CURLUPART_SCHEME, arena), *host = part_of(url, CURLUPART_HOST, arena);

    return arena_printf(arena, "%s://%s:%s", scheme, host, part_of(url, CURLUPART_PORT, arena));
}

bool http_request_may_follow(const struct http_request *request, CURL *easy, const char *location)
{
    const struct http_settings *settings = settings_of(request);
    struct arena arena = {0};
    char *current = NULL;

    if (!settings->headers.count && !settings->cert_file)
        return true;
    CURLU *url = curl_url();
    curl_easy_getinfo(easy, CURLINFO_EFFECTIVE_URL, &current);
    curl_url_set(url, CURLUPART_URL, current, 0);
    const char *origin = origin_of(url, &arena);
    bool is_same = curl_url_set(url, CURLUPART_URL, location, 0) == CURLUE_OK && *origin &&
                   strcmp(origin, origin_of(url, &arena)) == 0;
    curl_url_cleanup(url);
    arena_release(&arena);
    return is_same;
}
