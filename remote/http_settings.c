/* remote/http_settings.c: the keys of an HTTP client's settings. They have the names that Prometheus gives them, so
 * that a scrape configuration can be copied. remote/http_transfer.c puts them into effect. */
#include "remote/http_settings.h"

#define AT(member) offsetof(struct http_settings, member)

static const struct key basic_auth_keys[] = {
    {"username", KEY_LINE, AT(user.text)},
    {"username_file", KEY_LINE, AT(user.file)},
    {"password", KEY_LINE, AT(password.text)},
    {"password_file", KEY_LINE, AT(password.file)},
    {0},
};

static const struct key authorization_keys[] = {
    {"type", KEY_LINE, AT(authorization_type)},
    {"credentials", KEY_LINE, AT(credentials.text)},
    {"credentials_file", KEY_LINE, AT(credentials.file)},
    {0},
};

static const struct key tls_keys[] = {
    {"ca_file", KEY_LINE, AT(ca_file)},
    {"cert_file", KEY_LINE, AT(cert_file)},
    {"key_file", KEY_LINE, AT(key_file)},
    {"server_name", KEY_LINE, AT(server_name)},
    {"insecure_skip_verify", KEY_BOOLEAN, AT(skips_verification)},
    {0},
};

const struct key http_settings_keys[] = {
    {"basic_auth", KEY_SECTION, .keys = basic_auth_keys},
    {"authorization", KEY_SECTION, .keys = authorization_keys},
    {"tls_config", KEY_SECTION, .keys = tls_keys},
    {"proxy_url", KEY_LINE, AT(proxy_url)},
    {"unix_socket", KEY_LINE, AT(unix_socket)},
    {"http_headers", KEY_HEADERS, AT(headers), .most = HTTP_MAX_HEADERS},
    {0},
};

bool http_settings_check(const struct http_settings *settings, struct error *err)
{
    const struct secret secrets[] = {settings->user, settings->password, settings->credentials};

    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        if (secrets[i].text && secrets[i].file)
            return error_set(err, ERROR_INPUT, "a secret is given both as text and as a file; keep one");
    if ((secret_is_set(settings->user) || secret_is_set(settings->password)) && secret_is_set(settings->credentials))
        return error_set(err, ERROR_INPUT, "basic_auth and authorization cannot go together; keep one");
    if (settings->key_file && !settings->cert_file)
        return error_set(err, ERROR_INPUT, "tls_config: key_file needs a cert_file");
    return !settings->proxy_url || !settings->unix_socket ||
           error_set(err, ERROR_INPUT, "proxy_url and unix_socket cannot go together; keep one");
}
