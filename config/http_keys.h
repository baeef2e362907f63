/* config/http_keys.h: the keys of an HTTP client, under Prometheus's names. Private to this folder. */
#pragma once

#include "config/document.h"
#include "remote/http_settings.h"

extern const struct key basic_auth_keys[], authorization_keys[], tls_keys[];
parse_function parse_headers; /* struct string_list */
parse_function parse_line;    /* const char *, with no control character */

/* Rows for a table of keys, whose object has its struct http_settings at `at`. */
#define HTTP_KEYS(at)                                                                    \
    {"basic_auth", parse_section, at, .keys = basic_auth_keys},                          \
        {"authorization", parse_section, at, .keys = authorization_keys},                \
        {"tls_config", parse_section, at, .keys = tls_keys},                             \
        {"proxy_url", parse_line, (at) + offsetof(struct http_settings, proxy_url)},     \
        {"unix_socket", parse_line, (at) + offsetof(struct http_settings, unix_socket)}, \
    {                                                                                    \
        "http_headers", parse_headers, (at) + offsetof(struct http_settings, headers)    \
    }

/* Refuses keys that contradict each other. */
bool http_settings_check(const struct http_settings *settings, struct error *err);
