/* remote/url.c: libcurl's URL parser does the work, so a URL means the same here as when it is requested. */
#include "remote/url.h"
#include "remote/curl.h"

bool url_has_scheme(const char *text)
{
    size_t scheme_length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");

    return scheme_length > 0 && strncmp(text + scheme_length, "://", 3) == 0;
}

bool url_parse(const char *text, struct arena *arena, struct url *url, struct error *err)
{
    const char *prefix = url_has_scheme(text) ? "" : *text == ':' ? "http://localhost" : "http://";
    CURLU *handle = curl_url();
    CURLUcode code = curl_url_set(handle, CURLUPART_URL, arena_printf(arena, "%s%s", prefix, text), 0);
    const char *scheme = url_copy_part(handle, CURLUPART_SCHEME, arena);

    url->whole = url_copy_part(handle, CURLUPART_URL, arena);
    url->path = url_copy_part(handle, CURLUPART_PATH, arena);
    url->host_and_port = arena_printf(arena, "%s:%s", url_copy_part(handle, CURLUPART_HOST, arena),
                                      url_copy_part(handle, CURLUPART_PORT, arena));
    static const CURLUPart private_parts[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY, CURLUPART_FRAGMENT};
    for (size_t i = 0; i < COUNT_OF(private_parts); i++)
        curl_url_set(handle, private_parts[i], NULL, 0);
    url->shown = url_copy_part(handle, CURLUPART_URL, arena);
    if (strcmp(url->path, "/") == 0 && *url->shown)
        url->shown = arena_printf(arena, "%.*s", (int)strlen(url->shown) - 1, url->shown);
    curl_url_cleanup(handle);

    if (code != CURLUE_OK)
        return error_set(err, ERROR_INPUT, "not a valid URL: %s", curl_url_strerror(code));
    if (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0)
        return error_set(err, ERROR_INPUT, "the URL's scheme is %s; it must be http or https", scheme);
    return arena_check(arena, err);
}

const char *url_derive(const struct url *url, const char *path, const char *parameter, struct arena *arena)
{
    CURLU *handle = curl_url();

    curl_url_set(handle, CURLUPART_URL, url->whole, 0);
    curl_url_set(handle, CURLUPART_PATH, path, 0);
    if (parameter)
        curl_url_set(handle, CURLUPART_QUERY, parameter, CURLU_APPENDQUERY);
    const char *derived = url_copy_part(handle, CURLUPART_URL, arena);
    curl_url_cleanup(handle);
    return derived;
}

const char *url_without_query(const struct url *url, const char *path, struct arena *arena)
{
    const char *derived = url_derive(url, path, NULL, arena);

    return arena_printf(arena, "%.*s", (int)strcspn(derived, "?#"), derived);
}
