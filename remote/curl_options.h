/* remote/curl_options.h: puts a request's settings into a libcurl handle. Private to this folder. */
#pragma once

#include <curl/curl.h>

#include "remote/http_client.h"

/* What the handle borrows. All zeros is none. */
struct curl_lists {
    struct curl_slist *headers, *connect_to;
};

void curl_lists_add_header(struct curl_lists *lists, const char *header);
void curl_lists_free(struct curl_lists *lists);

/* Sets the URL, the proxy and all that `request->settings` has but its headers, which go into `lists`. */
bool http_settings_apply(const struct http_request *request, CURL *easy, struct curl_lists *lists, struct error *err);
bool http_request_has_secrets(const struct http_request *request);
/* libcurl keeps a password and a token from another host by itself, but not other headers or a certificate. */
bool http_request_may_follow(const struct http_request *request, CURL *easy, const char *location);
